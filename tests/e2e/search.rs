//! Search shows answers, and `show` the part around one.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Sandbox, Transcript};

/// Sentences that are long enough to be passages, and are about nothing.
fn filler(sentences: usize) -> String {
    (0..sentences)
        .map(|number| format!("Paragraph {number} goes on about {}nothing.\n\n", "little or ".repeat(20)))
        .collect()
}

#[test]
fn the_answer_comes_before_the_question_and_the_attempts() {
    let sandbox = Sandbox::new();
    let question = "what service do we use for staging logs";
    let session = sandbox
        .session(1)
        .user(&format!("{question}?"))
        .reply("Let me check which service has the staging logs.")
        .run("cat deploy/staging.yml", "sink: remote")
        .reply("Let me check the staging service settings too.")
        .run("cat deploy/agent.yml", "url: remote")
        .reply(&format!("Staging ships its logs to **Grafana Loki**, through the Alloy agent.\n\n{}", filler(1)));
    sandbox.index(&[&session, &sandbox.session(2).retry_task()]);
    let hits = sandbox.json(&["search", question]);
    assert!(hits[0]["text"].as_str().unwrap().starts_with("Staging ships its logs to Grafana Loki"), "{hits:#}");
    let screen = sandbox.ok(&["search", question]);
    assert_eq!(screen.matches("claude --resume").count(), 1, "{screen}");
}

#[test]
fn a_pasted_error_leads_to_the_reply_that_closed_its_turn() {
    let sandbox = Sandbox::new();
    let error = "FATAL: role \"shopkeeper\" does not exist";
    let session = sandbox.session(1).user("Start the stack").fail("docker compose up", error);
    sandbox.index(&[&session.reply("The health check lacked `-U postgres`, so it tried the container's own user.")]);
    assert!(sandbox.ok(&["search", "FATAL: role shopkeeper does not exist"]).contains("lacked `-U postgres`"));
}

#[test]
fn a_pasted_error_shows_its_known_fix_first() {
    let sandbox = Sandbox::new();
    let session = sandbox
        .session(1)
        .user("Stage the tag page")
        .fail("git add app/tags/[tag]/index.ts", "Exit code 1\n(eval):1: no matches found: app/tags/[tag]/index.ts")
        .run("git add 'app/tags/[tag]/index.ts'", "");
    sandbox.index(&[&session.reply("It is staged.")]);
    let screen = sandbox.ok(&["search", "no matches found: src/app/posts/[slug]/page.tsx"]);
    assert!(screen.starts_with("Known fix") && screen.lines().nth(1).unwrap().contains("quoted"), "{screen}");
    assert!(!sandbox.ok(&["search", "what matches: the tag page"]).contains("Known fix"));
}

#[test]
fn asking_how_shows_the_command_that_last_worked() {
    let sandbox = Sandbox::new();
    let early = sandbox.session(1).user("Test it").run("npm run test:e2e", "12 passed");
    let late = sandbox
        .session(2)
        .user("Test it again")
        .run("HEADLESS=1 npm run test:e2e", "")
        .fail("npm run test:e2e --fast", "Exit code 1\nerror: unknown option")
        .run("grep -r test e2e", "e2e/cart.ts: test(")
        .run("git add tests/e2e", "");
    sandbox.index(&[&early, &late]);
    let screen = sandbox.ok(&["search", "How do I run the e2e tests"]);
    let mut lines = screen.lines();
    assert_eq!(lines.next(), Some("Last worked · 2026-03-03"));
    assert!(lines.next().unwrap().ends_with("$ HEADLESS=1 npm run test:e2e"), "{screen}");
    assert!(!sandbox.ok(&["search", "How do I run the load tests"]).contains("Last worked"));
}

