//! Where state, settings and the socket are.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use backstory_schemas::Id;
use etcetera::BaseStrategy;

/// `sun_path` holds 104 bytes on macOS and 108 on Linux.
const MAX_SOCKET_PATH: usize = 100;

#[derive(Clone, Debug)]
pub struct Home {
    /// The user's home folder.
    pub user: PathBuf,
    pub state: PathBuf,
    pub config_file: PathBuf,
}

impl Home {
    /// `BACKSTORY_HOME`, or else the XDG folders, which command-line tools use on macOS too.
    pub fn find() -> Result<Self> {
        let platform = etcetera::choose_base_strategy().context("there is no home folder: set HOME")?;
        let (state, config) = match std::env::var_os("BACKSTORY_HOME").filter(|home| !home.is_empty()) {
            Some(home) => (std::path::absolute(&home)?, std::path::absolute(&home)?),
            None => (platform.data_dir().join("backstory"), platform.config_dir().join("backstory")),
        };
        Ok(Self { user: platform.home_dir().to_owned(), state, config_file: config.join("config.toml") })
    }

    pub fn log_file(&self) -> PathBuf {
        self.state.join("service.log")
    }

    /// The price list that the user last had refreshed.
    pub fn prices_file(&self) -> PathBuf {
        self.state.join("prices.json")
    }

    /// It is there only while the user has guards.
    pub fn guards_file(&self) -> PathBuf {
        self.state.join("guards.json")
    }

    /// In the state folder, unless that makes too long a path for a socket.
    pub fn socket(&self) -> Result<PathBuf> {
        // Everyone must arrive at the same socket, however they spell the folder.
        let state = self.state.canonicalize().unwrap_or_else(|_| self.state.clone());
        let near = state.join("service.sock");
        if near.as_os_str().len() <= MAX_SOCKET_PATH {
            return Ok(near);
        }
        // Not TMPDIR, which differs between a terminal, an agent and a system service.
        let folder = PathBuf::from(format!("/tmp/backstory-{}", rustix::process::geteuid().as_raw()));
        own_folder(&folder, Path::symlink_metadata)?;
        Ok(folder.join(format!("{}.sock", Id::of([state.as_os_str().as_encoded_bytes()]))))
    }

    pub fn create(&self) -> Result<()> {
        own_folder(&self.state, Path::metadata)
    }

    /// The lock that the one running service holds; none if another has it.
    pub fn try_lock(&self) -> Result<Option<File>> {
        self.create()?;
        let path = self.state.join("service.lock");
        let file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(&path);
        let file = file.map_err(|error| {
            let is_sandboxed = matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied);
            let remedy =
                if is_sandboxed { " (from an agent's sandbox, use backstory's MCP tools instead)" } else { "" };
            anyhow::Error::new(error).context(format!("cannot open {}{remedy}", path.display()))
        })?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }
}

fn own_folder(path: &Path, inspect: fn(&Path) -> std::io::Result<fs::Metadata>) -> Result<()> {
    let cannot = || format!("cannot create {}: set BACKSTORY_HOME to a folder that you can write to", path.display());
    DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(cannot)?;
    let folder = inspect(path)?;
    let own = folder.is_dir() && folder.uid() == rustix::process::geteuid().as_raw();
    ensure!(own, "{} belongs to another user: set BACKSTORY_HOME to a folder of your own", path.display());
    if folder.mode() & 0o077 != 0 {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// The `backstory` that was installed with the running program.
pub fn service_binary() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("backstory"))
}

/// When a binary was installed. Packages and archives keep a file's modification time, but not its change time.
pub fn build_of(binary: &Path) -> i64 {
    binary.metadata().map_or(0, |file| file.ctime() * 1000 + file.ctime_nsec() / 1_000_000)
}
