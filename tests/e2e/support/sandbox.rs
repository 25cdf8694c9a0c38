use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use backstory_schemas::protocol::PROTOCOL;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Transcript;

/// A home folder with a git repository, `shop`, in which commands run. Nothing is inherited but `PATH`.
pub struct Sandbox {
    pub root: PathBuf,
    pub home: PathBuf,
    /// `BACKSTORY_HOME`.
    pub state: PathBuf,
    pub project: PathBuf,
    _folder: TempDir,
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Polls until `check` gives something. The limit is only there to end a test that has failed.
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened: {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("bs").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let sandbox = Self {
            home: root.join("home"),
            state: root.join("state"),
            project: root.join("shop"),
            root,
            _folder: folder,
        };
        std::fs::create_dir_all(sandbox.transcripts()).unwrap();
        sandbox.repository("shop");
        sandbox
    }

    /// Claude Code's `projects` folder.
    pub fn transcripts(&self) -> PathBuf {
        self.home.join(".claude/projects")
    }

    /// `program`, with the sandbox's environment, in the project.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).current_dir(&self.project);
        command
            .env("HOME", &self.home)
            .env("CLAUDE_CONFIG_DIR", self.home.join(".claude"))
            .env("BACKSTORY_HOME", &self.state);
        command.envs([("TZ", "UTC"), ("HF_HUB_OFFLINE", "1"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        command
    }

    pub fn backstory(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_backstory"));
        command.args(arguments);
        command
    }

    pub fn feed(command: &mut Command, input: &str) -> Ran {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A program may end without reading it.
        drop(child.stdin.take().unwrap().write_all(input.as_bytes()));
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Self::feed(&mut self.backstory(arguments), "")
    }

    /// The output of a command that must succeed.
    pub fn ok(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.status, 0, "backstory {arguments:?}: {}", ran.stderr);
        ran.stdout
    }

    /// The message of a command that must end in an error.
    pub fn error(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.status, 2, "backstory {arguments:?}: {}", ran.stdout);
        ran.stderr
    }

    /// The output of a command with `--json`, which may find nothing.
    pub fn json(&self, arguments: &[&str]) -> Value {
        let ran = self.run(&[&["--json"], arguments].concat());
        assert!(ran.status < 2, "backstory {arguments:?}: {}", ran.stderr);
        serde_json::from_str(&ran.stdout).unwrap()
    }

    /// One field of each item that a command lists.
    pub fn column(&self, arguments: &[&str], field: &str) -> Vec<String> {
        let text = |item: &Value| item[field].as_str().map_or_else(|| item[field].to_string(), Into::into);
        self.json(arguments).as_array().unwrap().iter().map(text).collect()
    }

    /// Output without the sandbox's own path, for a snapshot.
    pub fn stable(&self, output: &str) -> String {
        output.replace(self.root.to_str().unwrap(), "/sandbox")
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn configure(&self, toml: &str) {
        self.write(self.state.join("config.toml"), toml);
    }

    /// Makes a repository with one commit beside the project.
    pub fn repository(&self, name: &str) -> PathBuf {
        let path = self.root.join(name);
        std::fs::create_dir_all(&path).unwrap();
        self.git(&["-C", path.to_str().unwrap(), "init", "-q", "-b", "main"]);
        self.git(&["-C", path.to_str().unwrap(), "commit", "-q", "--allow-empty", "-m", "Begin"]);
        path
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let ran = Self::feed(
            self.command("git").args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments),
            "",
        );
        assert_eq!(ran.status, 0, "git {arguments:?}: {}", ran.stderr);
        ran.stdout.trim().into()
    }

    /// A session in the project. Each number is another session, a day later than the one before.
    pub fn session(&self, number: u32) -> Transcript {
        Transcript::new(number, &self.project)
    }

    /// Writes a transcript where Claude Code would.
    pub fn save(&self, transcript: &Transcript) -> PathBuf {
        let path = self.transcripts().join(transcript.relative_path());
        self.write(&path, transcript.text());
        path
    }

    pub fn index(&self, transcripts: &[&Transcript]) {
        transcripts.iter().for_each(|transcript| drop(self.save(transcript)));
        self.ok(&["index"]);
    }

    /// Runs `backstory-hook` once, as Claude Code would in the project. Null if it printed nothing.
    pub fn hook(&self, event: &str, session: &str, fields: &Value) -> Value {
        let mut payload = json!({"hook_event_name": event, "session_id": session, "cwd": self.project});
        payload.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
        let ran = Self::feed(&mut self.command(env!("CARGO_BIN_EXE_backstory-hook")), &payload.to_string());
        assert_eq!((ran.status, ran.stderr.as_str()), (0, ""));
        if ran.stdout.is_empty() { Value::Null } else { serde_json::from_str(&ran.stdout).unwrap() }
    }

    /// The service's answer to a moment in the project, without a hook's deadline, which a busy test machine would miss.
    pub fn ask(&self, session: &str, moment: &Value) -> Value {
        let mut whole = json!({"agent": "claude", "session": session, "cwd": self.project});
        whole.as_object_mut().unwrap().extend(moment.as_object().cloned().unwrap());
        self.run(&["service", "start"]);
        let request = json!({"protocol": PROTOCOL, "build": 0, "request": {"ask": {"moment": whole, "deadline": "2999-01-01T00:00:00Z"}}});
        let mut stream = std::os::unix::net::UnixStream::connect(self.state.join("service.sock")).unwrap();
        stream.write_all(format!("{request}\n").as_bytes()).unwrap();
        let response: Value = serde_json::from_reader(stream).unwrap();
        response.get("ok").unwrap_or_else(|| panic!("{response}")).clone()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        drop(self.backstory(&["service", "stop"]).current_dir(&self.root).output());
    }
}
