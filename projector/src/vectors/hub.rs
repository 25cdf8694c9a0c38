//! Where the model's files are, and fetching them into the Hugging Face cache that other tools share.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backstory_ingest::files;
use ring::digest::{SHA256, digest};

const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const TOKENIZER: &str = "tokenizer.json";
/// The first is the one that is downloaded.
const WEIGHTS: &[&str] = &["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];

/// A file of the model, by its contents. Whatever else a hub, a proxy or a captive portal sends is refused.
struct Pinned {
    name: &'static str,
    bytes: u64,
    sha256: &'static str,
}

const PINNED: [Pinned; 2] = [
    Pinned {
        name: TOKENIZER,
        bytes: 711_661,
        sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    },
    Pinned {
        name: WEIGHTS[0],
        bytes: 22_972_370,
        sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    },
];

impl Pinned {
    /// By its size alone, since `status` asks too.
    fn is_in(&self, folder: &Path) -> bool {
        folder.join(self.name).metadata().is_ok_and(|file| file.len() == self.bytes)
    }

    fn read_from(&self, answer: impl Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        answer.take(self.bytes + 1).read_to_end(&mut bytes)?;
        let sha256: String = digest(&SHA256, &bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        ensure!(sha256 == self.sha256, "the hub's answer for {} is not that file: is a proxy in the way?", self.name);
        Ok(bytes)
    }
}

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
                    .filter(|folder| PINNED.iter().all(|file| file.is_in(folder)))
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
        for file @ Pinned { name, .. } in &PINNED {
            let response =
                client.get(format!("{endpoint}/{REPOSITORY}/resolve/main/{name}")).send()?.error_for_status()?;
            let commit = response.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok());
            if let Some(commit) =
                commit.filter(|commit| *name == TOKENIZER && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
            {
                revision = commit.into();
            }
            let path = snapshots(cache).join(&revision).join(name);
            let bytes = file.read_from(response)?;
            fs::create_dir_all(path.parent().unwrap_or(cache))?;
            files::write_atomically(&path, &bytes)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_page_is_neither_downloaded_nor_found_as_the_model() {
        let abc = Pinned {
            name: "abc",
            bytes: 3,
            sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        };
        assert_eq!(abc.read_from(&b"abc"[..]).unwrap(), b"abc");
        assert!(["abd", "abcd", ""].iter().all(|other| abc.read_from(other.as_bytes()).is_err()));

        let cache = tempfile::TempDir::new().unwrap();
        let folder = snapshots(cache.path()).join("main");
        fs::create_dir_all(folder.join("onnx")).unwrap();
        PINNED.iter().for_each(|file| fs::write(folder.join(file.name), "<p>".repeat(70_000)).unwrap());
        assert!(ModelSource::Hub { cache: cache.path().into(), endpoint: None }.files().unwrap().is_none());
    }
}
