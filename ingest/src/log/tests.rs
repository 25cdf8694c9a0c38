use std::fs;
use std::path::PathBuf;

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

fn open(home: &TempDir) -> Result<Log> {
    Log::open(&home.path().join("log"))
}

fn erase(log: &Log, keys: &[u64]) -> Result<usize> {
    log.erase(Erasure { rows: keys.iter().copied().collect(), ..Erasure::default() }, &[])
}

/// The files below `folder`, by their paths within it.
fn files_of(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let read =
        |file: walkdir::DirEntry| Some((file.path().strip_prefix(folder).ok()?.into(), fs::read(file.path()).ok()?));
    files.filter_map(read).collect()
}

fn put(folder: &Path, files: &[(PathBuf, Vec<u8>)]) {
    for (path, bytes) in files {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), bytes).unwrap();
    }
}

/// A closed log of three frames, and the folder of its generation.
fn stored() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let log = open(&folder).unwrap();
    assert_eq!([append(&log, "a", &[1, 2]), append(&log, "b", &[2, 3]), append(&log, "a", &[4])], [2, 1, 1]);
    let generation = folder.path().join("log").join(log.snapshot().generation());
    (folder, generation)
}

#[test]
fn the_torn_end_of_an_append_is_not_damage() {
    let (folder, generation) = stored();
    let frames = fs::read(generation.join("frames")).unwrap();
    fs::write(generation.join("frames"), [&frames, &frames[..40]].concat()).unwrap();
    let log = open(&folder).unwrap();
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
    let log = open(&folder).unwrap();
    append(&log, "b", &[3]);
    assert_eq!(keys(&log), [1, 2, 4, 3]);
    assert!(log.snapshot().damaged_bytes() > 0);
    let refusal = erase(&log, &[1]).unwrap_err();
    assert!(refusal.to_string().contains("damaged"));
    assert!(fs::read(generation.join("frames")).unwrap().starts_with(&frames));
    let damaged = log.snapshot().damaged_bytes();
    log.mask_again(Revealed::default(), &[]).unwrap();
    assert_eq!((keys(&log).len(), log.snapshot().damaged_bytes()), (4, damaged));
}

#[test]
fn the_rows_outlive_the_ledger() {
    let (folder, generation) = stored();
    fs::write(generation.join("ledger/conf"), "not sled's").unwrap();
    fs::write(generation.join("ledger/db"), [7; 4096]).unwrap();
    assert_eq!(keys(&open(&folder).unwrap()), [1, 2, 3, 4]);
}

#[test]
fn erased_rows_do_not_come_back_under_any_session() {
    let (folder, generation) = stored();
    let log = open(&folder).unwrap();
    let erasure = Erasure {
        rows: [1].into_iter().collect(),
        sessions: [session_hash("b")].into_iter().collect(),
        ..Erasure::default()
    };
    assert_eq!(log.erase(erasure, &[]).unwrap(), 2);
    drop(log);
    let log = open(&folder).unwrap();
    assert_eq!([append(&log, "fork", &[1, 3, 6]), append(&log, "b", &[7])], [1, 0]);
    assert_eq!((keys(&log), generation.exists()), (vec![2, 4, 6], false));
}

