//! What is masked after it has travelled.

use super::cluster::{Cluster, share, synced_tasks, task};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_secret_that_comes_to_light_later_is_taken_back_from_the_database_and_from_colleagues() {
    let (cluster, alice, bob) = Cluster::with_team();
    let (secret, session) = ("v8Kq2mZx7Lw4pB", task(&alice, 1, "v8Kq2mZx7Lw4pB"));
    share(&alice, std::slice::from_ref(&session));
    assert_eq!(synced_tasks(&bob, "alice"), 1);
    assert!(cluster.contents().contains(secret) && bob.ok(&["export"]).contains(secret));

    alice.index(&[&session.run("cat .env", &format!("DB_PASSWORD={secret}")).reply("Done. The report is there.")]);
    assert_eq!(synced_tasks(&bob, "alice"), 1);
    assert!(!cluster.contents().contains(secret) && !bob.ok(&["export"]).contains(secret));
}
