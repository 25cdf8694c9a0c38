//! Tasks say only what is true: who spoke, and what became of their changes.

use serde_json::{Value, json};

use crate::support::{Sandbox, Transcript};

const OFF: &str = "export const site = {\n  trailingSlashInLinks: false,\n};\n";
const ON: &str = "export const site = {\n  trailingSlashInLinks: true,\n};\n";
const AUTO: &str = "export const site = {\n  trailingSlashInLinks: detectFromHost(),\n};\n";

fn commit(sandbox: &Sandbox) -> String {
    sandbox.git(&["add", "-A"]);
    sandbox.git(&["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "By hand"]);
    sandbox.git(&["rev-parse", "--short", "HEAD"]).trim().into()
}

fn task_of(sandbox: &Sandbox, session: &Transcript) -> Value {
    sandbox.json(&["tasks", "--session", &session.id])[0].clone()
}

fn switch_off(sandbox: &Sandbox) -> Transcript {
    sandbox.session(1).user("Drop the trailing slash from links").edit("site.ts", ON, OFF)
}

#[test]
fn a_change_is_followed_into_the_tree_a_commit_and_the_task_that_took_it_out() {
    for (later, fate) in [(ON, "reverted"), (AUTO, "replaced")] {
        let sandbox = Sandbox::new();
        let first = switch_off(&sandbox).reply("Links have no trailing slash now.");
        sandbox.write("site.ts", OFF);
        sandbox.index(&[&first]);
        let held = || task_of(&sandbox, &first)["held"].clone();
        assert_eq!((&held()["fate"], &held()["committed"]), (&json!("in_tree"), &json!(false)));
        commit(&sandbox);
        assert_eq!(held()["committed"], true);

        let second =
            sandbox.session(2).user("The host needs slashes in links").edit("site.ts", OFF, later).reply("Set.");
        sandbox.write("site.ts", later);
        sandbox.index(&[&second]);
        let by = task_of(&sandbox, &second)["id"].as_str().unwrap().to_owned();
        assert_eq!((&held()["fate"], &held()["by"]), (&json!(fate), &json!(by)));
        assert!(sandbox.ok(&["why", "site.ts"]).contains(&format!("{fate} by task {by} \"The host needs slashes")));
    }
}

#[test]
fn a_commit_that_was_reverted_by_hand_is_known_from_git() {
    let sandbox = Sandbox::new();
    sandbox.write("site.ts", ON);
    commit(&sandbox);
    sandbox.write("site.ts", OFF);
    let made = switch_off(&sandbox).run("git commit -am 'Drop it'", &format!("[main {}] Drop it", commit(&sandbox)));
    sandbox.git(&["-c", "user.name=t", "-c", "user.email=t@example.com", "revert", "--no-edit", "HEAD"]);
    sandbox.index(&[&made]);
    assert_eq!(
        task_of(&sandbox, &made)["held"],
        json!({"fate": "reverted", "committed": true, "by": null, "by_title": ""})
    );
}

#[test]
fn files_outside_the_project_are_named_and_scratch_files_are_not() {
    let sandbox = Sandbox::new();
    let session =
        sandbox.session(1).user("Set up the shell").write("/home/ann/.zshrc", "x").write("/tmp/probe.sh", "y");
    sandbox.index(&[&session]);
    assert_eq!(task_of(&sandbox, &session)["outside"], json!(["/home/ann/.zshrc"]));
    assert!(sandbox.ok(&["tasks"]).contains("1 file outside the project"));
}

#[test]
fn a_front_ends_user_is_a_person_and_a_templated_run_is_no_task() {
    let sandbox = Sandbox::new();
    let through_sdk = |number, text: &str| {
        let row = json!({"type": "user", "entrypoint": "sdk-ts", "message": {"role": "user", "content": text}});
        sandbox.session(number).row(&row).reply("Here it is.")
    };
    let wrapped = |number, text: &str| {
        through_sdk(
            number,
            &format!(
                "<workspace_notes>\nYou are in a workspace. Never edit other folders.\n</workspace_notes>\n\n{text}"
            ),
        )
    };
    let job = json!({"type": "queue-operation", "operation": "enqueue", "content": r#"{"job":"b4","description":"Build it"}"#});
    let digest =
        |number| through_sdk(number, &format!("Write a digest of the talk below, pass {number}. Always use quince."));
    sandbox.index(&[
        &wrapped(1, "Explain the cart").row(&job),
        &wrapped(2, "Explain the tax rules"),
        &digest(3),
        &digest(4),
    ]);
    assert_eq!(sandbox.column(&["tasks"], "prompt"), ["Explain the tax rules", "Explain the cart"]);
    assert_eq!(sandbox.json(&["tasks"])[1]["follow_ups"], json!([]));
    assert_eq!(sandbox.run(&["learnings"]).status, 1);
    assert!(sandbox.ok(&["search", "quince"]).contains("digest"));
}

#[test]
fn a_pull_request_has_the_tasks_of_its_branch_and_those_that_name_it() {
    let sandbox = Sandbox::new();
    let on = |number, branch: &str, prompt: &str| {
        let mut session = sandbox.session(number);
        session.branch = branch.into();
        session.user(prompt)
    };
    let address = "https://github.com/acme/shop/pull/7";
    sandbox.index(&[
        &on(1, "cart", "Add a cart").edit("cart.ts", "a", "b"),
        &on(2, "cart", "Open it for review").run("gh pr create --fill", address),
        &on(3, "main", "Review PR #7"),
        &on(4, "main", "Review PR #71"),
    ]);
    for name in ["7", "#7", address] {
        assert_eq!(
            sandbox.column(&["tasks", "--pr", name], "prompt"),
            ["Review PR #7", "Open it for review", "Add a cart"]
        );
    }
    assert!(sandbox.error(&["tasks", "--pr", "cart"]).contains("its number or its address"));
}

#[test]
fn why_quotes_only_what_is_about_the_line_and_says_when_git_fails() {
    let sandbox = Sandbox::new();
    let session = sandbox
        .session(1)
        .user("Tidy the site's settings")
        .think("I went with a bigger log buffer because lines were lost.");
    sandbox.write("site.ts", OFF);
    sandbox.index(&[&session.edit("site.ts", ON, OFF)]);
    commit(&sandbox);
    sandbox.git(&["config", "blame.ignoreRevsFile", "absent"]);
    let answer = &sandbox.json(&["why", "site.ts:2"])[0];
    assert_eq!(answer["reasoning"], Value::Null);
    let evidence = answer["evidence"].as_str().unwrap();
    assert!(evidence.contains("git cannot say") && evidence.contains("absent"), "{evidence}");
}

#[test]
fn a_change_that_a_later_task_moved_to_another_file_is_not_called_replaced() {
    let sandbox = Sandbox::new();
    let first = switch_off(&sandbox).reply("Links have no trailing slash now.");
    let emptied = "export { site } from './settings';\n";
    let second =
        sandbox.session(2).user("Split the site's file").edit("site.ts", OFF, emptied).write("settings.ts", OFF);
    sandbox.write("site.ts", emptied);
    sandbox.write("settings.ts", OFF);
    sandbox.index(&[&first, &second.reply("Split.")]);
    let held = &task_of(&sandbox, &first)["held"];
    assert_eq!((&held["fate"], &held["by"]), (&json!("gone"), &Value::Null));
}
