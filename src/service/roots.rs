//! The folders in which agents keep their transcripts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use backstory_hooks::Home;
use backstory_ingest::{files, sources};
use backstory_schemas::config::Config;
use backstory_schemas::status::{Problem, Root};

/// Where each agent keeps its transcripts, going by this process's environment.
pub fn roots_here(home: &Home) -> Vec<Root> {
    let variable = |name: &str| {
        std::env::var_os(name).filter(|value| !value.is_empty()).and_then(|path| std::path::absolute(path).ok())
    };
    let of_source = |source: &&dyn sources::Source| {
        let agent = source.agent();
        source
            .roots(&home.user, &variable)
            .into_iter()
            .map(move |path| Root { agent: agent.into(), path: path.to_string_lossy().into() })
    };
    sources::SOURCES.iter().flat_map(of_source).collect()
}

/// Every root that is known. They are kept in a file, so that they are captured whoever starts the service.
pub struct Roots {
    file: PathBuf,
    has_existed: BTreeMap<Root, bool>,
}

impl Roots {
    pub fn load(home: &Home) -> Self {
        let file = home.state.join("roots.json");
        let recorded: Vec<(Root, bool)> =
            std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Self { file, has_existed: roots_here(home).into_iter().map(|root| (root, false)).chain(recorded).collect() }
    }

    pub fn add(&mut self, roots: impl IntoIterator<Item = Root>) {
        let before = self.has_existed.len();
        roots.into_iter().for_each(|root| _ = self.has_existed.entry(root).or_default());
        if self.has_existed.len() > before {
            self.save();
        }
    }

    fn save(&self) {
        let json = serde_json::to_vec_pretty(&Vec::from_iter(&self.has_existed)).unwrap_or_default();
        if let Err(error) = files::write_atomically(&self.file, &json) {
            tracing::warn!("cannot record the transcript folders: {error}");
        }
    }

    /// The roots that exist now, of the agents that are on, each once and by its real path; and those that should.
    pub fn present(&mut self, config: &Config) -> (Vec<Root>, Vec<Problem>) {
        let (mut present, mut missing, mut changed) = (BTreeSet::new(), Vec::new(), false);
        for (root, has_existed) in self.has_existed.iter_mut().filter(|(root, _)| config.is_enabled(&root.agent)) {
            let path = Path::new(&root.path);
            if let Ok(real) = path.canonicalize() {
                changed |= !std::mem::replace(has_existed, true);
                present.insert(Root { agent: root.agent.clone(), path: real.to_string_lossy().into() });
            } else if *has_existed && path.parent().is_some_and(Path::exists) {
                missing.push(Problem::new(
                    format!("the folder {} is gone", root.path),
                    "capture resumes by itself when the agent next writes there",
                ));
            }
        }
        if present.is_empty() && missing.is_empty() {
            let places: Vec<&str> = self.has_existed.keys().map(|root| root.path.as_str()).collect();
            missing.push(Problem::new(
                format!("no folder of transcripts exists yet; looked for {}", places.join(", ")),
                "start an agent, or run `backstory init` with its CLAUDE_CONFIG_DIR or CODEX_HOME set",
            ));
        }
        if changed {
            self.save();
        }
        (present.into_iter().collect(), missing)
    }
}
