//! What a task is about, as tags for people and as terms for recall.

use backstory_schemas::task::Task;
use backstory_schemas::text::{self, file_name};
use rustc_hash::FxHashMap;

use crate::words::{self, Term};

const MAX_TERMS: usize = 400;

pub fn tags(task: &Task) -> Vec<String> {
    const BY_REQUEST: &[(&str, &[&str])] = &[
        ("bug", &["fix", "bug", "broken", "fails", "failing", "error", "crash", "panic", "wrong", "regression"]),
        ("feature", &["add", "implement", "support", "create", "introduce", "feature"]),
        ("refactor", &["refactor", "rename", "extract", "simplify", "cleanup", "consolidate", "migrate"]),
        ("review", &["review", "feedback"]),
        ("performance", &["slow", "faster", "performance", "optimize", "speed"]),
        ("security", &["security", "vulnerability", "auth", "secrets"]),
        ("release", &["release", "changelog", "publish"]),
    ];
    const BY_PATH: &[(&str, &[&str])] = &[
        ("tests", &["_test.", ".test.", ".spec.", "/test_", "/tests/"]),
        ("docs", &["README", "/docs/"]),
        ("ci", &["/.github/workflows/", ".gitlab-ci", "/.ci/"]),
        ("dependencies", &["/Cargo.toml", "/go.mod", "/package.json", "/pyproject.toml"]),
    ];
    let asked = format!("{} {}", task.title, text::head(&task.intent.goal, 200)).to_lowercase();
    let asked: Vec<&str> = asked.split(|c: char| !c.is_alphanumeric()).collect();
    let requested = BY_REQUEST.iter().filter(|(_, cues)| cues.iter().any(|cue| asked.contains(cue)));
    let touched =
        BY_PATH.iter().filter(|(_, cues)| task.files.iter().any(|file| cues.iter().any(|cue| file.contains(cue))));
    let exploration = task.files.is_empty().then_some("exploration");
    requested.chain(touched).map(|(tag, _)| *tag).chain(exploration).map(Into::into).collect()
}

/// The request and the names of the changed files weigh most; `said` is the rest of its prose.
pub fn terms<'a>(task: &Task, said: impl IntoIterator<Item = &'a str>) -> Vec<(Term, u8)> {
    let mut weights = FxHashMap::<Term, u8>::default();
    let mut add = |text: &str, weight: u8| {
        for term in words::term_set(text) {
            let total = weights.entry(term).or_default();
            *total = total.saturating_add(weight);
        }
    };
    [&task.title, &task.prompt].into_iter().for_each(|text| add(text, 3));
    task.files.iter().take(20).for_each(|file| add(file_name(file), 2));
    task.follow_ups.iter().chain([&task.outcome]).for_each(|text| add(text, 2));
    task.trace.iter().for_each(|finding| add(&finding.text, 1));
    task.decisions.iter().for_each(|decision| add(&decision.sentence(), 1));
    said.into_iter().for_each(|text| add(text, 1));
    let mut terms: Vec<(Term, u8)> = weights.into_iter().collect();
    terms.sort_unstable_by_key(|&(term, weight)| (std::cmp::Reverse(weight), term));
    terms.truncate(MAX_TERMS);
    terms.sort_unstable();
    terms
}
