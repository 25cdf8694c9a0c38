//! Computed vectors on disk: a file for each model, of records `text hash, scale, values, checksum`.

use std::fs::{self, File};
use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use backstory_ingest::files;
use backstory_schemas::hash;
use rustc_hash::FxHashSet;

use super::model::{DIMENSIONS, Vector};

const BODY: usize = 8 + 4 + DIMENSIONS;
const RECORD: usize = BODY + 4;
const EXTENSION: &str = "vectors";

/// The one writer of the cache. Readers never create or change a file.
pub struct VectorCache {
    folder: PathBuf,
    /// The model whose file is open.
    open: Option<(u64, File)>,
}

impl VectorCache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, open: None }
    }

    pub(super) fn add(&mut self, model: u64, text: u64, vector: &Vector) -> Result<()> {
        let file = match self.open.take() {
            Some((open_model, file)) if open_model == model => file,
            _ => self.open_at_last_record(model)?,
        };
        append(&file, text, vector)?;
        self.open = Some((model, file));
        Ok(())
    }

    fn open_at_last_record(&self, model: u64) -> Result<File> {
        files::create_private_dir(&self.folder)?;
        let mut file = files::open_private(&path(&self.folder, model))?;
        file.set_len(file.metadata()?.len() / RECORD as u64 * RECORD as u64)?;
        file.seek(SeekFrom::End(0))?;
        Ok(file)
    }

    /// Rewrites the file of every model with only the vectors of `texts`.
    pub fn keep_only(self, texts: &FxHashSet<u64>) -> Result<()> {
        let paths = fs::read_dir(self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)) {
            let mut kept = Vec::new();
            read(File::open(&path)?, |text, vector| {
                drop(texts.contains(&text).then(|| append(&mut kept, text, &vector)));
            });
            files::write_atomically(&path, &kept)?;
        }
        Ok(())
    }
}

fn path(folder: &Path, model: u64) -> PathBuf {
    folder.join(format!("{model:016x}.{EXTENSION}"))
}

/// Passes each whole record of a model's file to `found`.
pub fn load(folder: &Path, model: u64, found: impl FnMut(u64, Vector)) {
    if let Ok(file) = File::open(path(folder, model)) {
        read(file, found);
    }
}

fn read(file: File, mut found: impl FnMut(u64, Vector)) {
    let (mut file, mut record) = (BufReader::with_capacity(1 << 18, file), [0; RECORD]);
    while file.read_exact(&mut record).is_ok() {
        if record[BODY..] == checksum(&record[..BODY]) {
            let scale = f32::from_le_bytes(std::array::from_fn(|at| record[8 + at]));
            let vector = Vector { scale, values: std::array::from_fn(|at| record[12 + at] as i8) };
            found(u64::from_le_bytes(std::array::from_fn(|at| record[at])), vector);
        }
    }
}

fn checksum(body: &[u8]) -> [u8; 4] {
    (hash([body]) as u32).to_le_bytes()
}

fn append(mut file: impl Write, text: u64, vector: &Vector) -> std::io::Result<()> {
    let mut record =
        [&text.to_le_bytes()[..], &vector.scale.to_le_bytes(), &vector.values.map(|value| value as u8)].concat();
    record.extend(checksum(&record));
    file.write_all(&record)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn torn_and_purged_records_are_gone_and_the_rest_stay() {
        let folder = tempfile::TempDir::new().unwrap();
        let texts = || {
            let mut texts = Vec::new();
            load(folder.path(), 7, |text, _| texts.push(text));
            texts
        };
        assert!(texts().is_empty() && !path(folder.path(), 7).exists());
        let (cache, vector) = (|| VectorCache::new(folder.path().into()), Vector::quantize(&[1.0; DIMENSIONS]));
        cache().add(7, 1, &vector).unwrap();
        File::options().append(true).open(path(folder.path(), 7)).unwrap().write_all(&[9; RECORD + 30]).unwrap();
        cache().add(7, 2, &vector).unwrap();
        assert_eq!(texts(), [1, 2]);
        cache().keep_only(&[2].into_iter().collect()).unwrap();
        assert_eq!(texts(), [2]);
    }
}
