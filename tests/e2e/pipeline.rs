//! From transcripts to search, tasks and usage.

use serde_json::json;

use crate::support::{Sandbox, Transcript, eventually};

#[test]
fn a_newcomer_sees_their_history() {
    let sandbox = Sandbox::new();
    sandbox.write("src/payments.rs", Transcript::PAYMENTS);
    sandbox.git(&["config", "user.name", "dev"]);
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    let (task, hit) = (&sandbox.column(&["tasks"], "id")[0], &sandbox.column(&["search", "stampede"], "id")[0]);
    let commands: [&[&str]; 7] = [
        &["search", "stampede"],
        &["show", hit],
        &["tasks"],
        &["show", task],
        &["show", task, "--handoff"],
        &["usage"],
        &["usage", "tool"],
    ];
    let session: String = commands
        .iter()
        .map(|command| format!("$ backstory {}\n{}\n", command.join(" "), sandbox.ok(command)))
        .collect();
    insta::assert_snapshot!(sandbox.stable(&session));
}

#[test]
fn any_text_is_a_query() {
    let sandbox = Sandbox::new();
    let long_output = format!("{}quokka at the very end", "filler line\n".repeat(20_000));
    let session =
        sandbox.session(1).user("why does parseHttpRequest fail?").reply("连接池泄漏了").think("the cache is warm");
    sandbox.index(&[&session.reply("a warm cache, at 3f786850e387550f").run("cat log", &long_output)]);
    for (query, kinds) in [
        ("parse_http_request", &["prompt"][..]),
        ("http", &["prompt"]),
        ("foo::parseHttpRequest(x) AND \"", &["prompt"]),
        ("连接池", &["reply"]),
        ("\"warm cache\"", &["reply"]),
        ("3f78685", &["reply"]),
        ("quokka", &["tool_result"]),
        ("parseXmlRequest", &[]),
        ("*:* ~~", &[]),
    ] {
        assert_eq!(sandbox.column(&["search", "--", query], "kind"), kinds, "{query}");
    }
    assert!(sandbox.column(&["search", "quokka"], "text")[0].ends_with("quokka at the very end"));
    assert_eq!(sandbox.column(&["search", "warm", "--kind", "thinking"], "text"), ["the cache is warm"]);
    assert_eq!(sandbox.run(&["search", "warm", "--since", "2026-04-01"]).status, 1);
    assert!(sandbox.error(&["search", "warm", "--mode", "semantic"]).contains("--mode text"));
}

#[test]
fn a_new_line_is_found_without_being_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["index"]);
    sandbox.save(&sandbox.session(1).user("tell me about the axolotl"));
    eventually("the line is indexed", || (sandbox.run(&["search", "axolotl"]).status == 0).then_some(()));
}

#[test]
fn a_rebuild_needs_only_the_log() {
    let sandbox = Sandbox::new();
    sandbox.index(&[
        &sandbox.session(1).retry_task(),
        &sandbox.session(2).user("No, never use npm here").reply("Understood."),
    ]);
    std::fs::remove_dir_all(sandbox.transcripts()).unwrap();
    let everything = || {
        [&["tasks"][..], &["usage", "session"], &["search", "gateway"], &["learnings"], &["projects"]]
            .map(|command| sandbox.json(command))
    };
    let before = everything();
    assert!(before.iter().all(|answer| *answer != json!([])));
    for projection in [&[][..], &["text"], &["tasks"], &["sessions"]] {
        sandbox.ok(&[&["rebuild"], projection].concat());
        assert_eq!(everything(), before, "{projection:?}");
    }
    assert!(sandbox.error(&["rebuild", "taks"]).contains("tasks"));
}

