use backstory_schemas::task::TaskStatus::{self, Abandoned, Complete, Partial, Question};

use backstory_schemas::task::{Fate, Task};

use super::stored::task_id;
use super::write_up::derive_from;
use super::{StoredTask, derive};
use crate::story::script::{grow, story};
use crate::story::standing::REACH;

const FIRST_JOB: &str = "
    user Add retries to the payment client
    edit /p/payments/client.rs
    reply The payment client now retries three times.
";

#[test]
fn precision_and_recall_of_boundaries() {
    let other_job = "user The avatar upload crops portraits badly\nedit /p/images/crop.rs";
    let examples = [
        ("wait 90\nuser yes".to_owned(), 1),
        ("wait 90\nuser make the payment client retries configurable\nedit /p/payments/client.rs".into(), 1),
        ("user commit this and open a draft PR".into(), 1),
        ("user why did you pick exponential backoff over jitter?".into(), 1),
        ("user New task: payment client timeouts".into(), 2),
        ("clear\nuser payment client retries".into(), 2),
        (other_job.into(), 2),
        ("user Add a CSV export\nedit /p/export.rs".into(), 2),
        ("wait 90\nuser yes, the avatar upload crops portraits badly\nedit /p/images/crop.rs".into(), 1),
        ("run git commit -am retries\nreply Committed.\nwait 600\nuser payment client retries: three times?".into(), 1),
        ("user write unit tests covering each failure\nedit /p/tests/failures.rs".into(), 1),
        ("user 2. leave the gateway timeout alone\nedit /p/gateway.rs".into(), 1),
        ("user Look into SHOP-7, wrong invoice totals".into(), 2),
        ("user Another thing: the payment page loads slowly\nread /p/web/page.rs".into(), 2),
        (
            format!(
                "{other_job}\nreply Portraits keep their top.\nuser crop landscape avatars alike\nedit /p/images/crop.rs"
            ),
            2,
        ),
        (format!("{other_job}\nreply Portraits keep their top.\nuser Export invoices as CSV\nedit /p/export.rs"), 3),
        ("wait 15\nbranch avatars\nuser Explain how thumbnails get cached".into(), 2),
    ];
    let (mut found, mut wanted, mut right, mut misses) = (0, 0, 0, String::new());
    for (next, tasks) in examples {
        let derived = derive(&story(&format!("{FIRST_JOB}{next}"))).len();
        (found, wanted, right) = (found + derived - 1, wanted + tasks - 1, right + derived.min(tasks) - 1);
        misses.extend((derived != tasks).then(|| format!("\n{derived} tasks for {tasks}: {next:?}")));
    }
    insta::assert_snapshot!(format!("precision {right}/{found}, recall {right}/{wanted}{misses}"));
}

#[test]
fn the_last_turn_gives_the_status() {
    let cases: [(&str, TaskStatus); 14] = [
        ("edit /p/a.rs\nreply Added it. Want me to commit?", Complete),
        ("reply Which database should this use, Postgres or SQLite?", Question),
        ("reply Which database should this use?\nuser Postgres\nedit /p/a.rs\nreply Added it.", Complete),
        ("edit /p/a.rs", Partial),
        ("edit /p/a.rs\nfail cargo test => error: it broke here\nreply I changed the parser.", Partial),
        ("edit /p/a.rs\nrun git commit -m done", Complete),
        ("read /p/a.rs\ninterrupt", Abandoned),
        ("edit /p/a.rs\nreply Fixed.\nuser the problem still exists", Partial),
        ("edit /p/a.rs\nreply Fixed.\nuser the problem still exists\nreply It may be the cache.", Partial),
        ("edit /p/a.rs\nreply Fixed.\nuser the problem still exists\nedit /p/a.rs\nreply Fixed now.", Complete),
        ("edit /p/a.rs\nreply Added.\nuser no good\nrun git checkout a.rs\nreply Put back.", Abandoned),
        ("edit /p/a.rs\nfail git commit -am done => error: hook failed", Partial),
        ("edit /p/a.rs\nreply Added it.\nuser never mind, revert it\nreply Reverted.", Abandoned),
        ("edit /p/a.rs\nreply Added it.\nuser hm\ninterrupt", Complete),
    ];
    for (rest, status) in cases {
        let tasks = derive(&story(&format!("user Add a store for orders\n{rest}")));
        assert_eq!(tasks.iter().map(|stored| stored.task.status).collect::<Vec<_>>(), [status], "{rest}");
    }
}

