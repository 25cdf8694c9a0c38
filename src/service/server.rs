//! The process and its socket.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use backstory_hooks::{Home, build_of};
use backstory_schemas::failure::Failure;
use backstory_schemas::protocol::{Envelope, HEARTBEAT, MAX_REQUEST_BYTES, PROTOCOL, Request, Response};
use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use parking_lot::Mutex;
use rustix::fs::Mode;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use super::{Service, dispatch};

const LOG_FILE_BYTES: usize = 1 << 20;
/// How often the service looks whether its socket, and so its home, is still there.
const CHECK_EVERY: Duration = Duration::from_secs(2);

struct Server {
    home: Home,
    build: i64,
    /// A service that cannot open its stores stays up to say why, and tries again with each request.
    service: Mutex<Option<Arc<Service>>>,
    leave: Notify,
}

/// Serves until it is told to stop. When `detached`, a client has passed the lock as standard input.
pub fn run(home: Home, detached: bool) -> Result<()> {
    rustix::process::umask(Mode::from_bits_truncate(0o077));
    let lock = if detached { None } else { home.try_lock()? };
    if detached {
        // It fails only for a process that already leads a group, and so is not in its starter's.
        let _ = rustix::process::setsid();
    } else if lock.is_none() {
        eprintln!("A service is already running for {}.", home.state.display());
        return Ok(());
    }
    let log = FileRotate::new(
        home.log_file(),
        AppendCount::new(1),
        ContentLimit::BytesSurpassed(LOG_FILE_BYTES),
        Compression::None,
        None,
    );
    tracing_subscriber::fmt()
        .with_writer(std::sync::Mutex::new(log))
        .with_target(false)
        .log_internal_errors(false)
        .init();
    // A panic's message can quote the text that caused it.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("panicked at {}", panic.location().map_or(String::new(), ToString::to_string))
    }));

    let mut restart = Command::new(std::env::current_exe()?);
    restart.args(std::env::args_os().skip(1)).current_dir(std::env::current_dir().unwrap_or_else(|_| "/".into()));
    let socket = home.socket()?;
    drop(std::fs::remove_file(&socket));
    let server = Arc::new(Server {
        build: build_of(&std::env::current_exe()?),
        home,
        service: None.into(),
        leave: Notify::new(),
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(serve(server.clone(), socket));
    if let Some(service) = server.service.try_lock().as_deref().and_then(Option::as_ref) {
        service.recording.flush();
        // A root that a hook has just named is saved by the capture worker.
        service.capture.read_latest(std::time::Instant::now() + Duration::from_secs(1));
    }
    // Every store survives a kill, so work that is under way is not waited for.
    runtime.shutdown_background();
    match served? {
        Ending::Stop => Ok(()),
        Ending::Restart => Err(restart.exec()).context("cannot restart"),
    }
}

enum Ending {
    Stop,
    /// The same process begins again, which is the one sure way to give back all the memory of a large job.
    Restart,
}

async fn serve(server: Arc<Server>, socket: PathBuf) -> Result<Ending> {
    let listener = UnixListener::bind(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    let identity =
        || Some((socket.metadata().ok()?.ino(), server.home.state.join("service.lock").metadata().ok()?.ino()));
    let own = identity();
    tracing::info!("backstory {} started", env!("CARGO_PKG_VERSION"));
    let opener = server.clone();
    tokio::task::spawn_blocking(move || opener.service().inspect_err(|error| tracing::error!("{error:#}")).is_ok());
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut check = tokio::time::interval(CHECK_EVERY);
    let ending = loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tokio::spawn(converse(server.clone(), stream))),
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            },
            _ = check.tick() => if identity() != own {
                return Ok(Ending::Stop);
            } else if server.is_due_a_restart() {
                break Ending::Restart;
            },
            () = server.leave.notified() => break Ending::Stop,
            _ = terminate.recv() => break Ending::Stop,
            _ = interrupt.recv() => break Ending::Stop,
        }
    };
    std::fs::remove_file(&socket)?;
    Ok(ending)
}

async fn converse(server: Arc<Server>, mut stream: UnixStream) -> Result<()> {
    anyhow::ensure!(stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw(), "another user asked");
    let mut line = Vec::new();
    BufReader::new((&mut stream).take(MAX_REQUEST_BYTES + 1)).read_until(b'\n', &mut line).await?;
    let answering = server.clone();
    let mut work = tokio::task::spawn_blocking(move || answering.respond(&line));
    let (mut response, leave) = loop {
        match tokio::time::timeout(HEARTBEAT, &mut work).await {
            Ok(done) => break done?,
            // The work goes on even if its caller has gone.
            Err(_) => drop(stream.write_all(b" ").await),
        }
    };
    response.push(b'\n');
    let written = stream.write_all(&response).await;
    if leave {
        server.leave.notify_one();
    }
    Ok(written?)
}

impl Server {
    fn service(&self) -> Result<Arc<Service>> {
        let mut service = self.service.lock();
        if service.is_none() {
            *service = Some(Service::open(&self.home)?);
            std::env::set_current_dir("/")?;
        }
        service.clone().context("the service is not open")
    }

    fn is_due_a_restart(self: &Arc<Self>) -> bool {
        // `run` and `serve` hold one reference each, and so does every request that is being answered.
        Arc::strong_count(self) == 2 && self.service.lock().as_ref().is_some_and(|service| service.rests_heavily())
    }

    /// The response, and whether to stop after it.
    fn respond(&self, line: &[u8]) -> (Vec<u8>, bool) {
        let encode = |response: Response<Box<RawValue>>| serde_json::to_vec(&response).unwrap_or_default();
        let request = match serde_json::from_slice::<Envelope<&RawValue>>(line) {
            Ok(envelope) if envelope.build > self.build => return (encode(Response::Leaving), true),
            Ok(envelope) if envelope.protocol == PROTOCOL => {
                serde_json::from_str(envelope.request.get()).context("the request is not valid")
            }
            Ok(_) => Err(anyhow::anyhow!(
                "the running service is another release of backstory: run `backstory service stop`"
            )),
            Err(error) => Err(error).context("the request is not valid"),
        };
        let leave = matches!(request, Ok(Request::Stop(_)));
        let reply = request.and_then(|request| match request {
            Request::Stop(_) => Ok(RawValue::NULL.to_owned()),
            request => match self.service() {
                Ok(service) => dispatch::answer(&service, request),
                Err(error) => dispatch::answer_when_broken(&self.home, request, error),
            },
        });
        (encode(reply.map_or_else(|error| Response::Error(Failure::of(&*error)), Response::Ok)), leave)
    }
}
