//! The tool registry. When a tool is suggested is tested beside the policy.

use serde_json::json;

use crate::support::Sandbox;

const ADD_SEED: &[&str] = &[
    "tools",
    "add",
    "seed",
    "--command",
    "./bin/seed.sh <profile>",
    "--description",
    "Fills the database",
    "--keyword",
    "seed",
    "fixtures",
];

#[test]
fn running_counts_and_mentioning_does_not() {
    let sandbox = Sandbox::new();
    sandbox.write("bin/seed.sh", "#!/bin/sh");
    let session =
        sandbox.session(1).user("./bin/seed.sh is what I use").run("cat bin/seed.sh; echo './bin/seed.sh'", "");
    let session = session
        .run("cd . && bash bin/seed.sh demo", "")
        .run("make test", "")
        .fail("./bin/seed.sh", "no")
        .run("make test", "")
        .run("make", "");
    sandbox.index(&[&session]);
    sandbox.ok(&[ADD_SEED, &["--project", "."]].concat());
    sandbox.ok(&["tools", "add", "test", "--command", "make test", "--description", "Tests", "--location", "gone.mk"]);
    let seed = sandbox.json(&["tools", "show", "seed"]);
    let fields = ["use_count", "failures", "typical_duration", "followed_by", "unused", "missing"]
        .map(|field| seed[field].clone());
    assert_eq!(json!(fields), json!([2, 1, 5000, "test", true, false]));
    assert_eq!(sandbox.column(&["tools"], "missing"), ["false", "true"]);
}

#[test]
fn a_suggestion_that_is_followed_is_counted() {
    let sandbox = Sandbox::new();
    sandbox.write("bin/seed.sh", "#!/bin/sh");
    sandbox.ok(&[ADD_SEED, &["--project", "."]].concat());
    let mut session = sandbox.session(1);
    let answer = sandbox.ask(&session.id, &json!({"moment": "prompt", "prompt": "I need FIXTURES to look at"}));
    assert!(answer["context"].as_str().unwrap().contains("./bin/seed.sh"));
    session.time = backstory_schemas::Time::now();
    sandbox.index(&[&session.user("I need fixtures").run("./bin/seed.sh demo", "")]);
    assert_eq!(["suggested", "suggestions_used"].map(|field| sandbox.column(&["tools"], field)), [["1"], ["1"]]);
}

#[test]
fn mistakes_are_refused_with_the_reason_and_a_file_carries_the_registry() {
    let (sandbox, colleague) = (Sandbox::new(), Sandbox::new());
    assert!(sandbox.ok(&["status"]).contains("backstory tools scan"));
    sandbox.ok(&[ADD_SEED, &["--project", "."]].concat());
    assert!(sandbox.error(ADD_SEED).contains("already a tool \"seed\""));
    assert!(sandbox.error(&["tools", "edit", "seed", "--pattern", "(unclosed"]).contains("unclosed group"));
    sandbox.ok(&["tools", "edit", "seed", "--cost", "two minutes", "--location", "bin/seed.sh"]);
    let exported = sandbox.ok(&["tools", "export"]);
    assert!(exported.contains("location = \"bin/seed.sh\""), "{exported}");
    colleague.write("tools.toml", exported.replace("keywords", "keyword"));
    assert!(colleague.error(&["tools", "import", "tools.toml"]).contains("no field `keyword`"));
    colleague.write("tools.toml", format!("\u{feff}{}", exported.replace('\n', "\r\n")));
    colleague.ok(&["tools", "import", "tools.toml"]);
    assert_eq!(colleague.ok(&["tools", "export"]), exported);
    assert_eq!(colleague.column(&["tools"], "project"), [colleague.project.to_str().unwrap()]);
    assert_eq!(colleague.column(&["tools"], "location"), [colleague.project.join("bin/seed.sh").to_str().unwrap()]);
    colleague.ok(&["tools", "import", "tools.toml"]);
    let mut elsewhere = colleague.backstory(&["tools", "import", "../shop/tools.toml"]);
    let refused = Sandbox::feed(elsewhere.current_dir(colleague.repository("other")), "");
    assert!(colleague.stable(&refused.stderr).contains("belongs to a tool of /sandbox/shop"), "{}", refused.stderr);
    colleague.ok(&["tools", "remove", "seed"]);
    assert_eq!(colleague.json(&["tools"]), json!([]));
}

#[test]
fn a_scan_proposes_without_running_and_a_rejection_is_remembered() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "Makefile",
        "$(shell touch ran)\n# Build the site\nsite:\n\thugo\npurge:\n\t./bin/purge\nclean:\n\trm -r public\n",
    );
    let wrote = |number, name: &str| {
        sandbox
            .session(number)
            .user("write a helper")
            .write(name, "#!/bin/sh\n# Prunes old backups\n")
            .run(&format!("sh {name}"), "")
    };
    sandbox.index(&[
        &wrote(1, "prune.sh"),
        &wrote(2, "once.sh"),
        &sandbox.session(3).user("prune again").run("./prune.sh", ""),
    ]);
    assert_eq!(sandbox.column(&["tools", "scan"], "key"), ["prune", "purge", "site"]);
    assert!(sandbox.json(&["tools"]) == json!([]) && !sandbox.project.join("ran").exists());
    sandbox.ok(&["tools", "approve", "site"]);
    sandbox.ok(&["tools", "reject", "purge"]);
    sandbox.ok(&["rebuild"]);
    assert_eq!(sandbox.column(&["tools", "scan"], "key"), ["prune"]);
    assert_eq!(sandbox.column(&["tools"], "description"), ["Build the site"]);
}