#[test]
fn worktrees_and_clones_are_one_project_even_once_deleted() {
    let sandbox = Sandbox::new();
    let namesake = sandbox.repository("elsewhere/shop");
    sandbox.git(&["worktree", "add", "-q", "../shop-fix"]);
    sandbox.git(&["clone", "-q", ".", "../copy"]);
    let places = [
        sandbox.root.join("shop-fix"),
        sandbox.root.join("copy"),
        sandbox.project.join(".worktrees/long-gone"),
        namesake.clone(),
    ];
    let sessions: Vec<Transcript> =
        (1..).zip(&places).map(|(number, place)| Transcript::new(number, place).retry_task()).collect();
    sandbox.index(&sessions.iter().collect::<Vec<_>>());
    sandbox.git(&["worktree", "remove", "../shop-fix"]);
    sandbox.ok(&["rebuild"]);
    let [shop, other] = [&sandbox.project, &namesake].map(|path| path.to_str().unwrap());
    assert_eq!(sandbox.column(&["tasks"], "project"), [other, shop, shop, shop]);
    assert_eq!(sandbox.column(&["tasks"], "files"), [r#"["src/payments.rs"]"#; 4]);
    sandbox.ok(&["projects", "merge", other, shop]);
    assert_eq!(sandbox.column(&["projects"], "sessions"), ["4"]);
}

#[test]
fn a_response_counts_once_on_the_users_own_day_and_an_unknown_price_is_not_zero() {
    let sandbox = Sandbox::new();
    let response = |model: &str, output: u32| json!({"type": "assistant", "message": {"id": model, "model": model, "usage": {"output_tokens": output}}});
    let session = sandbox
        .session(1)
        .user("hello")
        .row(&response("claude-haiku-4-5", 3))
        .row(&response("claude-haiku-4-5", 1_000_000));
    sandbox.index(&[&session.row(&response("homemade", 500_000))]);
    let costs = || {
        sandbox.json(&["usage", "model"])["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["cost"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (costs(), &sandbox.json(&["usage"])["totals"]["output"]),
        (vec![json!(5.0), json!(null)], &json!(1_500_000))
    );
    sandbox.configure("[prices.homemade]\ninput = 1\noutput = 2");
    assert_eq!(costs(), [5.0, 1.0]);
    let in_hawaii = Sandbox::feed(sandbox.backstory(&["usage"]).env("TZ", "HST10"), "").stdout;
    assert!(in_hawaii.contains("2026-03-01") && sandbox.ok(&["usage"]).contains("2026-03-02"), "{in_hawaii}");
}

#[test]
fn a_subagents_work_belongs_to_the_task_that_sent_it_and_a_plan_links_sessions() {
    let sandbox = Sandbox::new();
    let plan = "# Split the ledger\n\nMove posting into its own module.";
    let parent = sandbox.session(1).user("Plan how to split the ledger").tool(
        "ExitPlanMode",
        &json!({"plan": plan}),
        "approved",
        false,
    );
    let mut subagent = sandbox.session(9);
    subagent.time = parent.time;
    let mut subagent = subagent.user("Edit the ledger").edit("src/ledger.rs", "a", "b");
    subagent.rows.iter_mut().for_each(|row| {
        (row["sessionId"], row["isSidechain"], row["agentId"]) = (json!(parent.id), json!(true), json!("a1"))
    });
    sandbox.write(
        sandbox.transcripts().join(parent.relative_path().replace(".jsonl", "/subagents/agent-a1.jsonl")),
        subagent.text(),
    );
    sandbox.index(&[]);
    sandbox.index(&[
        &parent,
        &sandbox.session(2).user(&format!("Implement the following plan:\n\n{plan}")).reply("It is split."),
    ]);
    let tasks = sandbox.json(&["tasks"]);
    assert_eq!((&tasks[1]["files"], &tasks[1]["stale"][0]["gone"]), (&json!(["src/ledger.rs"]), &json!(true)));
    assert_eq!((&tasks[0]["parent"], &tasks[0]["title"]), (&tasks[1]["id"], &json!("Split the ledger")));
    assert_eq!(
        sandbox.column(&["tasks", "--file", "ledger.rs", "--branch", "main", "--until", "2026-03-02"], "session"),
        [parent.id]
    );
}

#[test]
fn a_range_includes_its_last_day_and_a_mistyped_filter_is_refused() {
    let sandbox = Sandbox::new();
    let mut mixed = sandbox.session(2);
    mixed.id = "ses_4aBcDeFg".into();
    let (gone, below) = (sandbox.repository("gone"), sandbox.project.join("old"));
    let [in_gone, in_below] = [(3, &gone), (4, &below)].map(|(number, cwd)| Transcript::new(number, cwd).user("hello"));
    sandbox.index(&[&sandbox.session(1).user("hello"), &mixed.user("hello"), &in_gone, &in_below]);
    std::fs::remove_dir_all(gone).unwrap();
    for (filter, tasks) in [
        ("--since 2026-03-02 --until 2026-03-02", 1),
        ("--until 2026-03", 4),
        ("--since 2026 --until 2026", 4),
        ("--session ses_4aBc", 1),
        ("--session SES_4abc", 1),
        ("--project ../gone/src", 1),
        ("--project ./old", 3),
        ("--agent codex", 0),
    ] {
        let arguments: Vec<&str> = ["tasks"].into_iter().chain(filter.split(' ')).collect();
        assert_eq!(sandbox.column(&arguments, "id").len(), tasks, "{filter}");
    }
    for (command, cause) in [
        ("search hello --since 2026-03-03 --until 2026-03-02", "must be earlier"),
        ("usage --agent cluade", "only claude, codex, copilot, cursor, gemini, opencode"),
        ("tasks --agent cluade", "no agent"),
        ("inject --agent cluade", "no agent"),
        ("tasks --project ./typo", "no directory"),
        ("forget --project ./typo --yes", "no directory"),
        ("forget --before 3m --yes", "minutes or months"),
        ("projects merge . /typo/into", "no directory"),
    ] {
        assert!(sandbox.error(&Vec::from_iter(command.split(' '))).contains(cause), "{command}");
    }
}

#[test]
fn an_empty_result_names_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("a.rs", "fn main() {}\n");
    sandbox.index(&[&Transcript::new(1, &sandbox.repository("other")).user("Never use npm here")]);
    for (command, cause) in [
        ("why a.rs:1", "projects merge OLD ."),
        ("tasks -p .", "projects merge OLD ."),
        ("tasks -p other --tag none", "No task matches"),
        ("tasks --session abcdef", "No session has"),
        ("inject --session abcdef", "No session has"),
        ("inject --session 000000", "Nothing was injected"),
        ("forget --session abcdef", "No session has"),
        ("show abcdef", "All 12 digits"),
        ("learnings -k endpoint", "No learning matches"),
    ] {
        let arguments = Vec::from_iter(command.split(' '));
        let ran = sandbox.run(&arguments);
        assert!(ran.status == 1 && ran.stderr.contains(cause), "{command}: {}", ran.stderr);
        assert_eq!(sandbox.json(&arguments), json!([]));
    }
}
