use backstory_schemas::task::TaskStatus::{self, Abandoned, Complete, Partial, Question};

use super::derive;
use crate::story::script::story;

const FIRST_JOB: &str = "
    user Add retries to the payment client
    edit /p/payments/client.rs
    reply The payment client now retries three times.
";

#[test]
fn boundaries_come_from_the_evidence_together() {
    let other_job = "user The avatar upload crops portraits badly\nedit /p/images/crop.rs";
    for (next, tasks) in [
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
    ] {
        assert_eq!(derive(&story(&format!("{FIRST_JOB}{next}"))).len(), tasks, "{next}");
    }
}

#[test]
fn the_last_turn_gives_the_status() {
    let cases: [(&str, TaskStatus); 9] = [
        ("edit /p/a.rs\nreply Added it. Want me to commit?", Complete),
        ("reply Which database should this use, Postgres or SQLite?", Question),
        ("reply Which database should this use?\nuser Postgres\nedit /p/a.rs\nreply Added it.", Complete),
        ("edit /p/a.rs", Partial),
        ("edit /p/a.rs\nfail cargo test => error: it broke here\nreply I changed the parser.", Partial),
        ("edit /p/a.rs\nrun git commit -m done", Complete),
        ("read /p/a.rs\ninterrupt", Abandoned),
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
        reply Found the issue! `charge()` makes a new idempotency key on every retry.
        reply Locking the order row won't work because the gateway call outlives the transaction.
        edit /p/charge.rs
        reply I followed the same pattern as `refund_once` in refunds.rs:40 for the key.
        run cd /p && cargo test charge 2>&1 | tail
        run git commit -am fix => [main 1a2b3c4] fix
        reply Done. Here's what was added:\\n- A key derived from the order id\\nI went with the order id because it survives a restart.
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
