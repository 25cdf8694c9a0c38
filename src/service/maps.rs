//! The live code maps.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use backstory_projector::codemap;
use backstory_query::discover::{self, Lore, PLAIN_DESCRIPTION, Sandbox, Summary, World};
use backstory_schemas::Time;
use backstory_schemas::codemap::{MapAnswer, MapAsk, MapQuery};
use backstory_schemas::config::Privacy;
use parking_lot::Mutex;

use super::Service;

const FOLDER: &str = "maps";

#[derive(Default)]
pub struct Maps {
    live: OnceLock<codemap::Maps<Sandbox>>,
    /// The settings by which the maps were masked and saved.
    privacy: Mutex<Option<Privacy>>,
}

fn live(service: &Arc<Service>) -> &codemap::Maps<Sandbox> {
    service.maps.live.get_or_init(|| {
        let owner = Arc::downgrade(service);
        let mask = move |text: &str| {
            owner
                .upgrade()
                .map(|service| service.memory.settings().policy.redactor.text(text).into())
                .unwrap_or_default()
        };
        codemap::Maps::new(service.home.state.join(FOLDER), Some(service.home.user.clone()), Arc::new(mask))
    })
}

pub fn answer(service: &Arc<Service>, MapQuery { cwd, ask }: MapQuery) -> Result<MapAnswer> {
    tend(service);
    let settings = service.memory.settings();
    if ask == MapAsk::Description && !settings.config.map.describe {
        return Ok(MapAnswer { text: PLAIN_DESCRIPTION.into(), ..MapAnswer::default() });
    }
    let root = settings.policy.checkout(&cwd).map_or_else(|| cwd.clone(), |checkout| checkout.path);
    let live = live(service).open(Path::new(&root), !settings.policy.excludes(&root))?;
    let (map, status) = if ask == MapAsk::Description { live.at_hand() } else { live.current()? };
    let lore = Lore::of(&service.memory, &cwd)?;
    let world = World { root, map, status: status.clone(), lore, now: Time::now() };
    let answer = match ask {
        MapAsk::Description => MapAnswer { text: discover::describe(&Summary::new(&world)), ..MapAnswer::default() },
        MapAsk::Export => MapAnswer { text: discover::export(&world), ..MapAnswer::default() },
        MapAsk::Summary { json } => {
            let summary = Summary::new(&world);
            let text = if json { serde_json::to_string(&summary)? } else { summary.to_string() };
            MapAnswer { text, ..MapAnswer::default() }
        }
        MapAsk::Evaluate(evaluation) => {
            let mut evaluator = Command::new(backstory_hooks::service_binary()?);
            evaluator.args(["map", "--evaluator"]);
            live.companion.evaluate(evaluator, world, evaluation)?
        }
    };
    Ok(MapAnswer { status: Some(status), ..answer })
}

/// Starts the maps afresh when the privacy settings have changed. Called about once a second.
pub fn tend(service: &Arc<Service>) {
    let (mut known, settings) = (service.maps.privacy.lock(), service.memory.settings());
    if known.replace(settings.config.privacy.clone()).is_some_and(|known| known != settings.config.privacy) {
        forget(service);
    }
}

/// Drops every map, live or saved.
pub fn forget(service: &Service) {
    service.maps.live.get().into_iter().for_each(codemap::Maps::discard);
    if let Err(error) = backstory_ingest::files::remove_dir(&service.home.state.join(FOLDER)) {
        tracing::warn!("cannot remove the saved maps: {error}");
    }
}
