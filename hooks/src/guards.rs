//! Guards, without the service. The hook only tells which calls a guard might match. Taking a command line apart is left
//! to `backstory`, since linking that code would slow the start of every hook.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use backstory_schemas::guard::Guards;
use backstory_schemas::moment::{Answer, Moment};

use crate::{Home, service_binary};

/// None if the user has no guards.
pub fn read(home: &Home) -> Option<Guards> {
    serde_json::from_slice(&std::fs::read(home.guards_file()).ok()?).ok()
}

/// The denial of the moment's call, if a guard matches it.
pub(crate) fn check(moment: &Moment) -> Result<Option<Answer>> {
    let mut command = Command::new(service_binary()?);
    command.arg("check-guards").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut checker = command.spawn()?;
    checker.stdin.take().context("it has no standard input")?.write_all(&serde_json::to_vec(moment)?)?;
    Ok(serde_json::from_slice(&checker.wait_with_output()?.stdout)?)
}
