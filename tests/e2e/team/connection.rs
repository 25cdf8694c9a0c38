//! Syncing over TLS, and with a database that hangs.

use serde_json::json;

use super::cluster::{Cluster, clone, share, synced_tasks, task};
use super::faults::wait_for;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_team_syncs_both_ways_over_tls_and_never_falls_back_to_plain_text() {
    let cluster = Cluster::start();
    let [authority, _] = cluster.serve_tls();
    let member = |login: &str, verb: &str| {
        let sandbox = clone("https://example.com/acme/shop");
        // The name decides whether TLS is used, and the address keeps the connection on this machine.
        let url = cluster.url(login).replace("127.0.0.1", "db.team.test") + "?hostaddr=127.0.0.1";
        sandbox.ok(&["team", verb, "--yes", &url, "--ca-file", &authority]);
        sandbox
    };
    cluster.sql("postgres", "ALTER SYSTEM SET log_connections = on");
    cluster.control("restart");
    let alice = member("alice", "create");
    cluster.sql("alice", "GRANT backstory_member TO bob");
    let bob = member("bob", "join");
    share(&alice, &[task(&alice, 1, "quokka")]);
    share(&bob, &[task(&bob, 2, "wombat")]);
    bob.ok(&["service", "stop"]);
    assert_eq!((synced_tasks(&bob, "alice"), synced_tasks(&alice, "bob")), (1, 1));
    let log = cluster.log();
    let logins: Vec<&str> = log.lines().filter(|line| line.contains("application_name=backstory")).collect();
    assert!(!logins.is_empty() && logins.iter().all(|login| login.contains("SSL enabled")), "{log}");

    cluster.sql("postgres", "ALTER SYSTEM SET ssl = off");
    cluster.control("restart");
    alice.index(&[&task(&alice, 3, "numbat")]);
    assert!(alice.error(&["team", "sync"]).contains("does not support TLS"));
    assert!(!cluster.contents().contains("numbat"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn while_the_database_hangs_memory_answers_and_afterwards_nothing_is_lost() {
    let (cluster, alice, bob) = Cluster::with_team();
    let forgotten = task(&alice, 1, "quokka");
    share(&alice, std::slice::from_ref(&forgotten));
    alice.configure("[vectors]\nenabled = false\n[team]\ntimeout_seconds = 2\n");
    let stall = "CREATE POLICY stall ON backstory.origins AS RESTRICTIVE USING (pg_sleep(600) IS NULL)";
    cluster.sql("postgres", stall);
    std::thread::scope(|scope| {
        let sync = scope.spawn(|| alice.error(&["team", "sync"]));
        wait_for(&cluster, "PgSleep");
        alice.index(&[&task(&alice, 2, "wombat")]);
        alice.ok(&["search", "wombat"]);
        alice.ok(&["remember", "--golden", "Keep commits small"]);
        assert!(alice.ask("s", &json!({"moment": "session_start"})).to_string().contains("Keep commits small"));
        let error = sync.join().unwrap();
        assert!(error.contains("no answer in 2 seconds"), "{error}");
    });
    alice.ok(&["forget", "--yes", "--session", &forgotten.id]);
    assert!(!alice.ok(&["export"]).contains("quokka") && alice.ok(&["status"]).contains("team sync fails"));

    cluster.control("restart");
    cluster.sql("postgres", "DROP POLICY stall ON backstory.origins");
    alice.configure("[vectors]\nenabled = false\n");
    alice.ok(&["team", "sync"]);
    assert_eq!(synced_tasks(&bob, "alice"), 1);
    assert!(!cluster.contents().contains("quokka") && !alice.ok(&["status"]).contains("team sync fails"));
}
