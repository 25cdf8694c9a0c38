//! Concurrent writers, a database that goes away, and bad rows.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::cluster::{Cluster, REPOSITORY, share, synced_tasks, task};
use crate::support::{Sandbox, eventually};

const ORIGIN: &str = "00000000-0000-4000-8000-000000000001";

pub fn add_origin() -> String {
    format!("INSERT INTO backstory.origins (id) VALUES ('{ORIGIN}');")
}

/// `body` is an SQL expression.
pub fn insert(id: u32, body: &str) -> String {
    format!(
        "INSERT INTO backstory.items (origin, id, kind, repository, time_ms, digest, body)
         VALUES ('{ORIGIN}', '{id:012}', 'task', '{REPOSITORY}', 1, 1, {body});"
    )
}

pub fn titled(title: &str) -> String {
    format!("'{}'", json!({"type": "task", "task": {"title": title}, "edits": []}))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn members_who_write_at_once_each_get_everything() {
    let (cluster, alice, bob) = Cluster::with_team();
    let members = [("alice", alice), ("bob", bob), ("carol", cluster.member("carol"))];
    std::thread::scope(|scope| {
        for (first, (_, member)) in (0..).step_by(20).zip(&members) {
            scope.spawn(move || {
                for round in (first..first + 20).step_by(5) {
                    share(member, &Vec::from_iter((round..round + 5).map(|number| task(member, number, "sales"))));
                }
            });
        }
    });
    for (reader, member) in &members {
        for (author, _) in members.iter().filter(|(author, _)| author != reader) {
            assert_eq!(synced_tasks(member, author), 20, "{reader} of {author}");
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_change_that_commits_late_is_not_passed_over() {
    let (cluster, alice, bob) = Cluster::with_team();
    cluster.sql("carol", &add_origin());
    let mut slow = cluster.psql("carol", "team").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = slow.stdin.take().unwrap();
    writeln!(input, "BEGIN; {} SELECT 1;", insert(1, &titled("Slow"))).unwrap();
    BufReader::new(slow.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| cluster.sql("carol", &insert(2, &titled("Quick"))));
        wait_for(&cluster, "transactionid");
        share(&alice, &[task(&alice, 1, "quokka")]);
        assert_eq!((synced_tasks(&bob, "alice"), synced_tasks(&bob, "carol")), (1, 0));
        writeln!(input, "COMMIT;").unwrap();
    });
    drop(input);
    assert!(slow.wait().unwrap().success());
    assert_eq!(synced_tasks(&bob, "carol"), 2);
}

pub fn wait_for(cluster: &Cluster, event: &str) {
    let waiting = format!("SELECT count(*) FROM pg_stat_activity WHERE wait_event = '{event}'");
    eventually("a statement waits", || (cluster.sql("postgres", &waiting) != "0").then_some(()));
}

/// Crashes the server once the member's sync reaches one of the rows that `work` makes for which `stall` holds.
fn restart_in_mid_sync(cluster: &Cluster, member: &Sandbox, stall: &str, work: impl FnOnce()) {
    let sleep = format!("CASE WHEN {stall} THEN pg_sleep(50) IS NULL ELSE true END");
    cluster.sql("postgres", &format!("CREATE POLICY stall ON backstory.items AS RESTRICTIVE USING ({sleep})"));
    work();
    std::thread::scope(|scope| {
        let sync = scope.spawn(|| member.error(&["team", "sync"]));
        wait_for(cluster, "PgSleep");
        cluster.control("stop");
        sync.join().unwrap();
    });
    cluster.control("start");
    cluster.sql("postgres", "DROP POLICY stall ON backstory.items");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_restart_in_mid_push_or_mid_pull_loses_and_repeats_nothing() {
    let (cluster, alice, bob) = Cluster::with_team();
    share(&alice, &[]);
    let sessions = Vec::from_iter((0..150).map(|number| task(&alice, number, "sales")));
    restart_in_mid_sync(&cluster, &alice, "revision > 120", || alice.index(&Vec::from_iter(&sessions)));
    assert!((1..=120).contains(&cluster.contents().lines().count()));
    alice.ok(&["team", "sync"]);
    assert_eq!(cluster.sql("bob", "SELECT count(*), max(edition) FROM backstory.items"), "150|1");

    restart_in_mid_sync(&cluster, &bob, "session_user = 'bob' AND member = 'carol'", || {
        cluster.sql("carol", &(add_origin() + &insert(1, &titled("Late"))));
    });
    assert_eq!((synced_tasks(&bob, "alice"), synced_tasks(&bob, "carol")), (150, 1));
    assert_eq!(bob.ok(&["export"]).matches(r#""action":"shared""#).count(), 151);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn offline_memory_answers_and_changes_wait() {
    let (cluster, alice, bob) = Cluster::with_team();
    let forgotten = task(&alice, 1, "quokka");
    share(&alice, std::slice::from_ref(&forgotten));
    assert_eq!(synced_tasks(&bob, "alice"), 1);
    cluster.control("stop");
    alice.ok(&["forget", "--yes", "--session", &forgotten.id]);
    share(&alice, &[task(&alice, 2, "wombat")]);
    assert!(alice.error(&["team", "sync"]).contains("check that the server runs"));
    assert!(alice.ok(&["status"]).contains("team sync fails"));
    assert!(alice.error(&["team", "leave", "--yes"]).contains("--offline"));
    assert_eq!(bob.column(&["search", "quokka"], "kind"), ["shared"]);

    alice.ok(&["service", "stop"]);
    cluster.control("start");
    alice.ok(&["team", "sync"]);
    assert_eq!(synced_tasks(&bob, "alice"), 1);
    assert!(!bob.ok(&["export"]).contains("quokka") && !alice.ok(&["status"]).contains("team sync fails"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_was_restored_from_a_backup_is_filled_again() {
    let (cluster, alice, bob) = Cluster::with_team();
    share(&alice, &[task(&alice, 1, "quokka"), task(&alice, 2, "wombat")]);
    assert_eq!(synced_tasks(&bob, "alice"), 2);
    cluster.sql("postgres", "DELETE FROM backstory.items; UPDATE backstory.origins SET revision = 0");
    share(&alice, &[task(&alice, 3, "numbat")]);
    assert_eq!((synced_tasks(&bob, "alice"), cluster.contents().lines().count()), (3, 3));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn bad_rows_are_skipped_and_reported() {
    let (cluster, _alice, bob) = Cluster::with_team();
    cluster.sql("carol", &add_origin());
    let oversized = insert(1, "repeat('x', 600000)");
    assert!(cluster.refusal("carol", &oversized).contains("items_body_check"));
    cluster.sql("postgres", "ALTER TABLE backstory.items DROP CONSTRAINT items_body_check");
    let bad = [oversized, insert(2, "'{not json'"), insert(3, "repeat('[', 100000)"), insert(4, &titled(""))];
    cluster.sql("carol", &(bad.concat() + &insert(5, &titled("Sound"))));

    assert_eq!(synced_tasks(&bob, "carol"), 1);
    let status = bob.ok(&["team", "status"]);
    assert!(
        status.contains("Skipped 4 bad rows") && status.contains("000000000001 of carol: it is larger"),
        "{status}"
    );
    assert!(bob.ok(&["status"]).contains("skipped 4 bad rows"));
    cluster.sql("carol", &format!("UPDATE backstory.items SET body = {}", titled("Mended")));
    assert_eq!((synced_tasks(&bob, "carol"), &bob.json(&["team", "status"])["skipped"]), (5, &json!(0)));
}