#[test]
fn a_pattern_gives_each_line_once_with_the_latest_last() {
    let sandbox = Sandbox::new();
    let first = sandbox.session(1).user("Limit uploads").write("src/limits.rs", "const MAX_UPLOAD: u32 = 10;\n");
    let second = sandbox
        .session(2)
        .user("Allow larger files")
        .run("cat src/limits.rs", "const MAX_UPLOAD: u32 = 10;")
        .run("grep -h MAX src/*", "const MAX_UPLOAD: u32 = 10;")
        .edit("src/limits.rs", "const MAX_UPLOAD: u32 = 10;", "const MAX_UPLOAD: u32 = 25;");
    sandbox.index(&[&first, &second]);
    let search = ["search", "-e", r"max_upload: \w+ =|nothing"];
    assert_eq!(sandbox.column(&search, "label"), ["+ limits.rs", "output", "- limits.rs", "+ limits.rs"]);
    assert_eq!(sandbox.column(&search, "repeats"), ["1", "2", "1", "1"]);
    let latest = sandbox.ok(&[&search[..], &["-n", "1"]].concat());
    assert!(latest.starts_with("3 earlier lines") && latest.ends_with("const MAX_UPLOAD: u32 = 25;\n"), "{latest}");
    assert_eq!(sandbox.run(&["search", "-e", "Max_upload"]).status, 1);
    assert!(sandbox.error(&["search", "-e", "limits("]).contains("put \\ before a literal"));
}

#[test]
fn an_edit_shows_what_it_wrote_unless_only_what_it_removed_matches() {
    let sandbox = Sandbox::new();
    let (old, new) = ("let timeout = legacy(10);", "let timeout = 25;");
    sandbox.index(&[&sandbox.session(1).user("Wait longer").edit("src/net.rs", old, new)]);
    let hit = &sandbox.json(&["search", "timeout"])[0];
    assert_eq!([&hit["label"], &hit["text"]], ["+ src/net.rs", new]);
    let hit = &sandbox.json(&["search", "legacy"])[0];
    assert_eq!([&hit["label"], &hit["text"]], ["- src/net.rs", old]);
}

#[test]
fn a_word_that_stands_nowhere_is_named_and_a_slip_is_mended() {
    let sandbox = Sandbox::new();
    let other = Transcript::new(2, &sandbox.repository("other")).user("Add the Memcached client");
    sandbox.index(&[&sandbox.session(1).retry_task(), &other]);
    assert!(sandbox.ok(&["search", "why the redis gateway"]).starts_with("Nothing mentions \"redis\"."));
    for (typed, closest) in [("exponentail", "exponential"), ("gatewya", "gateway"), ("memcahced", "Memcached")] {
        let ran = sandbox.run(&["search", typed]);
        assert!(ran.status == 1 && ran.stderr.contains(&format!("did you mean \"{closest}\"")), "{}", ran.stderr);
    }
    assert!(!sandbox.run(&["search", "memcahced", "-p", "."]).stderr.contains("did you mean"));
}

#[test]
fn words_are_found_inside_scripts_without_spaces() {
    let sandbox = Sandbox::new();
    let sentences = [
        ("ช่วยแก้ปัญหาฐานข้อมูลที่ทำให้ระบบช้า", "ฐานข้อมูล"),
        ("เพิ่มข้อความในหน้าแรก", "ข้อความ"),
        ("ແກ້ໄຂຖານຂໍ້ມູນໃຫ້ໄວຂຶ້ນ", "ຖານຂໍ້ມູນ"),
        ("សូមជួសជុលមូលដ្ឋានទិន្នន័យនេះ", "ទិន្នន័យ"),
        ("ဒေတာဘေ့စ်ကိုပြင်ပေးပါ", "ပြင်"),
        ("データベースの接続を直して", "接続"),
    ];
    sandbox.index(&[&sentences.iter().fold(sandbox.session(1), |session, (sentence, _)| session.user(sentence))]);
    for (sentence, word) in sentences {
        assert_eq!(sandbox.column(&["search", word], "text"), [sentence]);
    }
}

