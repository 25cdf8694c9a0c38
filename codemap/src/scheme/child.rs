//! The process in which expressions are evaluated. It stays between them and keeps the map, which no expression can
//! change. Each gets a new interpreter, made while the process would otherwise wait.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::map::{Module, Snapshot};
use backstory_schemas::Time;
use backstory_schemas::codemap::{Evaluation, MapAnswer, MapStatus};
use serde::{Deserialize, Serialize};

use super::history::History;
use super::interpreter::Interpreter;
use super::world::World;

pub const MAX_TIME: Duration = Duration::from_secs(3);
pub const MAX_MEMORY: u64 = 256 << 20;
pub const OUT_OF_TIME: i32 = 3;
pub const OUT_OF_MEMORY: i32 = 4;

/// The interpreter never frees the names and constants that it has seen, so the process is replaced now and then.
const MAX_EVALUATIONS: usize = 200;

/// What the process needs from the platform.
pub struct Confinement {
    /// Takes away the process's means to open files and sockets and to start others.
    pub confine: fn() -> io::Result<()>,
    /// The most memory that the process has held so far, in bytes.
    pub peak_memory: fn() -> u64,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// How the map differs from that of the previous job.
    pub changed: Vec<Arc<Module>>,
    pub removed: Vec<String>,
    pub root: String,
    pub status: MapStatus,
    pub history: History,
    pub now: Time,
    pub evaluation: Evaluation,
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub answer: Result<MapAnswer, String>,
    /// Whether the process ends now.
    pub is_last: bool,
}

/// Answers each job that comes over `parent`, until that closes. Passing a limit ends the process.
pub fn serve(parent: &UnixStream, Confinement { confine, peak_memory }: Confinement) -> io::Result<()> {
    let (toggle, toggles) = mpsc::channel();
    std::thread::Builder::new().spawn(move || guard(&toggles, peak_memory))?;
    confine()?;
    let (mut files, mut map) = (BTreeMap::new(), Arc::<Snapshot>::default());
    let mut interpreter = Interpreter::new();
    for (done, line) in BufReader::new(parent).lines().enumerate() {
        let Job { changed, removed, root, status, history, now, evaluation } = serde_json::from_str(&line?)?;
        let previous = map.clone();
        if !changed.is_empty() || !removed.is_empty() {
            removed.iter().for_each(|path| drop(files.remove(path)));
            files.extend(changed.into_iter().map(|module| (module.path.clone(), module)));
            map = Snapshot::new(files.values().cloned().collect()).into();
        }
        // Linked first, so that it does not count against the expression.
        map.graph();
        let before = peak_memory();
        let _ = toggle.send(());
        let answer = interpreter.evaluate(World { root, map: map.clone(), status, history, now }, &evaluation);
        let _ = toggle.send(());
        let is_last = done + 1 == MAX_EVALUATIONS || peak_memory() > before + MAX_MEMORY / 4;
        send(parent, &Reply { answer, is_last })?;
        if is_last {
            break;
        }
        drop(previous);
        interpreter = Interpreter::new();
        map.graph().prepare();
    }
    Ok(())
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

/// Watches from one toggle to the next. It polls memory because macOS enforces no limit on it.
fn guard(toggles: &Receiver<()>, peak_memory: fn() -> u64) {
    while toggles.recv().is_ok() {
        let (started, before) = (Instant::now(), peak_memory());
        while toggles.recv_timeout(Duration::from_millis(5)) == Err(RecvTimeoutError::Timeout) {
            if peak_memory() > before + MAX_MEMORY {
                std::process::exit(OUT_OF_MEMORY);
            } else if started.elapsed() > MAX_TIME {
                std::process::exit(OUT_OF_TIME);
            }
        }
    }
}
