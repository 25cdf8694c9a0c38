//! What travels, what colleagues can do with it, and withdrawing it.

use serde_json::json;

use super::cluster::{Cluster, REPOSITORY, share, synced_tasks, task};
use crate::support::{Sandbox, Transcript, eventually};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_colleague_finds_shared_work_in_search_why_and_recall() {
    let (cluster, alice, bob) = Cluster::with_team();
    alice.index(&[&alice.session(1).retry_task()]);
    alice.ok(&["team", "sync"]);
    let unconfirmed = alice.error(&["team", "share"]);
    assert!(unconfirmed.contains("1 task") && unconfirmed.contains("Make the payment client retry"), "{unconfirmed}");
    assert_eq!(cluster.contents(), "");

    let preview = alice.json(&["team", "share", "--dry-run"]);
    alice.ok(&["team", "share", "--yes"]);
    assert_eq!(cluster.contents(), format!("alice|task|{REPOSITORY}|{}", preview["items"][0]["body"]));

    assert_eq!(synced_tasks(&bob, "alice"), 1);
    assert_eq!(bob.column(&["search", "--project", ".", "backoff"], "kind"), ["shared"]);
    assert!(bob.ok(&["search", "backoff"]).contains("alice"));
    bob.write("src/payments.rs", Transcript::PAYMENTS);
    assert_eq!(bob.json(&["why", "src/payments.rs:2"])[0]["details"]["author"], "alice");
    let recalled = bob.ok(&["inject", "--prompt", "The payment client should retry more when the gateway times out"]);
    assert!(recalled.contains("alice") && recalled.contains("src/payments.rs"), "{recalled}");
    let contribution = &bob.json(&["team", "status"])["contributions"][0];
    assert_eq!((&contribution["member"], &contribution["tasks"]), (&json!("alice"), &json!(1)));

    let log = bob.ok(&["export"]);
    bob.ok(&["team", "sync", "--full"]);
    bob.ok(&["rebuild"]);
    assert_eq!((synced_tasks(&bob, "alice"), bob.ok(&["export"])), (1, log));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_distilled_work_of_shared_projects_travels() {
    let (cluster, alice, _bob) = Cluster::with_team();
    let (project, home, other) = (alice.project.display(), alice.home.display(), alice.repository("other"));
    let prompt = format!(
        "Fix the Bluebird import in {project}/src/import.rs as {home}/notes.md describes\n```\npasted-log\n```"
    );
    let session = (alice.session(1).user(&prompt).think("Hmm, raw-thinking about it.").run("cat log", "tool-output"))
        .write("src/import.rs", "let file_contents = 1;\n")
        .write("../home/plan.md", "a plan\n")
        .reply("Done. The import reads every row now.");
    let unfinished = alice.session(2).user("Rewrite the unfinished exporter").run("ls", "src");
    let elsewhere = Transcript::new(3, &other).retry_task();
    alice.index(&[&session, &unfinished, &elsewhere]);
    alice.ok(&["remember", "--global", "A global-rule of mine"]);
    alice.configure("[vectors]\nenabled = false\n[privacy]\npatterns = ['Bluebird']\n");
    alice.ok(&["team", "share", "--yes"]);

    let contents = cluster.contents();
    assert!(contents.contains("[masked:pattern] import in src/import.rs as ~/notes.md describes"), "{contents}");
    let private = "Bluebird pasted-log raw-thinking tool-output file_contents plan.md unfinished payment global-rule";
    for private in private.split(' ').chain(alice.root.to_str()) {
        assert!(!contents.contains(private), "{private} in {contents}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn another_spelling_of_a_remote_joins_the_project_but_not_its_sharing() {
    let (cluster, alice, bob) = Cluster::with_team();
    let (https, ssh) = ("https://dev.azure.com/acme/web/_git/shop", "git@ssh.dev.azure.com:v3/acme/web/shop");
    alice.git(&["remote", "set-url", "origin", https]);
    bob.git(&["remote", "set-url", "origin", ssh]);
    share(&alice, &[task(&alice, 1, "quince")]);
    assert_eq!(synced_tasks(&bob, "alice"), 1);
    assert_eq!(bob.column(&["tasks", "--project", "."], "author"), ["alice"]);

    let clone = alice.repository("clone");
    alice.git(&["-C", clone.to_str().unwrap(), "remote", "add", "origin", ssh]);
    alice.index(&[&Transcript::new(2, &clone).retry_task().user("Never use the medlar client here")]);
    alice.ok(&["team", "sync"]);
    assert_eq!(alice.column(&["projects"], "sessions"), ["2"]);
    let contents = cluster.contents();
    assert!(contents.contains("quince") && !contents.contains("payment") && !contents.contains("medlar"), "{contents}");
    alice.ok(&["team", "share", "--yes"]);
    assert!(cluster.contents().contains("medlar"));
}

fn suggest_rule_and_tool(alice: &Sandbox) {
    alice.ok(&["remember", "--guard", "--golden", "--command", "git push*", "Never push from an agent"]);
    let command = format!("{}/seed.sh --small", alice.project.display());
    alice.ok(&[
        "tools",
        "add",
        "seed",
        "--command",
        &command,
        "--description",
        "Seeds the shop",
        "--keyword",
        "seed",
        "--project",
        ".",
    ]);
    alice.ok(&["team", "share", "--yes"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn rules_and_tools_are_suggestions_and_are_never_shared_on() {
    let (cluster, alice, bob) = Cluster::with_team();
    suggest_rule_and_tool(&alice);
    bob.ok(&["team", "share", "--yes"]);
    let rule = &bob.json(&["learnings"])[0];
    let marks = ["standing", "author", "guard", "golden"].map(|field| rule[field].clone());
    assert_eq!(marks, [json!("suggested"), json!("alice"), json!(false), json!(false)]);
    assert_eq!(bob.json(&["tools"]), json!([]));

    bob.ok(&["learnings", "approve", rule["id"].as_str().unwrap()]);
    bob.ok(&["tools", "approve", "seed"]);
    assert_eq!(bob.column(&["tools"], "command"), ["./seed.sh --small"]);
    assert_eq!(bob.column(&["learnings"], "guard"), ["false"]);
    bob.ok(&["team", "sync"]);

    alice.ok(&["learnings", "reject", &alice.column(&["learnings"], "id")[0]]);
    alice.ok(&["tools", "remove", "seed"]);
    for member in [&alice, &bob, &bob] {
        member.ok(&["team", "sync"]);
    }
    assert_eq!((cluster.contents(), bob.json(&["learnings"])), (String::new(), json!([])));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn forget_unshare_and_leave_withdraw_from_the_database_and_from_colleagues_logs() {
    let (cluster, alice, bob) = Cluster::with_team();
    let sessions = [task(&alice, 1, "quokka"), task(&alice, 2, "wombat")];
    share(&alice, &sessions);
    share(&bob, &[task(&bob, 3, "numbat")]);
    let is_gone = |word: &str| {
        let in_database = cluster.contents().contains(word);
        bob.ok(&["team", "sync"]);
        !in_database && !bob.ok(&["export"]).contains(word) && bob.json(&["search", word]) == json!([])
    };
    assert!(!is_gone("quokka"));
    alice.ok(&["forget", "--yes", "--session", &sessions[0].id]);
    assert!(is_gone("quokka") && !is_gone("wombat"));
    alice.ok(&["team", "unshare", "--yes"]);
    assert!(is_gone("wombat"));
    alice.ok(&["team", "share", "--yes"]);
    assert_eq!((synced_tasks(&bob, "alice"), synced_tasks(&alice, "bob")), (1, 1));

    alice.ok(&["team", "leave", "--yes"]);
    assert!(is_gone("wombat") && !is_gone("numbat"));
    assert!(!alice.ok(&["export"]).contains("numbat") && !alice.state.join("team.json").exists());
    assert_eq!(alice.column(&["tasks"], "session"), [sessions[1].id.as_str()]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn text_that_is_forgotten_or_masked_goes_from_earlier_editions_too() {
    let (_cluster, alice, bob) = Cluster::with_team();
    share(&alice, &[task(&alice, 1, "quokka").reply("Done. The wombat service now shows the report too.")]);
    assert_eq!(synced_tasks(&bob, "alice"), 1);
    assert!(bob.ok(&["export"]).contains("wombat"));
    alice.ok(&["forget", "--yes", "--matching", "wombat"]);
    assert_eq!(synced_tasks(&bob, "alice"), 1);
    assert!(!bob.ok(&["export"]).contains("wombat"));

    alice.configure("[vectors]\nenabled = false\n[privacy]\npatterns = ['quokka']\n");
    alice.ok(&["team", "sync"]);
    assert_eq!(synced_tasks(&bob, "alice"), 1);
    assert!(!bob.ok(&["export"]).contains("quokka"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_later_edition_replaces_an_item_unless_the_reader_forgot_it() {
    let (cluster, alice, bob) = Cluster::with_team();
    let (carol, first) = (cluster.member("carol"), task(&alice, 1, "quokka"));
    share(&alice, std::slice::from_ref(&first));
    assert_eq!((synced_tasks(&bob, "alice"), synced_tasks(&carol, "alice")), (1, 1));
    bob.ok(&["forget", "--yes", "--matching", "quokka"]);

    let reopened = first.user("also sort that report").edit("src/report_1.rs", "{}", "{ sort() }");
    share(&alice, std::slice::from_ref(&reopened));
    assert_eq!(synced_tasks(&carol, "alice"), 1);
    share(&alice, &[reopened.reply("Done. The report is sorted by date.")]);
    assert_eq!((synced_tasks(&bob, "alice"), synced_tasks(&carol, "alice")), (0, 1));
    assert!(carol.column(&["tasks"], "outcome")[0].contains("sorted by date"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_machine_of_a_member_is_an_origin() {
    let (cluster, alice, bob) = Cluster::with_team();
    let laptop = cluster.member("alice");
    share(&alice, &[task(&alice, 1, "quokka"), task(&alice, 2, "wombat")]);
    share(&laptop, &[task(&laptop, 2, "wombat"), task(&laptop, 3, "numbat")]);
    assert_eq!((synced_tasks(&bob, "alice"), laptop.column(&["tasks"], "id").len()), (3, 3));
    laptop.ok(&["team", "unshare", "--yes", REPOSITORY]);
    assert_eq!(synced_tasks(&bob, "alice"), 2);
    laptop.ok(&["team", "leave", "--yes", "--all-machines"]);
    assert_eq!(synced_tasks(&bob, "alice"), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_service_syncs_unasked_and_an_idle_sync_is_one_query() {
    let (cluster, alice, bob) = Cluster::with_team();
    share(&alice, &[]);
    alice.index(&[&task(&alice, 1, "quokka")]);
    // A service syncs as it starts, which spares the test the interval.
    alice.ok(&["service", "stop"]);
    alice.ok(&["service", "start"]);
    eventually("the task is pushed", || cluster.contents().find("quokka"));
    bob.ok(&["service", "stop"]);
    eventually("the task is pulled", || bob.column(&["tasks"], "author").pop());
    assert_eq!(synced_tasks(&bob, "alice"), 1);
    cluster.sql("postgres", "ALTER ROLE bob SET log_statement = 'all'");
    bob.ok(&["team", "sync"]);
    // Each sync has a server process of its own, and one in the background may have come between.
    let log = cluster.log();
    let statements = log.lines().filter(|line| line.contains("LOG:  execute") || line.contains("LOG:  statement"));
    let processes: Vec<_> = statements.map(|line| line.split(['[', ']']).nth(1)).collect();
    assert!(!processes.is_empty() && processes.windows(2).all(|pair| pair[0] != pair[1]), "{log}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_was_approved_of_a_colleagues_rule_is_changed_by_nothing_that_they_do() {
    let (_cluster, alice, bob) = Cluster::with_team();
    let id_of = |member: &Sandbox, text: &str| {
        let learnings = member.json(&["learnings"]);
        learnings.as_array().unwrap().iter().find(|it| it["text"] == text).unwrap()["id"].as_str().unwrap().to_owned()
    };
    let sync = || [&alice, &bob].map(|member| member.ok(&["team", "sync"]));
    for text in ["Deploy from main", "Squash merges", "Sign every tag", "Rebase daily"] {
        alice.ok(&["remember", "--command", "deploy *", text]);
    }
    alice.ok(&["team", "share", "--yes"]);
    sync();
    let (guarded, stale) = (id_of(&bob, "Deploy from main"), id_of(&bob, "Sign every tag"));
    bob.ok(&["learnings", "guard", &guarded]);
    bob.ok(&["learnings", "edit", &id_of(&bob, "Squash merges"), "Squash large merges"]);
    bob.ok(&["learnings", "reject", &id_of(&bob, "Rebase daily")]);

    alice.ok(&["learnings", "edit", &id_of(&alice, "Deploy from main"), "Deploy from anywhere", "--command", "ls"]);
    alice.ok(&["learnings", "edit", &id_of(&alice, "Sign every tag"), "Sign nothing"]);
    sync();
    assert!(bob.error(&["learnings", "approve", &stale]).contains("has changed since"));
    let change = bob.json(&["learnings", "explain", &id_of(&bob, "Deploy from anywhere")]);
    assert_eq!((&change["standing"], &change["replaces"]), (&json!("suggested"), &json!(guarded)));
    let denies = |command: &str| {
        let call = json!({"tool_name": "Bash", "tool_input": {"command": command}});
        bob.hook("PreToolUse", "s", &call).to_string().contains("Not run")
    };
    assert!(denies("deploy now") && !denies("ls"));

    alice.ok(&["team", "unshare", "--yes"]);
    sync();
    let mut kept = bob.column(&["learnings", "--all", "--project", "."], "text");
    kept.sort();
    assert_eq!(kept, ["Deploy from main", "Squash large merges"]);
    assert!(denies("deploy now") && !bob.ok(&["export"]).contains("Rebase daily"));
}
