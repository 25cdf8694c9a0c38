//! `config.toml`, read again whenever it changes. A broken one leaves the last good settings in force, since falling
//! back on the defaults would store the projects that the user has excluded.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Error, Result, bail, ensure};
use backstory_hooks::Home;
use backstory_ingest::capture::Stamp;
use backstory_ingest::{Policy, files};
use backstory_projector::learnings::Rules;
use backstory_projector::usage::Prices;
use backstory_projector::vectors::{self, ModelSource};
use backstory_query::Settings;
use backstory_schemas::config::Config;
use backstory_schemas::status::Problem;

use super::health::Health;
use super::platform;

pub struct SettingsFile {
    /// The file when it was last read.
    stamp: Option<Stamp>,
}

fn stamp(home: &Home) -> Option<Stamp> {
    home.config_file.metadata().ok().as_ref().map(Stamp::from)
}

fn last_good(home: &Home) -> PathBuf {
    home.state.join("config.last-good.toml")
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder of the cached vectors, whether or not vectors are on.
pub fn vector_cache(home: &Home, config: &Config) -> PathBuf {
    folder(home, &config.vectors.cache).unwrap_or_else(|| home.state.join("vectors"))
}

fn folder(home: &Home, setting: &str) -> Option<PathBuf> {
    let path = setting.strip_prefix("~/").map_or_else(|| home.state.join(setting), |rest| home.user.join(rest));
    (!setting.is_empty()).then_some(path)
}

fn hub(home: &Home) -> ModelSource {
    let caches = variable("XDG_CACHE_HOME").map_or_else(|| home.user.join(".cache"), PathBuf::from);
    let root = variable("HF_HOME").map_or_else(|| caches.join("huggingface"), PathBuf::from);
    let offline =
        variable("HF_HUB_OFFLINE").is_some_and(|value| !["0", "false", "no"].contains(&value.to_lowercase().as_str()));
    let endpoint = (!offline).then(|| variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()));
    ModelSource::Hub { cache: variable("HF_HUB_CACHE").map_or_else(|| root.join("hub"), PathBuf::from), endpoint }
}

fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

fn compile(home: &Home, text: &str, variables: impl IntoIterator<Item = (String, String)>) -> Result<Settings> {
    let config = Config::parse(text, variables).map_err(Error::msg)?;
    let vectors = config.vectors.enabled.then(|| vectors::Settings {
        model: folder(home, &config.vectors.model).map_or_else(|| hub(home), ModelSource::Folder),
        cache: vector_cache(home, &config),
        graph_from: config.vectors.graph_from,
    });
    Ok(Settings {
        policy: Policy::new(&config, &home.user)?,
        rules: Rules::new(&config)?.into(),
        prices: Prices::new(config.prices.clone(), home.prices_file()),
        vectors,
        machine: platform::host_name(),
        config,
    })
}

/// The defaults, unless the file may only be out of reach and has kept something private.
fn without_file(home: &Home) -> Result<String> {
    let dangling = home.config_file.ancestors().find(|path| path.is_symlink() && !path.exists());
    if let Some(link) = dangling {
        bail!("{} is a link to something that is not there", link.display());
    }
    let earlier = Config::parse(&std::fs::read_to_string(last_good(home)).unwrap_or_default(), []);
    let was_private = earlier.is_ok_and(|earlier| earlier.privacy != Config::default().privacy);
    ensure!(!was_private, "the file is gone, and it had privacy settings (to drop those, create it empty)");
    Ok(String::new())
}

/// Reads the file, and keeps a copy if it is good.
fn read(home: &Home, health: &Health) -> Result<Settings> {
    let text = match std::fs::read_to_string(&home.config_file) {
        Err(error) if error.kind() == ErrorKind::NotFound => without_file(home),
        text => text.context("save it as UTF-8, readable by you"),
    };
    let mut by_variable = false;
    let read = text.and_then(|text| {
        let settings = compile(home, &text, environment()).inspect_err(|error| {
            by_variable = compile(home, &text, []).err().is_none_or(|alone| alone.to_string() != error.to_string());
        })?;
        if std::fs::read_to_string(last_good(home)).unwrap_or_default() != text {
            drop(files::write_atomically(&last_good(home), text.as_bytes()));
        }
        Ok(settings)
    });
    let read = read.with_context(|| match by_variable {
        true => "a BACKSTORY_ variable is not valid (correct it, then run `backstory service stop`)".into(),
        false => format!("the settings in {} are not valid", home.config_file.display()),
    });
    let problem = |error: &Error| {
        Problem::new(format!("{error:#}").trim_end(), "correct the file; until then the last good settings hold")
            .faulty()
    };
    health.report("settings", read.as_ref().err().map(problem));
    read
}

impl SettingsFile {
    /// With a broken file and no last good one, there is no knowing what the user meant to exclude, so nothing runs.
    pub fn open(home: &Home, health: &Health) -> Result<(Self, Settings)> {
        let stamp = stamp(home);
        let settings = read(home, health).or_else(|error| {
            let text = std::fs::read_to_string(last_good(home)).ok();
            text.and_then(|text| compile(home, &text, environment()).ok()).ok_or(error)
        })?;
        Ok((Self { stamp }, settings))
    }

    /// None if the file is as it was, or is not valid.
    pub fn read_if_changed(&mut self, home: &Home, health: &Health) -> Option<Settings> {
        let has_changed = std::mem::replace(&mut self.stamp, stamp(home)) != self.stamp;
        has_changed.then(|| read(home, health).ok()).flatten()
    }
}
