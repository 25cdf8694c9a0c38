//! One service, started by whoever needs it, that survives being killed; and hooks that can do no harm.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Sandbox, Transcript, eventually};

fn pid(sandbox: &Sandbox) -> u64 {
    sandbox.json(&["service", "start"])["pid"].as_u64().unwrap()
}

fn kill(pid: u64) {
    let pid = rustix::process::Pid::from_raw(pid as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
}

#[test]
fn fifty_hooks_at_once_start_one_service() {
    let sandbox = Sandbox::new();
    std::thread::scope(|scope| {
        (0..50).for_each(|_| drop(scope.spawn(|| sandbox.hook("SessionStart", "s", &json!({})))))
    });
    pid(&sandbox);
    assert_eq!(std::fs::read_to_string(sandbox.state.join("service.log")).unwrap().matches(" started").count(), 1);
}

#[test]
fn a_deep_home_with_spaces_and_a_stale_socket_work() {
    let mut sandbox = Sandbox::new();
    sandbox.state = sandbox.root.join("my state/".repeat(15));
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    let first = pid(&sandbox);
    kill(first);
    assert_eq!(sandbox.column(&["tasks"], "status"), ["complete"]);
    assert_ne!(pid(&sandbox), first);
}

#[test]
fn a_newly_installed_binary_replaces_the_service() {
    let sandbox = Sandbox::new();
    let (old, upgraded) = (pid(&sandbox), sandbox.root.join("backstory"));
    // Copied by another process: a test thread that forks while this one writes would keep the file busy.
    assert!(sandbox.command("cp").arg(env!("CARGO_BIN_EXE_backstory")).arg(&upgraded).status().unwrap().success());
    let new: Value =
        serde_json::from_str(&Sandbox::feed(sandbox.command(upgraded).args(["status", "--json"]), "").stdout).unwrap();
    assert_ne!(new["pid"], old);
    assert_eq!(new["pid"], pid(&sandbox));
}

#[test]
fn after_a_large_job_the_idle_service_starts_afresh_and_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.configure("[service]\nidle_seconds = 1");
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..4_000_000).map(|_| random.alphanumeric()).collect();
    sandbox.index(&[&sandbox.session(1).user("dump the blob").run("cat blob", &noise)]);
    let (before, log) = (pid(&sandbox), sandbox.state.join("service.log"));
    eventually("the restart", || {
        (std::fs::read_to_string(&log).unwrap().matches(" started").count() == 2).then_some(())
    });
    sandbox.save(&sandbox.session(2).user("still capturing"));
    eventually("the new line", || (sandbox.run(&["search", "capturing"]).status == 0).then_some(()));
    assert_eq!(pid(&sandbox), before);
}

#[test]
fn kills_at_random_points_change_nothing() {
    let (calm, killed) = (Sandbox::new(), Sandbox::new());
    let task = |number| {
        (0..12).fold(Transcript::new(number, "/work/shop".as_ref()), |session, _| {
            session.retry_task().user("New task: and again")
        })
    };
    let sessions: Vec<Transcript> = (1..=24).map(task).collect();
    calm.index(&sessions.iter().collect::<Vec<_>>());
    let forget = ["forget", "--session", &sessions[0].id, "--yes"];
    calm.ok(&forget);
    let mut random = fastrand::Rng::with_seed(7);
    for (round, some) in sessions.chunks(2).enumerate() {
        let service = pid(&killed);
        some.iter().for_each(|session| drop(killed.save(session)));
        let command = [&["index"][..], &["rebuild"], &forget][round % 3];
        let mut running = killed.backstory(command).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(random.u64(..250)));
        kill(service);
        running.wait().unwrap();
    }
    killed.run(&forget);
    killed.ok(&["index"]);
    for command in [&["tasks"][..], &["usage", "session"], &["usage", "tool"]] {
        assert_eq!(killed.json(command), calm.json(command), "{command:?}");
    }
    let hits = |sandbox: &Sandbox| sandbox.column(&["search", "backoff", "--limit", "100000"], "id");
    assert_eq!(hits(&killed), hits(&calm));
}

