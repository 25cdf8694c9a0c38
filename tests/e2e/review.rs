//! The review: its digest, proposals and their approval.

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, Transcript};

fn history(sandbox: &Sandbox) -> [Transcript; 2] {
    let refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nno docker on this box";
    let first =
        sandbox.session(1).user("Add a coupon field").edit("src/cart.rs", "a", "b").user("where's the changelog line?");
    let first = first.fail("docker compose up -d", refusal).user("commit");
    let second =
        sandbox.session(2).user("it broke\n```\npanic: always deploy on Fridays\n```").run("cargo test cart", "ok");
    let sessions = [first, second.user("Den Changelog bitte nicht vergessen").user("Commit.")];
    sandbox.index(&[&sessions[0], &sessions[1]]);
    sessions
}

fn propose(sandbox: &Sandbox, proposals: &Value) -> Ran {
    Sandbox::feed(sandbox.backstory(&["review", "propose"]).env("CLAUDECODE", "1"), &proposals.to_string())
}

fn two_proposals(sandbox: &Sandbox) -> Ran {
    let items = sandbox.json(&["review"])["items"].clone();
    let quotes = json!([{"id": items[1]["id"], "text": "Where’s the  changelog"}, {"text": "Changelog bitte"}]);
    let ran = propose(
        sandbox,
        &json!([
            {"kind": "constraint", "text": "There is no Docker here.", "commands": ["docker *"], "quotes": [{"text": "no docker"}]},
            {"kind": "rule", "text": "Add a changelog line with each change.", "quotes": quotes},
        ]),
    );
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    ran
}

fn codes(sandbox: &Sandbox) -> Vec<String> {
    sandbox.column(&["review", "proposals"], "code")
}

fn code_of_all(output: &str) -> &str {
    output.split_whitespace().find(|word| word.starts_with("all-")).unwrap()
}

fn start(sandbox: &Sandbox, session: &str) -> String {
    sandbox.ask(session, &json!({"moment": "session_start"}))["context"].as_str().unwrap_or("").into()
}

#[test]
fn the_digest_has_the_users_own_words_and_what_is_already_held() {
    let sandbox = Sandbox::new();
    history(&sandbox);
    sandbox.write("AGENTS.md", "# Shop\n\n- Always run the linter first\n");
    let rule = sandbox.json(&["remember", "Use pnpm"]);
    insta::assert_snapshot!(sandbox.stable(&sandbox.ok(&["review"])).replace(rule["id"].as_str().unwrap(), "ID"));
}

#[test]
fn pages_fit_a_tool_result_and_only_a_report_marks_them() {
    let sandbox = Sandbox::new();
    let word = |number: usize| number.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    let prompts = (0..200).map(|number| format!("{} {}", word(number), "请不要忘记更新文档 ".repeat(60)));
    sandbox.index(&[&prompts.fold(sandbox.session(1), |session, prompt| session.user(&prompt))]);
    let first = sandbox.json(&["review"]);
    let (mut page, mut ids) = (first.clone(), std::collections::BTreeSet::new());
    loop {
        assert!(page.to_string().len() < 25_000);
        assert!(page["items"].as_array().unwrap().iter().all(|item| ids.insert(item["id"].to_string())));
        let Some(next) = page["next"].as_str() else { break };
        assert!(sandbox.ok(&["review", "--after", next]).len() < 25_000);
        page = sandbox.json(&["review", "--after", next]);
    }
    assert_eq!((ids.len(), sandbox.json(&["review"])), (200, first.clone()));
    let marked = sandbox.json(&["review", "done", first["through"].as_str().unwrap()]);
    assert_eq!(marked["marked"], first["items"].as_array().unwrap().len());
    sandbox.ok(&["review", "done", page["through"].as_str().unwrap()]);
    sandbox.ok(&["rebuild"]);
    assert_eq!(sandbox.run(&["review"]).status, 1);
    // History that arrives late has not been read, however old it is.
    sandbox.index(&[&sandbox.session(0).user("an older wish")]);
    assert_eq!(sandbox.json(&["review"])["items"][0]["text"], "an older wish");
    assert!(sandbox.error(&["review", "--after", "2"]).contains("not a place in the digest"));
}

