//! The service's side of the process that evaluates expressions for one map.

use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use crate::map::{Module, Snapshot};
use anyhow::{Context, Result, anyhow};
use backstory_schemas::codemap::{Evaluation, MapAnswer};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::child::{Job, MAX_MEMORY, MAX_TIME, OUT_OF_MEMORY, OUT_OF_TIME, Reply, send};
use super::interpreter::NO_STEEL_HOME;
use super::world::World;

/// The child limits its own time. This is for one that no longer can, and leaves room for taking in a large map.
const PATIENCE: Duration = Duration::from_secs(30);

/// Starts its process when it is first needed, and ends it when dropped.
#[derive(Default)]
pub struct Sandbox(Mutex<Option<Process>>);

struct Process {
    child: Child,
    stream: UnixStream,
    /// The map that it holds.
    map: Arc<Snapshot>,
}

impl Sandbox {
    /// `command` starts a process that calls [`super::serve`] with the socket that is its standard input.
    pub fn evaluate(&self, command: Command, world: World, evaluation: Evaluation) -> Result<MapAnswer> {
        let mut slot = self.0.lock();
        let running = slot.take().and_then(|mut process| process.is_running().then_some(process));
        let started = running.map_or_else(|| Process::start(command), Ok);
        let mut process = started.context("cannot start the process that evaluates expressions")?;
        let reply = process.ask(world, evaluation).map_err(|_| process.cause_of_end())?;
        *slot = Some(process).filter(|_| !reply.is_last);
        reply.answer.map_err(anyhow::Error::msg)
    }
}

impl Process {
    fn start(mut command: Command) -> io::Result<Self> {
        let (stream, childs_end) = UnixStream::pair()?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        command.env_clear().envs([("HOME", "/"), NO_STEEL_HOME]).current_dir("/").stdin(OwnedFd::from(childs_end));
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { child, stream, map: Arc::default() })
    }

    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    fn ask(&mut self, World { root, map, status, history, now }: World, evaluation: Evaluation) -> io::Result<Reply> {
        let (mut changed, mut removed) = (Vec::new(), Vec::new());
        if !Arc::ptr_eq(&self.map, &map) {
            let mut held: FxHashMap<_, _> = self.map.files.iter().map(|file| (file.path.as_str(), file)).collect();
            let is_new =
                |file: &&Arc<Module>| !held.remove(file.path.as_str()).is_some_and(|old| Arc::ptr_eq(old, file));
            changed = map.files.iter().filter(is_new).cloned().collect();
            removed = held.into_keys().map(String::from).collect();
            self.map = map;
        }
        send(&self.stream, &Job { changed, removed, root, status, history, now, evaluation })?;
        let mut line = String::new();
        BufReader::new(&self.stream).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    fn cause_of_end(&mut self) -> anyhow::Error {
        let _ = self.child.kill();
        match self.child.wait().ok().and_then(|status| status.code()) {
            Some(OUT_OF_TIME) => anyhow!(
                "the expression was stopped at the time limit of {} s: look for an endless loop, or ask for less",
                MAX_TIME.as_secs()
            ),
            Some(OUT_OF_MEMORY) => anyhow!(
                "the expression was stopped at the memory limit of {} MB, which also bounds the depth of recursion: \
                 look for a recursion without end, or build less",
                MAX_MEMORY >> 20
            ),
            _ => anyhow!("the expression was stopped: it nested too deeply or needed too much memory, so simplify it"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
