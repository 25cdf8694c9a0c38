//! A PostgreSQL of a test's own, on loopback, and the members of its team.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use crate::support::{Sandbox, Transcript};

pub const REPOSITORY: &str = "example.com/acme/shop";
pub const PASSWORD: &str = "quince-Tango-47";
/// The server refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Cluster {
    pub port: u16,
    programs: PathBuf,
    folder: TempDir,
}

fn succeed(command: &mut Command) -> String {
    let ran = Sandbox::feed(command, "");
    assert_eq!(ran.status, 0, "{command:?}: {}{}", ran.stdout, ran.stderr);
    ran.stdout.trim().into()
}

/// Below the ephemeral ports, any of which another test could be given before the server binds it.
fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    // Two runs at once start at different ports.
    let first = 20_000 + std::process::id() % 120 * 100;
    let ports = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::Relaxed));
    let mut ports = ports.take_while(|port| *port < 32_768).map(|port| port as u16);
    ports.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl Cluster {
    /// With the logins alice, bob, carol and dave. Alice owns the database `team` and may create roles.
    pub fn start() -> Self {
        let port = free_port();
        let programs = succeed(Command::new("pg_config").arg("--bindir")).into();
        let cluster = Self { port, programs, folder: tempfile::tempdir().unwrap() };
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(cluster.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let options = "-D data -U postgres -E UTF8 --no-sync --auth-local=trust --auth-host=scram-sha-256";
        succeed(cluster.as_server(cluster.programs.join("initdb")).args(options.split(' ')));
        cluster.control("start");
        let login = |name| format!("CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}';");
        let logins = ["alice", "bob", "carol", "dave"].map(login).concat() + "ALTER ROLE alice CREATEROLE";
        succeed(cluster.psql("postgres", "postgres").args(["-c", &logins, "-c", "CREATE DATABASE team OWNER alice"]));
        cluster
    }

    /// Alice has created a team and admitted bob and carol, and bob has joined.
    pub fn with_team() -> (Self, Sandbox, Sandbox) {
        let (cluster, alice) = (Self::start(), clone("git@example.com:Acme/shop.git"));
        alice.ok(&["team", "create", "--yes", &cluster.url("alice")]);
        cluster.sql("alice", "GRANT backstory_member TO bob, carol");
        let bob = cluster.member("bob");
        (cluster, alice, bob)
    }

    /// Another machine, with a clone whose remote is spelled differently.
    pub fn member(&self, login: &str) -> Sandbox {
        let sandbox = clone("https://example.com/acme/shop");
        sandbox.ok(&["team", "join", "--yes", &self.url(login)]);
        sandbox
    }

    pub fn url(&self, login: &str) -> String {
        format!("postgres://{login}:{PASSWORD}@127.0.0.1:{}/team", self.port)
    }

    fn as_server(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(self.folder.path());
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn pg_ctl(&self, action: &str) -> Command {
        let folder = self.folder.path().display();
        let options = format!("-p {} -k {folder} -c listen_addresses=127.0.0.1 -c fsync=off", self.port);
        let mut command = self.as_server(self.programs.join("pg_ctl"));
        command.args([action, "-D", "data", "-l", "server.log", "-m", "immediate", "-o", &options]);
        command
    }

    /// `start`, or `stop` or `restart` as a crash would.
    pub fn control(&self, action: &str) {
        succeed(&mut self.pg_ctl(action));
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("server.log")).unwrap()
    }

    pub fn psql(&self, login: &str, database: &str) -> Command {
        let mut command = self.as_server(self.programs.join("psql"));
        command.args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-p", &self.port.to_string(), "-U", login, "-d", database]);
        command.arg("-h").arg(self.folder.path());
        command
    }

    /// The error that the server gives.
    pub fn refusal(&self, login: &str, sql: &str) -> String {
        Sandbox::feed(&mut self.psql(login, "team"), sql).stderr
    }

    pub fn sql(&self, login: &str, sql: &str) -> String {
        succeed(self.psql(login, "team").args(["-c", sql]))
    }

    /// All that the database holds of items.
    pub fn contents(&self) -> String {
        self.sql("postgres", "SELECT member, kind, repository, body FROM backstory.items WHERE body IS NOT NULL")
    }

    /// Serves TLS as `db.team.test`. Returns the files of its authority and of another.
    pub fn serve_tls(&self) -> [String; 2] {
        let certificate = |name: &str, options: &str| {
            let common = format!("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}");
            let arguments = format!("{common} -keyout data/{name}.key -out data/{name}.crt {options}");
            succeed(self.as_server("openssl").args(arguments.split_whitespace()));
            format!("{}/data/{name}.crt", self.folder.path().display())
        };
        let authorities = [certificate("authority", ""), certificate("other", "")];
        certificate(
            "server",
            "-CA data/authority.crt -CAkey data/authority.key -addext subjectAltName=DNS:db.team.test \
             -addext basicConstraints=CA:FALSE",
        );
        self.sql("postgres", "ALTER SYSTEM SET ssl = on");
        self.control("restart");
        authorities
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.pg_ctl("stop").output());
    }
}

pub fn clone(remote: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.configure("[vectors]\nenabled = false\n");
    sandbox.git(&["remote", "add", "origin", remote]);
    sandbox
}

/// A complete task that `word` finds.
pub fn task(sandbox: &Sandbox, number: u32, word: &str) -> Transcript {
    (sandbox.session(number).user(&format!("Add the {word} report to the admin pages")))
        .write(&format!("src/report_{number}.rs"), "pub fn report() {}\n")
        .reply("Done. The report is on the admin pages now.")
}

pub fn share(sandbox: &Sandbox, sessions: &[Transcript]) {
    sandbox.index(&sessions.iter().collect::<Vec<_>>());
    sandbox.ok(&["team", "share", "--yes"]);
}

/// After a sync, how many tasks of `author` the member has.
pub fn synced_tasks(sandbox: &Sandbox, author: &str) -> usize {
    sandbox.ok(&["team", "sync"]);
    sandbox.column(&["tasks", "--author", author, "--limit", "100000"], "id").len()
}