#[test]
fn a_task_reads_like_notes() {
    let script = "
        user Can you fix the double charge in SHOP-12? Don't change the public API. A retry should charge once.
        read /p/refunds.rs
        reply The root cause is a missing lock on the order row, I am sure.
        edit /p/charge.rs
        run cd /p && cargo test charge 2>&1 | tail => test result: ok. 3 passed
        run git commit -am 'Charge a retried order once' -m 'The gateway takes each new key for a new payment.' => [main 1a2b3c4] Charge
        reply Done. The cause was that `charge()` made a new key on every retry.\\n- The key follows the same pattern as `refund_once` in refunds.rs:40.\\nI went with the order id because it survives a restart. Locking the row won't work because the call outlives it.
    ";
    let mut task = serde_json::to_value(&derive(&story(script))[0].task).unwrap();
    let noted = [
        "title",
        "intent",
        "trace",
        "decisions",
        "patterns",
        "outcome",
        "files",
        "checks",
        "tickets",
        "commits",
        "tags",
    ];
    task.as_object_mut().unwrap().retain(|field, _| noted.contains(&field.as_str()));
    insta::assert_snapshot!(serde_json::to_string_pretty(&task).unwrap());
}

#[test]
fn a_request_that_is_sent_again_gives_each_criterion_once() {
    let asked = "user Add a store for orders. It should survive a restart.";
    let tasks = derive(&story(&format!("{asked}\ninterrupt\n{asked}\nedit /p/a.rs\nreply Added it.")));
    assert_eq!(tasks[0].task.intent.success_criteria, ["It should survive a restart."]);
}

fn only(script: &str) -> Task {
    let mut tasks = derive(&story(script));
    assert_eq!(tasks.len(), 1, "{script}");
    tasks.remove(0).task
}

#[test]
fn a_choice_is_a_decision_only_if_it_stood() {
    let chosen = "user Fix the links\nedit /p/site.ts slash: true => slash: false\nreply I went with `slash: false` because the host adds its own.";
    let asked = "user Fix the links\nask Which parser?\\nFlag\\nCobra\nanswer Flag\nedit /p/cli.go\nreply Kept.";
    let plan = "# Fix links\\n## Decisions\\n- Redirect the old addresses on the server.";
    for (script, decisions) in [
        (chosen.to_owned(), 1),
        (format!("{chosen}\nuser no\nedit /p/site.ts slash: false => slash: true\nreply Changed back."), 0),
        (format!("{chosen}\nuser no\nrun git checkout site.ts"), 0),
        (format!("{chosen}\nuser the links are still broken"), 0),
        (format!("{chosen}\nuser why?\nreply I was wrong about the host."), 0),
        ("user Fix the links\nreply I went with option B because it is the cheaper one.".into(), 0),
        (asked.into(), 1),
        (asked.replace("\nedit", "\nsaid use cobra after all\nedit"), 0),
        (format!("user Fix the links\nplan {plan}\nedit /p/a.rs\nreply Done."), 1),
        (format!("user Fix the links\nplan-refused {plan}\nedit /p/a.rs\nreply Done."), 0),
    ] {
        assert_eq!(only(&script).decisions.len(), decisions, "{script}");
    }
}

#[test]
fn a_check_is_listed_only_with_a_result_that_is_known_and_current() {
    for (steps, expected) in [
        ("run make build && ./app | tail => Error: no config", "make build true"),
        ("fail make build; ./app => Error: no config", ""),
        ("run cargo test | head => test result: ok. 3 passed", ""),
        ("fail cargo test => error: it broke", "cargo test false"),
        ("fail cargo test => error: it broke\nedit /p/a.rs", ""),
        ("fail cargo test => error: it broke\nrun cargo test", "cargo test true"),
    ] {
        let checks = only(&format!("user Add a store\n{steps}")).checks;
        let listed: Vec<String> = checks.iter().map(|check| format!("{} {}", check.command, check.passed)).collect();
        assert_eq!(listed.join(", "), expected, "{steps}");
    }
}

#[test]
fn commits_are_those_that_stand() {
    for (steps, expected) in [
        ("run git commit -am x => [detached HEAD 1111111] x", &["1111111"][..]),
        (
            "run git commit -am x => [main 1111111] x\nrun git commit --amend --no-edit => [main 2222222] x",
            &["2222222"],
        ),
        (
            "run git commit -am x => [main 1111111] x\nuser New task: squash it\nrun git commit --amend -q --no-edit",
            &[],
        ),
        ("run git commit -am x => [main 1111111] x\nrun git reset --soft HEAD~", &[]),
        ("run cd /tmp/trial && git commit -am x => [main 1111111] x", &[]),
        ("run git commit -am x => [main 1111111] x\nrun git rebase main", &[]),
        (
            "run git commit -am x => [a 1111111] x\nrun git reset --soft 9f9f9f9 && git commit -m y => [a 2222222] y",
            &["2222222"],
        ),
        ("run cat log => [main 1111111] x", &[]),
    ] {
        assert_eq!(
            derive(&story(&format!("user Add a store\nedit /p/a.rs\n{steps}")))[0].task.commits,
            expected,
            "{steps}"
        );
    }
}