#[test]
fn a_newer_log_is_refused_and_left_alone() {
    for file in ["../manifest.json", "about.json"] {
        let (folder, generation) = stored();
        fs::write(generation.join(file), r#"{"format": 99}"#).unwrap();
        let before = files_of(folder.path());
        assert!(open(&folder).err().unwrap().to_string().contains("Upgrade backstory"));
        assert_eq!(files_of(folder.path()), before);
    }
}

#[test]
fn the_rows_outlive_the_manifest() {
    let harms: [fn(&Path); 2] = [|path| fs::remove_file(path).unwrap(), |path| fs::write(path, "\0\0").unwrap()];
    for harm in harms {
        let (folder, generation) = stored();
        harm(&generation.join("../manifest.json"));
        assert_eq!(keys(&open(&folder).unwrap()), [1, 2, 3, 4]);
    }
}

#[test]
fn a_copy_whose_files_are_of_different_moments_opens_with_its_whole_frames() {
    let (home, mut moments) = (TempDir::new().unwrap(), Vec::new());
    let log = open(&home).unwrap();
    for key in 1..=6 {
        append(&log, "a", &[key]);
        log.append(&policy(), Vec::new(), &[("transcript".into(), Some(vec![key as u8]))]).unwrap();
        moments.push(files_of(&home.path().join("log")));
    }
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..16 {
        let (copy, mut whole) = (TempDir::new().unwrap(), 0);
        for (path, _) in &moments[5] {
            let moment = random.usize(..moments.len());
            let Some((_, bytes)) = moments[moment].iter().find(|(other, _)| other == path) else { continue };
            let torn = if path.ends_with("frames") || path.ends_with("db") {
                random.usize(..2) * random.usize(1..30)
            } else {
                0
            };
            put(&copy.path().join("log"), &[(path.clone(), bytes[..bytes.len() - torn].into())]);
            whole = if path.ends_with("frames") { moment as u64 + u64::from(torn == 0) } else { whole };
        }
        let restored = open(&copy).unwrap();
        assert_eq!((keys(&restored), restored.snapshot().damaged_bytes()), (Vec::from_iter(1..=whole), 0));
        assert!(restored.positions().unwrap().iter().all(|(_, read)| u64::from(read[0]) <= whole));
        assert_eq!(
            (append(&restored, "a", &[6, 7]), erase(&restored, &[7]).unwrap()),
            (if whole < 6 { 2 } else { 1 }, 1)
        );
    }
}

#[test]
fn a_backup_that_replaces_the_open_log_is_appended_to() {
    for removes_first in [true, false] {
        let (home, _) = stored();
        let (log, folder) = (open(&home).unwrap(), home.path().join("log"));
        let (backup, generation) = (files_of(&folder), log.snapshot().generation().to_owned());
        append(&log, "a", &[5]);
        if removes_first {
            fs::remove_dir_all(&folder).unwrap();
            assert!(log.follow_replacement().unwrap_err().to_string().contains("is gone") && !folder.exists());
        }
        put(&folder, &backup);
        append(&log, "a", &[6]);
        assert_ne!(log.snapshot().generation(), generation);
        drop(log);
        assert_eq!(keys(&open(&home).unwrap()), [1, 2, 3, 4, 6]);
    }
}

#[test]
fn a_longer_backup_of_the_same_generation_is_not_taken_for_the_log_that_was_there() {
    let (home, _) = stored();
    let folder = home.path().join("log");
    let early = files_of(&folder);
    append(&open(&home).unwrap(), "a", &[5, 6, 7]);
    let late = files_of(&folder);
    let mut generations = std::collections::BTreeSet::new();
    for backup in [early, late] {
        fs::remove_dir_all(&folder).unwrap();
        put(&folder, &backup);
        let log = open(&home).unwrap();
        append(&log, "a", &[8]);
        generations.insert(log.snapshot().generation().to_owned());
    }
    generations.insert(open(&home).unwrap().snapshot().generation().to_owned());
    assert_eq!(generations.len(), 2);
}

#[test]
fn an_older_backup_copied_over_the_log_deletes_nothing_and_brings_nothing_back() {
    let (home, old_generation) = stored();
    let (log, folder) = (open(&home).unwrap(), home.path().join("log"));
    let backup = files_of(&folder);
    erase(&log, &[1]).unwrap();
    append(&log, "a", &[5]);
    drop(log);
    put(&folder, &backup);
    let log = open(&home).unwrap();
    let mut stored = keys(&log);
    stored.sort();
    assert_eq!((stored, old_generation.exists(), log.problems().len()), (vec![2, 3, 4, 5], true, 1));
    erase(&log, &[2]).unwrap();
    assert!(!old_generation.exists() && log.problems().is_empty());
}

#[test]
fn an_interrupted_rewrite_is_undone_before_its_rename_and_finished_after() {
    for is_committed in [false, true] {
        let (home, old_generation) = stored();
        let folder = Folder(home.path().join("log"));
        let (generation, _) = folder.begin_rewrite(&folder.generations()).unwrap();
        if is_committed {
            folder.commit_rewrite(&generation, About::NEW).unwrap();
        }
        assert_eq!(keys(&open(&home).unwrap()).is_empty(), is_committed);
        assert_eq!((old_generation.exists(), folder.0.join(generation).exists()), (!is_committed, is_committed));
    }
}

#[test]
fn compacting_joins_the_frames_of_sessions_that_were_written_in_turns() {
    let home = TempDir::new().unwrap();
    let log = open(&home).unwrap();
    let row = |key| Row { key, time: Time(1), json: policy().redactor.value(&"the same words again").unwrap() };
    let origin = |key| Origin { agent: "test".into(), session: format!("s{}", key % 2), ..Origin::default() };
    log.append(&policy(), (0..2000).map(|key| Run { origin: origin(key), rows: vec![row(key)] }).collect(), &[])
        .unwrap();
    let loose = log.snapshot().head;
    assert!(log.is_loose());
    erase(&log, &[]).unwrap();
    assert!(log.snapshot().head < loose / 5 && !log.is_loose());
    assert_eq!(keys(&log), Vec::from_iter((0..2000).step_by(2).chain((1..2000).step_by(2))));
}
