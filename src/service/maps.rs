//! The live code maps.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use backstory_codemap::map;
use backstory_codemap::scheme::{self, PLAIN_DESCRIPTION, Sandbox, Summary, World};
use backstory_query::Memory;
use backstory_schemas::Time;
use backstory_schemas::codemap::{MapAnswer, MapAsk, MapQuery};
use backstory_schemas::config::Privacy;
use parking_lot::Mutex;

use super::shared::Shared;

pub struct Maps {
    shared: Arc<Shared>,
    live: OnceLock<map::Maps<Sandbox>>,
    /// The settings by which the maps were masked and saved.
    privacy: Mutex<Privacy>,
}

impl Maps {
    pub fn new(shared: &Arc<Shared>) -> Self {
        Self { shared: shared.clone(), live: OnceLock::new(), privacy: shared.settings().config.privacy.clone().into() }
    }

    fn folder(&self) -> PathBuf {
        self.shared.home.state.join("maps")
    }

    fn live(&self) -> &map::Maps<Sandbox> {
        self.live.get_or_init(|| {
            let shared = self.shared.clone();
            let mask = move |text: &str| shared.settings().policy.redactor.text(text).into();
            map::Maps::new(self.folder(), Some(self.shared.home.user.clone()), Arc::new(mask))
        })
    }

    pub fn answer(&self, memory: &Memory, MapQuery { cwd, ask }: MapQuery) -> Result<MapAnswer> {
        self.follow_privacy_settings();
        let settings = memory.settings();
        let saying = |text| MapAnswer { text, ..MapAnswer::default() };
        if ask == MapAsk::Description && !settings.config.map.describe {
            return Ok(saying(PLAIN_DESCRIPTION.into()));
        }
        let root = settings.policy.checkout(&cwd).map_or_else(|| cwd.clone(), |checkout| checkout.path);
        let live = self.live().open(Path::new(&root), !settings.policy.excludes(&root))?;
        let (map, status) = if ask == MapAsk::Description { live.at_hand() } else { live.current()? };
        let history = memory.history_for_map(&cwd)?;
        let world = World { root, map, status: status.clone(), history, now: Time::now() };
        let answer = match ask {
            MapAsk::Description => saying(scheme::describe(&Summary::new(&world))),
            MapAsk::Export => saying(scheme::export(&world)),
            MapAsk::Summary { json: true } => saying(serde_json::to_string(&Summary::new(&world))?),
            MapAsk::Summary { json: false } => saying(Summary::new(&world).to_string()),
            MapAsk::Evaluate(evaluation) => {
                let mut evaluator = Command::new(backstory_hooks::service_binary()?);
                evaluator.args(["map", "--evaluator"]);
                live.companion.evaluate(evaluator, world, evaluation)?
            }
        };
        Ok(MapAnswer { status: Some(status), ..answer })
    }

    /// Starts the maps afresh when the privacy settings have changed.
    pub fn follow_privacy_settings(&self) {
        let (mut known, settings) = (self.privacy.lock(), self.shared.settings());
        if *known != settings.config.privacy {
            known.clone_from(&settings.config.privacy);
            self.discard();
        }
    }

    /// Drops every map, live or saved.
    pub fn discard(&self) {
        self.live.get().into_iter().for_each(map::Maps::discard);
        if let Err(error) = backstory_ingest::files::remove_dir(&self.folder()) {
            tracing::warn!("cannot remove the saved maps: {error}");
        }
    }
}
