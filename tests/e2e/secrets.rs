//! Secrets that only the rest of their session gives away, and those that an earlier release stored.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::archive::{copy_folder, on_disk};
use crate::support::Sandbox;

const PASSWORD: &str = "v8Kq(2mZ\"x7Lw#4p";
const TELLTALE: &str = "x7lw";

#[test]
fn a_distinctive_secret_is_masked_wherever_its_session_repeats_it() {
    let sandbox = Sandbox::new();
    let early = sandbox.session(1).user(&format!("try {PASSWORD} on postgres"));
    sandbox.index(&[&early]);
    let ids = sandbox.column(&["search", "try"], "id");
    let named = early.write(".env", &format!("DB_PASSWORD={PASSWORD}\nPOSTGRES_PASSWORD=postgres\n"));
    sandbox.index(&[&named]);
    assert!(!on_disk(&sandbox).contains(TELLTALE));

    // The service has stopped, and has stored neither the secret nor a hash of it.
    let encoded = "v8Kq%282mZ%22x7Lw%234p";
    sandbox.index(&[&named.run("login", &Value::from(PASSWORD).to_string()).reply(&format!("I sent {encoded} again"))]);
    assert!(!on_disk(&sandbox).contains(TELLTALE));
    assert_eq!(sandbox.column(&["search", "try"], "text"), ["try [masked:secret] on postgres"]);
    assert_eq!(sandbox.column(&["search", "try"], "id"), ids);
    assert_eq!(sandbox.column(&["search", "again"], "text"), ["I sent [masked:secret] again"]);
}

#[test]
fn an_unclosed_private_tag_hides_the_rest_of_a_prompt_and_nothing_of_a_log() {
    let sandbox = Sandbox::new();
    let session =
        sandbox.session(1).user("show the log <private> quokka").run("log show", "peer <private> refused: tapir");
    sandbox.index(&[&session.reply("macOS prints <private> for the peer of the ibex")]);
    sandbox.ok(&["remember", "Deploy on Mondays <private> quokka"]);
    let stored = on_disk(&sandbox);
    assert!(!stored.contains("quokka") && stored.contains("tapir") && stored.contains("ibex"));
}

/// It was written by the first release from `transcript.jsonl`, whose row with "numbat" was then forgotten.
pub fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1-secrets")
}

#[test]
fn what_an_earlier_release_stored_is_masked_again_and_keeps_its_keys() {
    let keys = |export: &str| -> Vec<String> {
        let rows = export.lines().filter(|line| !line.contains("tombstones"));
        rows.map(|line| serde_json::from_str::<Value>(line).unwrap()["key"].to_string()).collect()
    };
    let before = std::fs::read_to_string(fixture().join("export.jsonl")).unwrap();
    let leaks = ["qm2xv9pl", "hn8cw3jy", "wombat"];
    assert!(leaks.iter().all(|leak| before.to_lowercase().contains(leak)));
    for is_imported in [false, true] {
        let sandbox = Sandbox::new();
        if is_imported {
            sandbox.ok(&["import", fixture().join("export.jsonl").to_str().unwrap()]);
        } else {
            copy_folder(&fixture().join("log"), &sandbox.state.join("log"));
        }
        assert_eq!(keys(&sandbox.ok(&["export"])), keys(&before));
        // Rows without an id are keyed by their masked text, which has changed.
        let transcript = sandbox.transcripts().join("shop/00000002-0000-4000-8000-000000000000.jsonl");
        sandbox.write(transcript, std::fs::read(fixture().join("transcript.jsonl")).unwrap());
        sandbox.ok(&["index"]);
        assert_eq!(keys(&sandbox.ok(&["export"])), keys(&before));
        let stored = on_disk(&sandbox);
        assert!(stored.contains("port=3000") && !leaks.iter().any(|leak| stored.contains(leak)));
    }
}