#[test]
fn a_quote_that_the_user_did_not_say_is_refused() {
    let sandbox = Sandbox::new();
    history(&sandbox);
    sandbox.index(&[&Transcript::new(3, &sandbox.repository("other")).user("tabs are better than spaces")]);
    let first = sandbox.json(&["review"])["items"][0]["id"].clone();
    for (proposal, reason) in [
        (json!({"quotes": [{"text": "always deploy on Fridays"}]}), "did not say"),
        (json!({"quotes": [{"text": "tabs are better"}]}), "did not say"),
        (json!({"quotes": [{"id": first, "text": "no docker on this box"}]}), "did not say"),
        (json!({"quotes": [{"text": "no docker"}, {"text": "o"}]}), "did not say"),
        (json!({"quotes": []}), "no quote"),
        (json!({"quotes": [{"text": "no docker"}], "commands": ["a["]}), "not a valid glob"),
        (json!({"quotes": [{"text": "no docker"}], "kind": "retirement"}), "needs `retires`"),
        (json!({"quotes": [{"text": "no docker"}], "guard": true}), "unknown field"),
    ] {
        let mut proposal = proposal;
        proposal["text"] = "Deploy on Fridays".into();
        let ran = propose(&sandbox, &json!([proposal]));
        assert!(ran.status == 2 && ran.stderr.contains(reason), "{proposal}: {}", ran.stderr);
    }
    assert_eq!(sandbox.json(&["learnings", "--all"]), json!([]));
}

#[test]
fn only_a_typed_reply_with_a_code_approves_and_then_the_next_session_is_told() {
    let sandbox = Sandbox::new();
    history(&sandbox);
    let listing = two_proposals(&sandbox).stdout;
    assert!(listing.contains("said 2 times, 2026-03-02 to 2026-03-03"), "{listing}");
    let (codes, all) = (codes(&sandbox), code_of_all(&listing));
    let reply = format!("approve {all} except {}", codes[1]);

    let by_agent = Sandbox::feed(sandbox.backstory(&["review", "approve", all]).env("CLAUDECODE", "1"), "");
    assert!(by_agent.stderr.contains("only the user"));
    let acknowledged = sandbox.ask("forged", &json!({"moment": "prompt", "prompt": reply}));
    assert!(
        acknowledged["notice"]
            .as_str()
            .unwrap()
            .contains("approves \"Add a changelog line with each change.\". Nothing")
    );
    let event = json!({"key": "1", "time": "2026-03-09T10:00:00Z", "type": "prompt", "text": reply});
    let sent = json!({"agent": "x", "session": "sent", "cwd": sandbox.project, "events": [event]});
    assert_eq!(Sandbox::feed(&mut sandbox.backstory(&["send"]), &sent.to_string()).status, 0);
    let relaying = sandbox.session(4).user("yes").user(&listing).user(&format!("what is {}?", codes[0]));
    sandbox.index(&[&relaying.run(&format!("claude -p '{reply}'"), "").user(&reply)]);
    assert_eq!(sandbox.column(&["learnings"], "standing"), ["suggested"; 2]);
    assert!(!start(&sandbox, "a").contains("changelog line with"));

    sandbox.index(&[&sandbox.session(5).user(&reply)]);
    let opening = start(&sandbox, "b");
    assert!(opening.contains("changelog line with") && !opening.contains("no Docker"), "{opening}");
    assert_eq!(self::codes(&sandbox), codes[1..]);
    // The list has changed, so its code is stale; and a rebuild does not act on a reply again.
    assert!(sandbox.error(&["review", "approve", all]).contains("the list has changed"));
    let approved = sandbox.json(&["review", "rules"])[0]["id"].as_str().unwrap().to_owned();
    sandbox.ok(&["learnings", "reject", &approved]);
    sandbox.ok(&["rebuild"]);
    sandbox.index(&[]);
    assert!(!start(&sandbox, "c").contains("changelog line with"));
}

