use super::*;
use crate::story::script::{grow, story};

fn learned(script: &str) -> String {
    let story = story(&format!("user do it\n{script}"));
    lessons(&story.steps).into_iter().map(|(_, lesson)| lesson.text).collect::<Vec<_>>().join("\n")
}

/// Read whole, which must give the same as reading it event by event.
fn shell_use(script: &str) -> ShellUse {
    let (script, mut grown) = (format!("user do it\n{script}"), None);
    grow(&script, |story| grown = ShellUse::of(story, grown.as_ref()));
    assert_eq!(grown, ShellUse::of(&story(&script), None), "{script}");
    grown.unwrap()
}

#[test]
fn each_kind_of_change_is_learned_without_knowing_the_error() {
    for (script, expected) in [
        (
            "run echo a; grep -r x --include=*.rs . => (eval):1: no matches found: --include=*.rs
             edit a.rs
             run grep -r y --include='*.rs' src => src/a.rs:y",
            "quoted, as in `--include='*.rs'`, it worked",
        ),
        ("fail python gen.py => sh: python: command not found\nrun python3 gen.py", "; `python3 gen.py` worked."),
        ("fail timeout 5 ./sync => (eval):1: command not found: timeout\nrun ./sync", "; `./sync` worked."),
        ("fail pytest -q => ModuleNotFoundError: no module 'x'\nrun uv run pytest -q", "; `uv run pytest -q` worked."),
        (
            "fail go test ./... => --- FAIL: TestSign (0s)\nrun HOME=/none go test ./...",
            "`HOME=/none go test ./...` worked",
        ),
        (
            "fail hub pr diff 8 --stat => unknown flag: --stat\nrun ls\nrun hub pr diff 8 --names",
            "`hub pr diff 8 --names` worked",
        ),
        ("fail go vet ./it => error: aucun fichier ici\nrun go vet -tags it ./it", "`go vet -tags it ./it` worked"),
        (
            "fail cd /p && tool show --stat 2>&1 | head => unknown flag: --stat\nrun tool --help\nrun tool show --short | head",
            "`tool show --stat` failed with \"unknown flag: --stat\"; `tool show --short` worked.",
        ),
        (
            "fail just db => error: connection refused\nrun docker compose up -d && ls && just db",
            "after `docker compose up -d`",
        ),
        ("fail npm run docs => Missing script: \"docs\"\nrun npm run docs:build", "`npm run docs:build` worked"),
        (
            "fail hub api a/pulls/notes/7 => hub: Not Found (404)\nrun hub api a/pulls/3/notes/7",
            "a/pulls/3/notes/7` worked",
        ),
        (
            "fail cargo build => error: could not find `Cargo.toml`\nrun cd api && cargo build",
            "`cd api && cargo build` worked",
        ),
        (
            "fail npm run dev => Error: listen EADDRINUSE :::3000\nrun curl localhost:3000\nrun lsof -ti:3000 | xargs kill\nrun npm run dev",
            "after `lsof -ti:3000 | xargs kill` it worked",
        ),
        ("fail mise run fmt => mise ERROR not trusted\nrun mise trust && mise run fmt", "after `mise trust` it worked"),
    ] {
        assert!(learned(script).contains(expected), "{script}\n{}", learned(script));
    }
}

#[test]
fn a_pass_that_proves_nothing_and_a_bypass_teach_nothing() {
    for script in [
        "fail git commit -m x => error: the hook failed\nrun git commit --no-verify -m x",
        "fail git commit -m x => error: the hook failed\nrun HUSKY=0 git commit -m x",
        "fail git push => error: rejected, cannot update\nrun git push --force-with-lease",
        "fail git push --no-verify => fatal: the branch has no upstream\nrun git push --no-verify -u origin a",
        "fail make deploy => error: permission denied\nrun sudo make deploy",
        "fail python gen.py => sh: python: command not found\nedit gen.py\nrun python3 gen.py",
        "fail make db => error: connection refused\nuser I started it\nrun make db",
        "fail make db => error: connection refused\nrun make db",
        "fail pytest -q => sh: pytest: command not found\nrun uv run pytest -q | tail => unrecognized arguments: -q",
        "fail make lint => error: unused import\nrun git stash && make lint",
        "fail docker ps => sh: docker: command not found\nrun which docker || /opt/docker ps || echo none",
        "fail go test ./... => --- FAIL: TestSign (0s)\nrun go test ./... -run TestOther",
        "fail tsc --noEmit => a.ts(3,1): error TS2304: Cannot find x\nrun tsc --noEmit --pretty | grep -v a.ts",
        "fail npm run docs => Missing script: \"docs\"\nrun npm run lint",
        "fail ls src/*.kt => zsh: no matches found: src/*.kt\nrun git ls-files 'src/*.kt'",
        "fail python -c 'import shop; print(1)' => ModuleNotFoundError: No module named 'shop'\nrun python -c 'import ast; print(shop)'",
        "fail bun lint => $ lint --error-on-warnings\nrun CI=1 bun lint",
        "fail bun lint => Found 1 error.\nrun quiet bun lint",
        "fail cd /p && make lint => error: unused import\nrun make lint",
        "fail just run docs => error: no such task\nrun just --list",
        "fail ./app sync => error: sync requires a URL\nrun rm ./app",
        "fail git -C /p gc --dry => error: unknown option dry\nrun git -C /p fsck",
        "fail git add a/b.rs => fatal: pathspec 'a/b.rs' did not match\nrun git add a/c.rs",
    ] {
        assert_eq!(learned(script), "", "{script}");
    }
}

#[test]
fn a_detour_is_counted_once() {
    let script = "fail python a.py => sh: python: command not found
        fail python a.py => sh: python: command not found
        run ls /usr/bin
        run python3 a.py";
    let used = shell_use(script);
    assert_eq!(used.stumbles.iter().map(|stumble| stumble.wasted_calls).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn a_test_is_still_red_unless_a_later_run_covered_it() {
    for (then, expected) in [
        ("", Ending::StillRed),
        ("run go test ./cart -run TestOther", Ending::StillRed),
        ("run go test ./tax", Ending::StillRed),
        ("run go build ./...", Ending::StillRed),
        ("run go test ./cart", Ending::Flaky),
        ("edit cart.go\nrun go test ./cart", Ending::Mended),
        ("edit cart.go\nrun go test ./cart -run TestTotal", Ending::Mended),
        ("user mend it\nuser go on\nedit cart.go\nrun make test", Ending::Mended),
    ] {
        let used = shell_use(&format!("fail go test ./cart => --- FAIL: TestTotal (0s)\n{then}"));
        assert_eq!(used.tests.iter().map(|test| test.ending).collect::<Vec<_>>(), [expected], "{then}");
    }
    assert_eq!(shell_use("run cat ci.log => --- FAIL: TestTotal (0s)").tests, []);
}
