//! The systemd user unit or launchd agent that starts the service at login.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{SIGNATURE, Setup};

const UNIT: &str = "backstory.service";
const LABEL: &str = "backstory.service";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub(super) fn file(self, setup: &Setup) -> PathBuf {
        match self {
            Self::Systemd => setup.place("XDG_CONFIG_HOME", ".config").join("systemd/user").join(UNIT),
            Self::Launchd => setup.home.user.join(format!("Library/LaunchAgents/{LABEL}.plist")),
        }
    }

    /// It restarts only after a failure: `service stop` must stop it, and it exits 0 if another service is running.
    pub(super) fn definition(self, setup: &Setup) -> String {
        let places = setup.places.iter().map(|(name, path)| (name, path.to_string_lossy()));
        let places = places.chain(setup.network.iter().map(|(name, value)| (name, value.into())));
        match self {
            Self::Systemd => {
                let environment: String =
                    places.map(|(name, path)| format!("Environment={}\n", quote(&format!("{name}={path}")))).collect();
                // systemd refuses quotes and backslashes in a program's own path, but not in an argument.
                let binary = quote(&setup.binary).replace('$', "$$");
                format!(
                    "# {SIGNATURE}.\n[Unit]\nDescription=backstory, a local memory for coding agents\n\n\
                     [Service]\nExecStart=/bin/sh -c 'exec \"$$0\" service run' {binary}\n{environment}Restart=on-failure\nRestartSec=5\n\n\
                     [Install]\nWantedBy=default.target\n"
                )
            }
            Self::Launchd => {
                let environment: String = places
                    .map(|(name, path)| format!("\n    <key>{name}</key><string>{}</string>", escape(&path)))
                    .collect();
                format!(
                    r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- {SIGNATURE}. -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array><string>{}</string><string>service</string><string>run</string></array>
  <key>EnvironmentVariables</key>
  <dict>{environment}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
</dict>
</plist>
"#,
                    escape(&setup.binary)
                )
            }
        }
    }

    /// Has the manager read the file that was written, and start the service now and at each login.
    pub fn enable(self, setup: &Setup) -> Result<()> {
        match self {
            Self::Systemd => {
                run(&["systemctl", "--user", "daemon-reload"])?;
                run(&["systemctl", "--user", "enable", "--now", UNIT])
            }
            Self::Launchd => {
                // An agent that is loaded cannot be loaded again, and one that is not cannot be unloaded.
                drop(self.disable());
                run(&["launchctl", "bootstrap", &domain(), &self.file(setup).to_string_lossy()])
            }
        }
    }

    /// To be called while the file is still there.
    pub fn disable(self) -> Result<()> {
        match self {
            Self::Systemd => run(&["systemctl", "--user", "disable", "--now", UNIT]),
            Self::Launchd => run(&["launchctl", "bootout", &format!("{}/{LABEL}", domain())]),
        }
    }
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn run(words: &[&str]) -> Result<()> {
    let line = words.join(" ");
    let output = Command::new(words[0]).args(&words[1..]).output().with_context(|| format!("cannot run `{line}`"))?;
    ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

/// One word of a unit file.
fn quote(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('%', "%%"))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
