//! Team memory. All but the first test need PostgreSQL: `.ci/team` runs them.

mod cluster;
mod connection;
mod faults;
mod masking;
mod refusals;
mod sharing;

use crate::support::Sandbox;

#[test]
fn outside_a_team_commands_say_how_to_join_and_nothing_is_kept() {
    let sandbox = Sandbox::new();
    let status = sandbox.run(&["team", "status"]);
    assert_eq!(status.status, 1);
    assert!(status.stderr.contains("team join URL"));
    for (command, reason) in [
        (&["team", "sync"][..], "you are in no team"),
        (&["team", "share", "--yes"], "you are in no team"),
        (&["team", "leave", "--yes"], "you are in no team"),
        (&["team", "join", "--yes", "mysql://u:hunter2@localhost/d"], "postgres://USER@HOST"),
        (&["team", "join", "postgres://u:hunter2@localhost/d"], "pass --yes"),
        (&["team", "join", "--yes", "--ca-file", "missing.pem", "postgres://u:hunter2@localhost/d"], "PEM format"),
    ] {
        let error = sandbox.error(command);
        assert!(error.contains(reason) && !error.contains("hunter2"), "{error}");
    }
    assert!(!sandbox.state.join("team.json").exists());
}
