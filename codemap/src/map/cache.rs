//! `awareness.scm`: the modules of one working tree, saved. It holds nothing from the log, and no time of writing, so
//! the same files give the same text.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use backstory_schemas::{Id, Time};
use serde::{Deserialize, Serialize};

use super::language::queries_hash;
use super::model::Module;
use super::sexp::{Datum, Reader};

/// Raise it when the same file would be read differently for any reason but a changed query.
const VERSION: u32 = 2;

/// A saved map that has not changed for this long is removed, since its worktree may be gone.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

const FILE: &str = "awareness.scm";
const BACKUP: &str = "awareness.scm.bak";

#[derive(PartialEq, Serialize, Deserialize)]
struct Header {
    root: String,
    format: String,
    files: usize,
}

pub struct Cache {
    pub folder: PathBuf,
    root: String,
}

impl Cache {
    pub fn new(state: &Path, root: &Path) -> Self {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name =
            format!("{}-{}", backstory_schemas::text::head(&name, 60), Id::of([root.as_os_str().as_encoded_bytes()]));
        Self { folder: state.join(name), root: root.to_string_lossy().into() }
    }

    fn header(&self, files: usize) -> Header {
        Header { root: self.root.clone(), format: format!("{VERSION}-{}", Id::from_bits(queries_hash())), files }
    }

    /// The saved modules and when they were saved; from the backup if the file is missing or damaged.
    pub fn load(&self) -> Option<(Vec<Module>, Time)> {
        [FILE, BACKUP].into_iter().map(|name| self.folder.join(name)).find_map(|path| {
            let text = fs::read_to_string(&path).ok()?;
            let mut reader = Reader(&text);
            let header: Header = serde_json::from_value(reader.read()?).ok()?;
            let modules = (0..header.files).map(|_| serde_json::from_value(reader.read()?).ok());
            let modules = (header == self.header(header.files)).then(|| modules.collect::<Option<_>>())??;
            Some((modules, path.metadata().ok()?.modified().ok()?.into()))
        })
    }

    pub fn save(&self, modules: &[Arc<Module>]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = io::BufWriter::new(tempfile::NamedTempFile::new_in(&self.folder)?);
        writeln!(file, ";; backstory's map of a working tree. It is a cache, and safe to delete.")?;
        writeln!(file, "{}", Datum::from(serde_json::to_value(self.header(modules.len()))?))?;
        for module in modules {
            writeln!(file, "\n{}", Datum::from(serde_json::to_value(module)?).pretty())?;
        }
        let file = file.into_inner()?;
        // A link rather than a rename, so that there is no moment without the file. Neither exists at first.
        let _ = fs::remove_file(self.folder.join(BACKUP));
        let _ = fs::hard_link(self.folder.join(FILE), self.folder.join(BACKUP));
        file.persist(self.folder.join(FILE))?;
        Ok(())
    }

    /// Removes the saved maps of other trees that have long been left alone.
    pub fn prune_others(&self) {
        let others = self.folder.parent().and_then(|state| fs::read_dir(state).ok()).into_iter().flatten().flatten();
        for folder in others.map(|entry| entry.path()).filter(|folder| *folder != self.folder) {
            let saved = folder.join(FILE).metadata().and_then(|file| file.modified());
            if saved.is_ok_and(|saved| saved.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                let _ = fs::remove_dir_all(folder);
            }
        }
    }
}
