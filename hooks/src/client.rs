//! Asking the service, and starting it when it is not there.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use backstory_schemas::failure::{Failure, FailureKind};
use backstory_schemas::protocol::{Call, Envelope, HEARTBEAT, PROTOCOL, Request, Response};
use backstory_schemas::status::Stop;
use serde::de::DeserializeOwned;

use crate::{Home, build_of, service_binary};

/// How long a service may take to come or go.
const PATIENCE: Duration = Duration::from_secs(30);
/// Many heartbeats, since a busy machine can delay a few.
const LONGEST_SILENCE: Duration = HEARTBEAT.saturating_mul(15);
const POLL: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub struct Client {
    pub home: Home,
}

impl Client {
    pub fn new() -> Result<Self> {
        Ok(Self { home: Home::find()? })
    }

    /// Starts the service if none runs, or if the one that runs is from an earlier install.
    pub fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        let (request, began) = (encode(call.into())?, Instant::now());
        let mut started: Option<Child> = None;
        loop {
            if let Some(reply) = self.send(&request)? {
                // A long-lived front end would otherwise keep the service as a zombie once it stops.
                started.map(|mut service| std::thread::spawn(move || service.wait()));
                return Ok(reply);
            }
            let log = self.home.log_file();
            ensure!(began.elapsed() < PATIENCE, "the service does not answer: see {}", log.display());
            match started.as_mut().map(Child::try_wait).transpose()? {
                Some(Some(status)) if status.code().is_some_and(|code| code != 0) => {
                    bail!("the service could not start: run `backstory service run` to see why")
                }
                Some(None) => {}
                _ => started = self.start()?,
            }
            std::thread::sleep(POLL);
        }
    }

    /// Asks only a service that is already running.
    pub fn call_if_running<C: Call>(&self, call: C) -> Result<Option<C::Reply>> {
        self.send(&encode(call.into())?)
    }

    /// Returns, once the service is gone, whether one was running.
    pub fn stop(&self) -> Result<bool> {
        let (began, mut was_running) = (Instant::now(), false);
        while self.home.try_lock()?.is_none() {
            was_running = true;
            ensure!(began.elapsed() < PATIENCE, "the service does not stop: see {}", self.home.log_file().display());
            // It may go before it has answered, and the lock tells whether it has.
            drop(self.call_if_running(Stop));
            std::thread::sleep(POLL);
        }
        Ok(was_running)
    }

    /// None if no service took the request.
    fn send<R: DeserializeOwned>(&self, request: &[u8]) -> Result<Option<R>> {
        let Ok(mut stream) = UnixStream::connect(self.home.socket()?) else { return Ok(None) };
        stream.set_read_timeout(Some(LONGEST_SILENCE))?;
        stream.set_write_timeout(Some(LONGEST_SILENCE))?;
        let mut line = Vec::new();
        match stream.write_all(request).and_then(|()| BufReader::new(&stream).read_until(b'\n', &mut line)) {
            // A service that has sent no heartbeat has not begun the work, so the request can be made again.
            Err(error)
                if line.is_empty() && matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) =>
            {
                return Ok(None);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => bail!(Failure::new(
                FailureKind::Unavailable,
                format!("the service has been silent for {} seconds", LONGEST_SILENCE.as_secs()),
                "end the process `backstory service run` with `kill -9`, which loses nothing, and try again",
            )),
            result => result.context("cannot talk to the service")?,
        };
        ensure!(line.ends_with(b"\n"), "the service stopped before it answered: run the command again");
        match serde_json::from_slice(&line)
            .context("the service's answer is unreadable: run `backstory service stop`")?
        {
            Response::Ok(reply) => Ok(Some(reply)),
            Response::Error(failure) => bail!(failure),
            Response::Leaving => Ok(None),
        }
    }

    /// The lock is taken here and inherited as standard input, so of many callers at once only one starts a process.
    fn start(&self) -> Result<Option<Child>> {
        let Some(lock) = self.home.try_lock()? else { return Ok(None) };
        let binary = service_binary()?;
        let mut command = Command::new(&binary);
        command.args(["service", "run", "--detached"]).stdin(lock).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().map(Some).with_context(|| format!("cannot run {}", binary.display()))
    }
}

fn encode(request: Request) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&Envelope { protocol: PROTOCOL, build: build_of(&service_binary()?), request })?;
    ensure!(
        line.len() as u64 <= backstory_schemas::protocol::MAX_REQUEST_BYTES,
        "the request is larger than 64 MB: send less at once"
    );
    line.push(b'\n');
    Ok(line)
}