#[test]
fn a_title_says_what_the_job_was() {
    let work = "edit /p/cache.rs\nreply The price cache now expires after an hour, and a background sweep drops stale entries.";
    let commit = "run git commit -am 'Expire the price cache'";
    for (script, expected) in [
        (format!("user Ok, can you make the price cache expire\n{work}"), "make the price cache expire"),
        (format!("user make the price cache expire\ntitle Price cache expiry\n{work}"), "Price cache expiry"),
        (
            format!("user We moved hosts last week. Please make the price cache expire\n{work}"),
            "make the price cache expire",
        ),
        (
            format!("slash /builder\nreply What shall we build?\nuser make the price cache expire\n{work}"),
            "make the price cache expire",
        ),
        (format!("user go\nplan # Plan: Expire cached prices\\nSteps.\n{work}"), "Expire cached prices"),
        (format!("user 5 seems like a low hanging fruit\n{work}\n{commit}"), "Expire the price cache"),
        (
            format!("slash /simplify\n{work}"),
            "/simplify — The price cache now expires after an hour, and a background sweep drops stale entries",
        ),
        (
            "user <pasted_content id=\"1\">\\nSort the list\\n</pasted_content id=\"1\">\nreply Sorted.".into(),
            "Sort the list",
        ),
    ] {
        assert_eq!(only(&script).title, expected);
    }
}

#[test]
fn an_outcome_is_the_last_word_that_was_not_refuted() {
    let first = "user Fix the cart\nedit /p/a.rs\nreply Done. The cart is fixed.";
    for (rest, expected) in [
        ("", "The cart is fixed."),
        ("user commit\nrun git commit -am x\nreply Committed.", "The cart is fixed."),
        ("user it is still broken", ""),
        ("user it is still broken\nedit /p/a.rs\nreply The total is now rounded.", "The total is now rounded."),
        ("user publish it\nrun npm publish\nreply Published.", "Published."),
        ("user publish it\nrun npm publish", ""),
        ("user undo\nrun git checkout a.rs\nreply Put back.", "Put back."),
    ] {
        assert_eq!(only(&format!("{first}\n{rest}")).outcome, expected, "{rest}");
    }
}

#[test]
fn what_was_undone_or_withdrawn_is_not_stated() {
    let task = only("user Try a cache\nedit /p/a.rs\nrun git restore a.rs\nreply It did not pay.");
    assert_eq!((task.files.len(), task.undone.len(), task.held.unwrap().fate), (0, 1, Fate::Undone));
    let task =
        only("user Add a store\nedit /p/a.rs\nreply Added.\nwait 9\nuser and b\nedit /p/b.rs\nreply Both.\nwithdraw 5");
    assert_eq!((task.files, &*task.outcome), (vec!["/p/a.rs".to_owned()], "Added."));
}

#[test]
fn deriving_the_tail_gives_what_deriving_everything_does() {
    let mut random = fastrand::Rng::with_seed(7);
    let topics = ["payment retries", "avatar cropping", "invoice export", "search ranking"];
    let mut script = String::new();
    for _ in 0..30 {
        let (topic, file) = (topics[random.usize(..topics.len())], random.usize(..3));
        script += ["user yes", "user still broken", "user New task:", "wait 90\nuser improve"][random.usize(..4)];
        script += &format!(" {topic}\nedit /p/{file}.rs\n");
        script +=
            ["", "run git commit -am x => [main 1111111] x\n", "run git commit --amend\n", "run git reset --hard\n"]
                [random.usize(..4)];
        script += &format!("reply I went with a queue for the {topic} because order matters.\n");
    }
    let (mut stored, mut longest_tail) = (Vec::<StoredTask>::new(), 0);
    grow(&script, |story| {
        let place = |start: usize| stored.iter().position(|known| known.task.id == task_id(story.steps[start].id));
        let (first, settled) =
            story.starts_before_change(REACH).find_map(|start| Some((start, place(start)?))).unwrap_or_default();
        stored.truncate(settled);
        stored.extend(derive_from(story, first));
        longest_tail = longest_tail.max(stored.len() - settled);
        assert!(stored == derive(story), "after {} steps", story.steps.len());
    });
    assert!(stored.len() > 6 && longest_tail <= REACH + 2, "{} tasks, {longest_tail} at once", stored.len());
}
