//! The tailer against a model: whatever happens to the files, the log holds each row that was once whole on disk
//! when the tailer looked, and holds it once.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use backstory_schemas::config::Config;
use backstory_schemas::status::Root;
use tempfile::TempDir;

use super::Tailer;
use crate::log::Log;
use crate::{Policy, sources};

struct Bench {
    log: Log,
    tailer: Tailer,
    policy: Policy,
    folder: TempDir,
}

impl Bench {
    fn new(config: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("projects")).unwrap();
        let log = Log::open(&folder.path().join("log")).unwrap();
        let policy = Policy::new(&Config::parse(config, []).unwrap(), folder.path()).unwrap();
        Self { tailer: Tailer::new(&log).unwrap(), log, policy, folder }
    }

    fn file(&self, name: impl std::fmt::Display) -> PathBuf {
        self.folder.path().join(format!("projects/{name}.jsonl"))
    }

    fn append(&self, name: impl std::fmt::Display, bytes: &[u8]) {
        fs::OpenOptions::new().create(true).append(true).open(self.file(name)).unwrap().write_all(bytes).unwrap();
    }

    /// Catches up, and returns each stored prompt with its session.
    fn capture(&mut self) -> Vec<(String, String)> {
        let path = self.folder.path().join("projects").to_string_lossy().into_owned();
        self.tailer.scan(&[Root { agent: "claude".into(), path }]);
        while self.tailer.has_work() {
            self.tailer.step(&self.log, &self.policy).unwrap();
        }
        let mut prompts = Vec::new();
        for frame in self.log.snapshot().scan(0).map(|packed| packed.unpack().unwrap()) {
            for event in frame.rows().flat_map(|row| sources::events(&frame.origin, row).unwrap().0) {
                prompts.extend(event.body.block().map(|(_, text)| (text.to_owned(), frame.origin.session.clone())));
            }
        }
        prompts.sort();
        prompts
    }
}

fn row(number: u32, session: &str, cwd: &str) -> String {
    let uuid = uuid::Uuid::from_u128(number.into());
    let message = format!(r#"{{"content":[{{"type":"text","text":"prompt {number:04}"}}]}}"#);
    format!(r#"{{"type":"user","uuid":"{uuid}","sessionId":"{session}","cwd":"{cwd}","message":{message}}}"#) + "\n"
}

#[test]
fn no_file_operation_loses_or_repeats_a_row() {
    for seed in 0..12 {
        let (mut random, mut bench) = (fastrand::Rng::with_seed(seed), Bench::new(""));
        let (mut written, mut expected) = (BTreeMap::new(), BTreeSet::new());
        for number in 0..120 {
            let (name, other, line) = (random.u8(..4), random.u8(4..6), row(number, "s", "/p"));
            written.insert(format!("prompt {number:04}"), line.trim_end().to_owned());
            let present = fs::read(bench.file(name)).unwrap_or_default();
            match random.u8(..12) {
                0 => bench.append(name, &line.as_bytes()[..random.usize(..line.len())]),
                1 => bench.append(name, &[0; 40]),
                2 => drop(fs::rename(bench.file(name), bench.file(other))),
                3 => drop(fs::copy(bench.file(name), bench.file(other))),
                4 => drop(fs::remove_file(bench.file(name))),
                5 => fs::write(bench.file(name), &present[..random.usize(..=present.len())]).unwrap(),
                6 => fs::write(bench.file(name), [line.as_bytes(), &present].concat()).unwrap(),
                7 => {
                    fs::write(bench.file("new"), &line).unwrap();
                    fs::rename(bench.file("new"), bench.file(name)).unwrap();
                }
                _ => bench.append(name, line.as_bytes()),
            }
            if random.u8(..10) == 0 {
                bench.tailer = Tailer::new(&bench.log).unwrap();
            }
            if random.u8(..3) == 0 {
                let disk: String = (0..6).filter_map(|name| fs::read_to_string(bench.file(name)).ok()).collect();
                expected.extend(written.iter().filter(|(_, line)| disk.contains(*line)).map(|(text, _)| text.clone()));
                let stored: Vec<String> = bench.capture().into_iter().map(|(text, _)| text).collect();
                assert_eq!(stored, Vec::from_iter(expected.clone()), "seed {seed}, step {number}");
            }
        }
    }
}

#[test]
fn a_forks_copied_rows_stay_with_the_original() {
    let mut bench = Bench::new("");
    bench.append("original", row(1, "original", "/p").as_bytes());
    bench.append("fork", (row(1, "fork", "/p") + &row(2, "fork", "/p")).as_bytes());
    assert_eq!(bench.capture(), [("prompt 0001".into(), "original".into()), ("prompt 0002".into(), "fork".into())]);
}

#[test]
fn a_bad_line_costs_only_itself_and_is_counted() {
    let mut bench = Bench::new("");
    let surrogate = row(2, "s", "/p").replace("prompt", r"\ud83d");
    let too_long = vec![b'x'; super::lines::MAX_LINE_BYTES as usize + 9];
    bench.append(
        "s",
        format!("\u{feff}{}\r\n\n[1]\n{{\"a\":1}}\nnoise\n{surrogate}", row(1, "s", "/p").trim()).as_bytes(),
    );
    bench.append("s", &too_long);
    assert_eq!(bench.capture().len(), 2);
    bench.append("s", format!("xx\n{}", row(3, "s", "/p")).as_bytes());
    assert_eq!(bench.capture().len(), 3);
    let (report, _) = bench.tailer.report();
    assert_eq!(report.skipped_lines, 4, "{:?}", report.skipped);
}

#[test]
fn an_excluded_project_is_not_stored_even_before_it_names_its_directory() {
    let mut bench = Bench::new("[privacy]\nexclude = ['/clients/*']");
    bench.append("a", br#"{"type":"queue-operation","operation":"enqueue","content":"early words"}"#);
    assert_eq!(bench.capture(), []);
    bench.append("a", format!("\n{}", row(1, "a", "/clients/acme/src")).as_bytes());
    bench.append("b", row(2, "b", "/clients-of-mine").as_bytes());
    assert_eq!(bench.capture(), [("prompt 0002".into(), "b".into())]);
}