#[test]
fn a_second_config_folder_is_learned_from_a_hook_and_remembered() {
    let sandbox = Sandbox::new();
    let session = sandbox.session(1).user("from the other account");
    let transcript = sandbox.root.join("work-account/projects").join(session.relative_path());
    sandbox.ask(&session.id, &json!({"moment": "session_start", "transcript": transcript}));
    sandbox.ok(&["service", "stop"]);
    sandbox.write(&transcript, session.text());
    sandbox.ok(&["index"]);
    assert_eq!(sandbox.column(&["tasks"], "prompt"), ["from the other account"]);
}

#[test]
fn trouble_is_reported_and_work_resumes_by_itself() {
    let sandbox = Sandbox::new();
    let path = sandbox.save(&sandbox.session(1).user("first").row(&json!({"type": "hologram"})));
    sandbox.write(&path, std::fs::read_to_string(&path).unwrap() + "{\"cut\": \n");
    let status = sandbox.json(&["index"]);
    assert_eq!((&status["capture"]["skipped_lines"], &status["unknown_rows"]), (&json!(1), &json!({"hologram": 1})));

    std::fs::remove_dir_all(sandbox.transcripts()).unwrap();
    eventually("the missing folder is reported", || sandbox.ok(&["status"]).contains("is gone").then_some(()));
    sandbox.save(&sandbox.session(2).user("the folder is back"));
    eventually("capture resumes", || (sandbox.run(&["search", "folder"]).status == 0).then_some(()));
    assert_eq!(sandbox.json(&["status"])["problems"], json!([]));
}

#[test]
fn a_hook_exits_0_and_stays_silent_whatever_is_wrong() {
    let sandbox = Sandbox::new();
    let hook = |arguments: &[&str], input: &str| {
        let ran = Sandbox::feed(sandbox.command(env!("CARGO_BIN_EXE_backstory-hook")).args(arguments), input);
        assert_eq!((ran.status, ran.stdout.as_str(), ran.stderr.as_str()), (0, "", ""), "{input}");
    };
    for input in ["", "not json", "[]", r#"{"hook_event_name": 7}"#, r#"{"hook_event_name": "Stop"}"#] {
        hook(&[], input);
    }
    hook(&["--no-such-flag"], "{}");

    // A service that takes the request and never answers, and an agent that never closes the input.
    std::fs::create_dir_all(&sandbox.state).unwrap();
    let _hung = std::os::unix::net::UnixListener::bind(sandbox.state.join("service.sock")).unwrap();
    assert_eq!(sandbox.hook("PreToolUse", "s", &json!({"tool_name": "Bash"})), Value::Null);
    let mut waiting = sandbox.command(env!("CARGO_BIN_EXE_backstory-hook")).stdin(Stdio::piped()).spawn().unwrap();
    let _open = waiting.stdin.take();
    assert!(waiting.wait().unwrap().success());
}

#[test]
fn the_hook_speaks_claude_codes_language_and_can_be_disabled() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["remember", "--guard", "--command", "npm *", "Use pnpm"]);
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    let mut attempt = 0;
    let mut until_in_time = |event: &str, fields: Value| {
        eventually("an answer within the deadline", || {
            attempt += 1;
            Some(sandbox.hook(event, &attempt.to_string(), &fields)["hookSpecificOutput"].clone())
                .filter(Value::is_object)
        })
    };
    let start = until_in_time("SessionStart", json!({"source": "startup"}));
    assert_eq!(Vec::from_iter(start.as_object().unwrap().keys()), ["hookEventName", "additionalContext"]);
    let denial =
        until_in_time("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": "cd web && npm i"}}));
    assert_eq!(denial["permissionDecision"], "deny");
    let payload = json!({"hook_event_name": "SessionStart", "session_id": "off", "cwd": sandbox.project}).to_string();
    assert_eq!(
        Sandbox::feed(sandbox.command(env!("CARGO_BIN_EXE_backstory-hook")).env("BACKSTORY_DISABLE", "1"), &payload)
            .stdout,
        ""
    );
}
