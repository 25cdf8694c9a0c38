use serde_json::json;

use crate::support::{Sandbox, Transcript};

#[test]
fn each_task_is_filed_in_the_repository_where_it_worked() {
    let sandbox = Sandbox::new();
    let bank = sandbox.repository("bank");
    let mut session = sandbox.session(1).user("Round the quince invoice to whole cents").edit("invoice.rs", "a", "b");
    session = session.reply("Done.").user("New task: add the medlar interest table. Never use floats for money.");
    session.cwd.clone_from(&bank);
    session = session.edit("interest.rs", "a", "b").reply("Done.").user("New task: rename the sloe basket");
    session.cwd.clone_from(&sandbox.project);
    sandbox.index(&[&session.edit("basket.rs", "a", "b").reply("Done.")]);

    let bank = bank.to_str().unwrap();
    assert_eq!(sandbox.column(&["tasks", "--project", bank], "files"), [r#"["interest.rs"]"#]);
    assert_eq!(sandbox.column(&["tasks", "--project", "shop"], "files"), [r#"["basket.rs"]"#, r#"["invoice.rs"]"#]);
    let hits = |project, word| sandbox.column(&["search", "--kind", "prompt", "--project", project, word], "project");
    assert_eq!([hits("bank", "medlar"), hits("bank", "quince"), hits("shop", "medlar")], [vec![bank], vec![], vec![]]);
    let responses = |project| sandbox.json(&["usage", "--project", project])["totals"]["calls"].take();
    assert_eq!((responses("shop"), responses("bank")), (json!(4), json!(2)));
    assert_eq!(sandbox.column(&["learnings", "--project", bank], "project"), [bank]);
    assert_eq!(sandbox.column(&["learnings", "--project", "shop"], "project"), [""; 0]);

    let recalled = |cwd: &str| {
        sandbox.ask("new", &json!({"moment": "prompt", "prompt": "Extend the medlar interest table in interest.rs", "cwd": cwd, "session": cwd}))
    };
    let names_it = |cwd| recalled(cwd)["context"].as_str().is_some_and(|said| said.contains("interest.rs"));
    assert_eq!((names_it(bank), names_it(sandbox.project.to_str().unwrap())), (true, false));
    sandbox.ok(&["forget", "--project", bank, "--yes"]);
    assert!(!sandbox.ok(&["export"]).contains("medlar"));
    assert!(sandbox.ok(&["export"]).contains("quince"));
}

#[test]
fn a_repository_without_a_remote_keeps_its_memory_when_it_is_renamed() {
    let mut sandbox = Sandbox::new();
    if sandbox.project.metadata().unwrap().created().is_err() {
        return eprintln!("this file system does not tell when a folder was made");
    }
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    let store = sandbox.root.join("store");
    std::fs::rename(std::mem::replace(&mut sandbox.project, store.clone()), &store).unwrap();
    assert_eq!(sandbox.column(&["tasks", "--project", "."], "files"), [r#"["src/payments.rs"]"#]);
    sandbox.index(&[&sandbox.session(2).user("Explain the retry policy")]);
    assert_eq!(sandbox.column(&["projects"], "project"), [store.to_str().unwrap()]);
}

#[test]
fn a_windows_folder_is_one_project_however_it_is_spelled() {
    let sandbox = Sandbox::new();
    let session = |number, cwd: &str| {
        let file = if cwd.starts_with('/') { "list.rs".into() } else { format!(r"{cwd}\list.rs") };
        let edit = json!({"file_path": file, "old_string": "a", "new_string": "b"});
        Transcript::new(number, cwd.as_ref()).user("Sort the list").tool("Edit", &edit, "ok", false)
    };
    sandbox.index(&[&session(1, r"Q:\Code\Shop"), &session(2, r"q:\code\shop\web"), &session(3, "/mnt/q/Code/Shop")]);
    assert_eq!(sandbox.column(&["projects"], "project"), ["/mnt/q/Code/Shop"]);
    for name in ["Shop", r"Q:\Code\Shop"] {
        assert_eq!(
            sandbox.column(&["tasks", "--project", name], "files"),
            [r#"["list.rs"]"#, r#"["web/list.rs"]"#, r#"["list.rs"]"#]
        );
    }
}

#[test]
fn clones_that_spell_their_remote_differently_are_one_project() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.home.join(".ssh/config"), "Host job\n  HostName ssh.dev.azure.com\n");
    let urls =
        ["https://dev.azure.com/acme/web/_git/shop", "git@ssh.dev.azure.com:v3/acme/web/shop", "job:v3/acme/web/shop"];
    for (number, url) in (1..).zip(urls) {
        let clone = sandbox.repository(&format!("clone-{number}"));
        sandbox.git(&["-C", clone.to_str().unwrap(), "remote", "add", "origin", url]);
        sandbox.index(&[&Transcript::new(number, &clone).user("Sort the list")]);
    }
    assert_eq!(sandbox.column(&["projects"], "sessions"), ["3"]);
}

#[test]
fn a_session_above_several_repositories_works_in_them_without_entering_them() {
    let sandbox = Sandbox::new();
    let bank = sandbox.repository("code/bank");
    let mut session = Transcript::new(1, &sandbox.root.join("code"));
    session.branch = "HEAD".into();
    sandbox.index(&[&session.user("Add the interest table").edit("bank/interest.rs", "a", "b").reply("Done.")]);
    assert_eq!(sandbox.column(&["tasks"], "project"), [bank.to_str().unwrap()]);
}