#[test]
fn pages_neither_overlap_nor_skip() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut text =
        || format!("test {}", ["cart ", "test ", "ledger of the "][random.usize(..3)].repeat(random.usize(..9)));
    let mut session = |number| {
        (0..25).fold(sandbox.session(number), |session, _| session.user(&text()).run("ls", &text()).reply(&text()))
    };
    sandbox.index(&[&session(1), &session(2), &session(3)]);
    for query in ["test", "where is the test of the cart"] {
        let all = sandbox.column(&["search", query, "--limit", "1000"], "id");
        assert_eq!((all.len(), BTreeSet::from_iter(&all).len()), (225, 225));
        let page = |number: usize| {
            sandbox.column(&["search", query, "-n", "45", "--offset", &(45 * number).to_string()], "id")
        };
        assert_eq!((0..5).flat_map(page).collect::<Vec<_>>(), all, "{query}");
    }
}

#[test]
fn output_that_was_seen_before_is_found_in_every_session() {
    let sandbox = Sandbox::new();
    let listing = filler(4) + "quokka";
    let [first, second] = [1, 2].map(|number| sandbox.session(number).user("Read it").run("cat notes", &listing));
    sandbox.index(&[&first, &second]);
    for session in [&first.id, &second.id] {
        assert_eq!(
            sandbox.column(&["search", "quokka", "--session", session], "session"),
            std::slice::from_ref(session)
        );
    }
    sandbox.ok(&["forget", "--session", &first.id, "--yes"]);
    assert_eq!(sandbox.column(&["search", "quokka"], "session"), [second.id]);
}

#[test]
fn show_prints_the_part_around_a_hit_and_the_rest_on_request() {
    let sandbox = Sandbox::new();
    let thought = format!("{}The quokka is the cause.\n\n{}", filler(30), filler(30));
    let steps = |session: Transcript| (0..4).fold(session, |session, _| session.run("ls", "a b"));
    let session =
        steps(steps(sandbox.session(1).user("Find the culprit")).think(&thought)).reply("It was a marsupial.");
    sandbox.index(&[&session]);
    let hit = &sandbox.json(&["search", "quokka"])[0];
    let reference = format!("{}:{}", hit["id"].as_str().unwrap(), hit["at"]);
    assert!(sandbox.ok(&["search", "quokka"]).contains(&reference));
    let part = sandbox.ok(&["show", &reference]);
    for expected in ["  Find the culprit", "bytes before this", "The quokka is the cause.", "bytes more", "a marsupial"]
    {
        assert!(part.contains(expected) && part.len() < 4000, "{expected}: {part}");
    }
    assert_eq!(sandbox.ok(&["show", &reference, "--full"]).matches("goes on about").count(), 60);
    assert_eq!(sandbox.json(&["show", &format!("{reference}x")]), json!([]));
}

#[test]
fn learnings_are_searched_by_their_words() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["remember", "Amounts are stored in cents"]);
    sandbox.ok(&["remember", "--command", "pnpm *", "Install with a frozen lockfile"]);
    for (words, found) in [(&["storing", "CENT"][..], 1), (&["pnpm"], 1), (&["lock"], 1), (&["cents", "lockfile"], 0)] {
        assert_eq!(sandbox.column(&[&["learnings"], words].concat(), "id").len(), found, "{words:?}");
    }
}

#[test]
fn a_reversal_is_shown_as_one_and_what_holds_comes_first() {
    let sandbox = Sandbox::new();
    let (ten, sixty) = ("const SESSION_TIMEOUT_MINUTES: u32 = 10;", "const SESSION_TIMEOUT_MINUTES: u32 = 60;");
    let change = |number, old, new, reply| {
        sandbox.session(number).user("Change the session timeout").edit("src/auth.rs", old, new).reply(reply)
    };
    sandbox.write("src/auth.rs", ten);
    sandbox.index(&[
        &change(1, ten, sixty, "The session timeout is sixty minutes."),
        &change(2, sixty, ten, "The session timeout is ten minutes."),
    ]);
    let screen = sandbox.ok(&["search", "how long is the session timeout"]);
    let (current, reversed) = screen.split_once("reverted by task").unwrap_or_else(|| panic!("{screen}"));
    assert!(current.contains("ten minutes") && reversed.contains("sixty minutes"), "{screen}");
}
