//! Where the model's files are, and fetching them into the Hugging Face cache that other tools share.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const TOKENIZER: &str = "tokenizer.json";
/// The first is the one that is downloaded.
const WEIGHTS: &[&str] = &["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];

#[derive(Clone, PartialEq)]
pub enum ModelSource {
    Folder(PathBuf),
    /// There is no endpoint when the hub must not be asked.
    Hub {
        cache: PathBuf,
        endpoint: Option<String>,
    },
}

pub struct ModelFiles {
    pub tokenizer: PathBuf,
    pub weights: PathBuf,
}

fn files_in(folder: &Path) -> Option<ModelFiles> {
    let weights = WEIGHTS.iter().map(|name| folder.join(name)).find(|path| path.exists())?;
    Some(ModelFiles { tokenizer: folder.join(TOKENIZER), weights }).filter(|files| files.tokenizer.exists())
}

fn snapshots(cache: &Path) -> PathBuf {
    cache.join(format!("models--{}/snapshots", REPOSITORY.replace('/', "--")))
}

impl ModelSource {
    /// None if they have yet to be downloaded.
    pub fn files(&self) -> Result<Option<ModelFiles>> {
        match self {
            Self::Folder(folder) => files_in(folder).map(Some).with_context(|| {
                format!("vectors.model is {}, which lacks {TOKENIZER} or {}", folder.display(), WEIGHTS[0])
            }),
            Self::Hub { cache, .. } => {
                let revisions =
                    fs::read_dir(snapshots(cache)).into_iter().flatten().flatten().map(|entry| entry.path());
                Ok(revisions
                    .filter(|folder| folder.join(WEIGHTS[0]).exists())
                    .min()
                    .and_then(|folder| files_in(&folder)))
            }
        }
    }

    pub fn is_offline(&self) -> bool {
        matches!(self, Self::Hub { endpoint: None, .. })
    }

    pub fn download(&self) -> Result<()> {
        let Self::Hub { cache, endpoint } = self else { return Ok(()) };
        let endpoint = endpoint.as_ref().context("HF_HUB_OFFLINE is set")?;
        let client = reqwest::blocking::Client::builder()
            .connect_timeout(Duration::from_secs(8))
            .timeout(Duration::from_secs(60))
            .build()?;
        let mut revision = String::from("main");
        for name in [TOKENIZER, WEIGHTS[0]] {
            let mut response =
                client.get(format!("{endpoint}/{REPOSITORY}/resolve/main/{name}")).send()?.error_for_status()?;
            let commit = response.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok());
            if let Some(commit) =
                commit.filter(|commit| name == TOKENIZER && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
            {
                revision = commit.into();
            }
            let path = snapshots(cache).join(&revision).join(name);
            let folder = path.parent().unwrap_or(cache);
            fs::create_dir_all(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            // A captive portal answers anything with a small page.
            ensure!(response.copy_to(&mut draft)? > 100_000, "the hub's answer for {name} is not that file");
            draft.as_file().sync_all()?;
            draft.persist(&path)?;
        }
        Ok(())
    }
}
