//! Computed vectors on disk: a file for each model, of records `text hash, scale, values, checksum`.

use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::path::Path;

use anyhow::Result;
use backstory_ingest::files;
use backstory_schemas::hash;
use rustc_hash::FxHashSet;

use super::model::{DIMENSIONS, Vector};

const BODY: usize = 8 + 4 + DIMENSIONS;
const RECORD: usize = BODY + 4;
const EXTENSION: &str = "vectors";

/// Opens a model's file to append to, and passes each whole record to `found`.
pub fn open(folder: &Path, model: u64, mut found: impl FnMut(u64, Vector)) -> Result<File> {
    files::create_private_dir(folder)?;
    let path = folder.join(format!("{model:016x}.{EXTENSION}"));
    let file = files::open_private(&path)?;
    file.set_len(file.metadata()?.len() / RECORD as u64 * RECORD as u64)?;
    read(file, &mut found);
    Ok(File::options().append(true).open(path)?)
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

pub fn append(mut file: impl Write, text: u64, vector: &Vector) -> std::io::Result<()> {
    let mut record =
        [&text.to_le_bytes()[..], &vector.scale.to_le_bytes(), &vector.values.map(|value| value as u8)].concat();
    record.extend(checksum(&record));
    file.write_all(&record)
}

/// Rewrites each file in `folder` with only the vectors of `texts`.
pub fn purge(folder: &Path, texts: &FxHashSet<u64>) -> Result<()> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)) {
        let mut kept = Vec::new();
        read(File::open(&path)?, |text, vector| drop(texts.contains(&text).then(|| append(&mut kept, text, &vector))));
        files::write_atomically(&path, &kept)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn torn_and_purged_records_are_gone_and_the_rest_stay() {
        let folder = tempfile::TempDir::new().unwrap();
        let texts = || {
            let mut texts = Vec::new();
            let file = open(folder.path(), 7, |text, _| texts.push(text)).unwrap();
            (texts, file)
        };
        let vector = Vector::quantize(&[1.0; DIMENSIONS]);
        append(texts().1, 1, &vector).unwrap();
        texts().1.write_all(&[9; RECORD + 30]).unwrap();
        append(texts().1, 2, &vector).unwrap();
        assert_eq!(texts().0, [1, 2]);
        purge(folder.path(), &[2].into_iter().collect()).unwrap();
        assert_eq!(texts().0, [2]);
    }
}