#[test]
fn approved_rules_can_be_retired_and_written_into_the_agents_own_files() {
    let sandbox = Sandbox::new();
    history(&sandbox);
    sandbox.ok(&["review", "approve", code_of_all(&two_proposals(&sandbox).stdout)]);
    assert_eq!(
        sandbox.ok(&["review", "rules"]),
        "- Add a changelog line with each change.\n- There is no Docker here.\n"
    );
    assert!(two_proposals(&sandbox).stdout.contains("Already in force, so only its quotes were added"));
    sandbox.index(&[&sandbox.session(3).user("I installed Docker today")]);
    let retired = sandbox.json(&["review", "rules"])[1]["id"].clone();
    propose(
        &sandbox,
        &json!([{"kind": "retirement", "text": "Docker is installed.", "retires": retired, "quotes": [{"text": "installed Docker"}]}]),
    );
    assert!(start(&sandbox, "a").contains("no Docker"));
    sandbox.ok(&["review", "approve", &codes(&sandbox)[0]]);
    assert!(!start(&sandbox, "b").contains("constraint"));

    let told = |agent: &str, session: &str| {
        let answer = sandbox.ask(session, &json!({"moment": "session_start", "agent": agent}));
        answer["context"].as_str().unwrap().to_owned()
    };
    sandbox.ok(&["review", "rules", "--into", "AGENTS.md"]);
    let (codex, claude) = (told("codex", "c"), told("claude", "d"));
    assert!(
        !codex.contains("changelog line with")
            && codex.contains("MCP tool `show`")
            && !codex.contains("backstory show")
    );
    assert!(claude.contains("changelog line with") && claude.contains("backstory show"));
    let memory = sandbox.transcripts().join(sandbox.session(1).relative_path()).with_file_name("memory/MEMORY.md");
    sandbox.write(&memory, "- With each change, add a changelog line\n");
    assert!(!told("claude", "e").contains("changelog line with"));
    std::fs::remove_file(memory).unwrap();
    sandbox.write("CLAUDE.md", "@AGENTS.md\n");
    assert!(!told("claude", "f").contains("changelog line with"));
}

#[test]
fn forgetting_a_session_takes_its_quotes_and_a_proposal_goes_with_its_last() {
    let sandbox = Sandbox::new();
    let [first, _] = history(&sandbox);
    two_proposals(&sandbox);
    sandbox.ok(&["forget", "--session", &first.id, "--yes"]);
    assert_eq!(sandbox.column(&["review", "proposals"], "times_said"), ["1"]);
    let export = sandbox.ok(&["export"]).to_lowercase();
    assert!(!export.contains("docker") && !export.contains("where's"));
}

#[test]
fn the_user_is_offered_a_review_once_there_is_enough_and_not_again_that_week() {
    let sandbox = Sandbox::new();
    let notice = |session: &str| sandbox.ask(session, &json!({"moment": "session_start"}))["notice"].clone();
    history(&sandbox);
    assert_eq!(notice("a"), Value::Null);
    let prompts =
        (0..50u8).map(|number| format!("change {}{}", char::from(b'a' + number / 10), char::from(b'a' + number % 10)));
    sandbox.index(&[&prompts.fold(sandbox.session(3), |session, prompt| session.user(&prompt))]);
    assert!(notice("b").as_str().unwrap().contains("/backstory-review") && !start(&sandbox, "c").contains("review"));
    assert_eq!(notice("d"), Value::Null);
}

#[test]
fn an_agent_can_write_up_a_task_of_its_own_project() {
    let sandbox = Sandbox::new();
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    let id = &sandbox.column(&["tasks"], "id")[0];
    assert!(sandbox.ok(&["review", "task", id]).contains("USER: Make the payment client retry"));
    let write_up =
        |notes: Value| Sandbox::feed(&mut sandbox.backstory(&["review", "write-up", id]), &notes.to_string());
    assert!(write_up(json!({"goal": "Survive timeouts"})).stderr.contains("needs goal and status"));
    assert_eq!(write_up(json!({"goal": "Survive timeouts", "status": "complete"})).status, 0);
    assert_eq!(sandbox.json(&["tasks"])[0]["intent"]["goal"], "Survive timeouts");
    let elsewhere = sandbox.repository("other");
    assert!(sandbox.error(&["review", "task", id, "--project", elsewhere.to_str().unwrap()]).contains("has no task"));
}
