//! `backstory-hook`. It can do no harm: it exits 0 within its deadline, and prints a whole answer or nothing.

use std::io::{Read, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use backstory_schemas::Time;
use backstory_schemas::moment::{Answer, Ask, Moment, Stage};

use crate::{Client, Home, guards, payload};

/// The promises are 50 ms and 200 ms, from the agent's side of starting a process.
const DEADLINE: Duration = Duration::from_millis(44);
const SESSION_START_DEADLINE: Duration = Duration::from_millis(190);
/// A guard must hold on a machine that is too busy for the deadline, so finding out whether one matches may take this long.
const GUARD_DEADLINE: Duration = Duration::from_secs(3);

const HELP: &str = "backstory-hook [--agent NAME | --moment] answers the agent's event on standard input. \
                    `backstory init` registers it.\n";

static IS_SESSION_START: AtomicBool = AtomicBool::new(false);
/// What to print if the service does not deny the call itself: a guard's denial, or nothing. Set once that is known.
static DENIAL: OnceLock<String> = OnceLock::new();

/// Without arguments it speaks to Claude Code. `--agent NAME` is for an agent whose hooks have the same shape, and
/// `--moment` reads a [`Moment`] and prints the answer as it is.
pub fn run() -> ! {
    let began = Time::now();
    std::panic::set_hook(Box::new(|_| std::process::exit(payload::silent_status())));
    match std::env::args().nth(1).as_deref() {
        Some("--help" | "-h") => leave(HELP),
        Some("--version" | "-V") => leave(concat!("backstory-hook ", env!("CARGO_PKG_VERSION"), "\n")),
        _ => {}
    }
    std::thread::spawn(|| {
        std::thread::sleep(DEADLINE);
        if IS_SESSION_START.load(Ordering::Relaxed) {
            std::thread::sleep(SESSION_START_DEADLINE - DEADLINE);
        }
        if DENIAL.get().is_none() && Home::find().is_ok_and(|home| home.guards_file().exists()) {
            std::thread::spawn(|| leave(DENIAL.wait()));
            std::thread::sleep(GUARD_DEADLINE);
        }
        leave(DENIAL.get().map_or("", String::as_str))
    });
    leave(&answer(began).unwrap_or_default())
}

pub fn is_disabled() -> bool {
    std::env::var_os("BACKSTORY_DISABLE").is_some_and(|value| !value.is_empty() && value != "0")
}

/// The lock lets only one of the threads have its say.
fn leave(output: &str) -> ! {
    let mut stdout = std::io::stdout().lock();
    drop(stdout.write_all(output.as_bytes()).and_then(|()| stdout.flush()));
    std::process::exit(if output.is_empty() { payload::silent_status() } else { 0 })
}

fn answer(began: Time) -> Result<String> {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    if is_disabled() {
        return Ok(String::new());
    }
    let input = String::from_utf8_lossy(&input);
    let input = backstory_schemas::text::mend_surrogates(input.trim_start_matches('\u{feff}'));
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.iter().any(|argument| argument == "--moment") {
        let print = |answer| serde_json::to_string(&answer).unwrap_or_default() + "\n";
        return Ok(ask(serde_json::from_str(&input)?, began, print));
    }
    let agent = arguments.iter().skip_while(|argument| *argument != "--agent").nth(1);
    let Some((event, moment)) = payload::read(agent.map_or("claude", String::as_str), &input)? else {
        return Ok(String::new());
    };
    let print = |answer| payload::write(&event, answer).map(|output| format!("{output}\n")).unwrap_or_default();
    Ok(ask(moment, began, print))
}

/// The service is asked even about a call that the guards' file denies, since it records what it answers.
fn ask(moment: Moment, began: Time, print: impl Fn(Answer) -> String + Sync) -> String {
    let starting = matches!(moment.stage, Stage::SessionStart { .. });
    IS_SESSION_START.store(starting, Ordering::Relaxed);
    let allowed = if starting { SESSION_START_DEADLINE } else { DEADLINE };
    let Ok(client) = Client::new() else { return String::new() };
    let is_guarded = matches!(moment.stage, Stage::BeforeTool { .. })
        && guards::read(&client.home).is_some_and(|guards| guards.may_deny(&moment));
    std::thread::scope(|scope| {
        if is_guarded {
            let (moment, print) = (moment.clone(), &print);
            scope.spawn(move || DENIAL.set(guards::check(&moment).ok().flatten().map(print).unwrap_or_default()));
        } else {
            DENIAL.get_or_init(String::new);
        }
        match client.call(Ask { moment, deadline: began.plus(allowed.as_millis() as i64) }) {
            Ok(answer) if answer.deny.is_some() => leave(&print(answer)),
            Ok(answer) if DENIAL.wait().is_empty() => print(answer),
            _ => DENIAL.wait().clone(),
        }
    })
}
