//! What the database and the commands refuse.

use std::os::unix::fs::PermissionsExt;

use super::cluster::{Cluster, PASSWORD, clone, share, synced_tasks, task};
use super::faults::{add_origin, insert, titled};
use crate::support::Sandbox;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_member_writes_and_withdraws_only_their_own_rows() {
    let (cluster, alice, bob) = Cluster::with_team();
    share(&alice, &[task(&alice, 1, "quokka")]);
    share(&bob, &[task(&bob, 2, "wombat")]);
    cluster.sql("bob", &(add_origin() + &insert(1, &titled("Own"))));
    let before = cluster.contents();
    let copy = "INSERT INTO backstory.items (member, origin, id, kind, repository, time_ms, digest, body)
                SELECT member, origin, '000000000009', kind, repository, time_ms, digest, body FROM backstory.items";
    for (login, sql) in [
        ("bob", format!("{copy} WHERE member = 'alice'")),
        ("bob", format!("SET ROLE backstory_member; {copy} WHERE member = 'alice'")),
        ("alice", format!("{copy} WHERE member = 'bob'")),
        ("bob", "INSERT INTO backstory.origins (member, id) VALUES ('alice', gen_random_uuid())".into()),
        ("bob", "UPDATE backstory.items SET member = 'alice'".into()),
        ("bob", "UPDATE backstory.origins SET revision = 0".into()),
        ("bob", "UPDATE backstory.team SET version = 9".into()),
        ("bob", "DELETE FROM backstory.items".into()),
        ("bob", "TRUNCATE backstory.items".into()),
    ] {
        let error = cluster.refusal(login, &sql);
        assert!(error.contains("row-level security") || error.contains("permission denied"), "{sql}: {error}");
    }
    for (login, other) in [("bob", "alice"), ("alice", "bob")] {
        for change in ["UPDATE backstory.items SET body = 'x'", "DELETE FROM backstory.origins"] {
            assert_eq!(cluster.sql(login, &format!("{change} WHERE member = '{other}' RETURNING id")), "");
        }
    }
    assert_eq!(cluster.contents(), before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_removed_member_reads_nothing() {
    let (cluster, alice, bob) = Cluster::with_team();
    cluster.sql("postgres", "REVOKE backstory_member FROM bob");
    share(&alice, &[task(&alice, 1, "quokka")]);
    assert!(bob.error(&["team", "sync"]).contains("not a member"));
    assert!(cluster.refusal("bob", "TABLE backstory.items").contains("permission denied"));
    assert!(!bob.ok(&["export"]).contains("quokka"));
    bob.ok(&["team", "leave", "--yes", "--offline"]);

    cluster.sql("postgres", "REVOKE backstory_member FROM alice");
    assert!(alice.error(&["team", "sync"]).contains("not a member"));
    assert_eq!(cluster.sql("alice", "SELECT count(*) FROM backstory.items"), "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn joining_and_sharing_are_refused_with_the_next_step() {
    let (cluster, alice) = (Cluster::start(), clone("git@example.com:acme/shop.git"));
    let refused = |arguments: &[&str], reason: &str| {
        let error = alice.error(&[&["team", "--yes"], arguments].concat());
        assert!(error.contains(reason) && !error.contains(PASSWORD), "{arguments:?}: {error}");
    };
    refused(&["join", &cluster.url("alice")], "team create");
    refused(&["create", &cluster.url("dave")], "CREATEROLE");
    for _ in 0..2 {
        alice.ok(&["team", "create", "--yes", &cluster.url("alice")]);
    }
    refused(&["join", &cluster.url("dave")], "GRANT backstory_member");
    refused(&["join", &cluster.url("alice").replace(PASSWORD, &PASSWORD.repeat(2))], "right password");
    refused(&["join", &cluster.url("alice").replace(&format!(":{PASSWORD}"), "")], "PGPASSWORD");
    refused(&["share", alice.repository("other").to_str().unwrap()], "no git remote");
    refused(&["unshare"], "is not shared");
    let by_agent = Sandbox::feed(alice.backstory(&["team", "share", "--yes"]).env("CLAUDECODE", "1"), "");
    assert!(by_agent.status == 2 && by_agent.stderr.contains("only the user"));

    share(&alice, &[]);
    cluster.sql("alice", "GRANT backstory_member TO bob");
    refused(&["join", &cluster.url("bob")], "team leave");
    cluster.sql("alice", "UPDATE backstory.team SET version = 99");
    refused(&["sync"], "upgrade");
    refused(&["create", &cluster.url("alice")], "upgrade");
    cluster.sql("alice", "UPDATE backstory.team SET version = 1, id = gen_random_uuid()");
    refused(&["sync"], "another team");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_password_is_in_one_file_that_only_its_owner_reads() {
    let (cluster, alice, _bob) = Cluster::with_team();
    let (carol, url) =
        (clone("https://example.com/acme/shop"), cluster.url("carol").replace(&format!(":{PASSWORD}"), ""));
    let joined = Sandbox::feed(carol.backstory(&["team", "join", "--yes", &url]).env("PGPASSWORD", PASSWORD), "");
    assert_eq!(joined.status, 0, "{}", joined.stderr);
    carol.ok(&["service", "stop"]);
    assert_eq!(synced_tasks(&carol, "alice"), 0);
    cluster.control("stop");
    for member in [alice, carol] {
        let said = [member.error(&["team", "sync"]), member.ok(&["team", "status", "--json"]), member.ok(&["export"])];
        assert!(!said.concat().contains(PASSWORD));
        let holds_it = |file: &walkdir::DirEntry| {
            file.file_type().is_file()
                && std::fs::read(file.path()).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(PASSWORD))
        };
        let files = walkdir::WalkDir::new(&member.root).into_iter().flatten().filter(holds_it);
        let modes = files.map(|file| (file.metadata().unwrap().permissions().mode() & 0o777, file.into_path()));
        assert_eq!(modes.collect::<Vec<_>>(), [(0o600, member.state.join("team.json"))]);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn beyond_loopback_tls_is_required_and_verified() {
    let (cluster, alice) = (Cluster::start(), clone("git@example.com:acme/shop.git"));
    // The name decides whether TLS is used, and the address keeps the connection on this machine.
    let url = |host: &str| cluster.url("alice").replace("127.0.0.1", host) + "?hostaddr=127.0.0.1";
    let (right, wrong) = (url("db.team.test"), url("other.team.test"));
    assert!(alice.error(&["team", "create", "--yes", &right]).contains("does not support TLS"));
    assert!(alice.error(&["team", "create", &format!("{right}&sslmode=disable")]).contains("unencrypted"));

    let [authority, other] = cluster.serve_tls();
    for server in [&[&*right][..], &[&right, "--ca-file", &other], &[&wrong, "--ca-file", &authority]] {
        let error = alice.error(&[&["team", "create", "--yes"], server].concat());
        assert!(error.contains("invalid peer certificate"), "{error}");
    }
    assert_eq!(alice.json(&["team", "create", "--yes", &right, "--ca-file", &authority])["tls"], true);
    alice.ok(&["team", "join", "--yes", &format!("{right}&sslmode=verify-full&sslrootcert={authority}")]);
    share(&alice, &[task(&alice, 1, "quokka")]);
    assert!(cluster.contents().contains("quokka"));
}
