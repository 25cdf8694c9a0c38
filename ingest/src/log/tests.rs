use backstory_schemas::config::Config;
use tempfile::TempDir;

use super::*;

fn policy() -> Policy {
    Policy::new(&Config::default(), Path::new("/home/nobody")).unwrap()
}

fn append(log: &Log, session: &str, keys: &[u64]) -> usize {
    let row = |&key| Row { key, time: Time(1), json: policy().redactor.value(&format!("row {key}")).unwrap() };
    let origin = Origin { agent: "test".into(), session: session.into(), ..Origin::default() };
    log.append(&policy(), vec![Run { origin, rows: keys.iter().map(row).collect() }], &[]).unwrap()
}

fn keys(log: &Log) -> Vec<u64> {
    let snapshot = log.snapshot();
    let frames = snapshot.scan(0).filter(|frame| frame.session_hash() != session_hash(catalog::TOMBSTONES));
    frames.flat_map(|frame| frame.keys().collect::<Vec<_>>()).collect()
}

/// A closed log of three frames, and the folder of its generation.
fn stored() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let log = Log::open(folder.path()).unwrap();
    assert_eq!([append(&log, "a", &[1, 2]), append(&log, "b", &[2, 3]), append(&log, "a", &[4])], [2, 1, 1]);
    let generation = folder.path().join(log.snapshot().generation());
    (folder, generation)
}

#[test]
fn the_torn_end_of_an_append_is_not_damage() {
    let (folder, generation) = stored();
    let frames = fs::read(generation.join("frames")).unwrap();
    fs::write(generation.join("frames"), [&frames, &frames[..40]].concat()).unwrap();
    let log = Log::open(folder.path()).unwrap();
    append(&log, "a", &[4, 5]);
    assert_eq!((keys(&log), log.snapshot().damaged_bytes()), (vec![1, 2, 3, 4, 5], 0));
}

#[test]
fn damage_is_reported_stepped_over_and_never_overwritten() {
    let (folder, generation) = stored();
    let mut frames = fs::read(generation.join("frames")).unwrap();
    let middle = frames.len() / 2;
    frames[middle] ^= 1;
    fs::write(generation.join("frames"), &frames).unwrap();
    let log = Log::open(folder.path()).unwrap();
    append(&log, "b", &[3]);
    assert_eq!(keys(&log), [1, 2, 4, 3]);
    assert!(log.snapshot().damaged_bytes() > 0);
    let refusal = log.erase(Erasure { rows: [1].into_iter().collect(), ..Erasure::default() }, &[]).unwrap_err();
    assert!(refusal.to_string().contains("damaged"));
    assert!(fs::read(generation.join("frames")).unwrap().starts_with(&frames));
}

#[test]
fn the_rows_outlive_the_ledger() {
    let (folder, generation) = stored();
    fs::write(generation.join("ledger/conf"), "not sled's").unwrap();
    fs::write(generation.join("ledger/db"), [7; 4096]).unwrap();
    assert_eq!(keys(&Log::open(folder.path()).unwrap()), [1, 2, 3, 4]);
}

#[test]
fn erased_rows_do_not_come_back_under_any_session() {
    let (folder, generation) = stored();
    let log = Log::open(folder.path()).unwrap();
    let erasure = Erasure {
        rows: [1].into_iter().collect(),
        sessions: [session_hash("b")].into_iter().collect(),
        ..Erasure::default()
    };
    assert_eq!(log.erase(erasure, &[]).unwrap(), 2);
    drop(log);
    let log = Log::open(folder.path()).unwrap();
    assert_eq!([append(&log, "fork", &[1, 3, 6]), append(&log, "b", &[7])], [1, 0]);
    assert_eq!((keys(&log), generation.exists()), (vec![2, 4, 6], false));
}

#[test]
fn a_newer_or_unreadable_manifest_is_refused_and_left_alone() {
    for (manifest, hint) in [(r#"{"format": 2}"#, "Upgrade backstory"), ("\0\0", "Nothing was changed")] {
        let (folder, generation) = stored();
        fs::write(folder.path().join("manifest.json"), manifest).unwrap();
        let error = Log::open(folder.path()).err().unwrap().to_string();
        assert!(error.contains(hint), "{error}");
        assert_eq!(fs::read_to_string(folder.path().join("manifest.json")).unwrap(), manifest);
        assert!(generation.join("frames").exists());
    }
}
