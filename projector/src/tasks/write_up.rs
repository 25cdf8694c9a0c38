//! A task's notes, chosen from what was said and done in it.

use std::collections::BTreeMap;

use backstory_ingest::shell;
use backstory_schemas::event::{NoteKind, Outcome, Via};
use backstory_schemas::task::{Check, Decision, Finding, FindingKind, Pattern, Task};
use backstory_schemas::text::{clip, file_name, head, line};
use backstory_schemas::{Time, text};
use rustc_hash::FxHashMap;

use super::turns::Turn;
use super::{StoredTask, request, status};
use crate::story::notes::{self, Cue, Note};
use crate::story::prose::{all_sentences, pattern};
use crate::story::{Act, Step, StepKind, Story, is_commit};
use crate::words::{self, Term};

const MAX_TERMS: usize = 400;
const MAX_FILES: usize = 200;

type Results<'a> = FxHashMap<u64, &'a Step>;

pub fn write(story: &Story, turns: &[Turn], results: &Results) -> StoredTask {
    let (first, last) = (&turns[0], &turns[turns.len() - 1]);
    let steps = || turns.iter().flat_map(|turn| turn.steps);
    let mut stored = StoredTask { owner: story.session.clone(), opening: first.steps[0].id, ..StoredTask::default() };
    // The client's titles and recaps are of the whole session, and mostly of how it began.
    let first_prompt = story.steps.iter().find(|step| matches!(step.kind, StepKind::Prompt { .. }));
    let opens_session = first_prompt.is_some_and(|step| step.id == stored.opening);
    stored.task = Task {
        id: stored.opening.derive("task"),
        session: story.session.clone(),
        agent: story.agent.clone(),
        branch: last.branch.into(),
        started: first.started(),
        ended: last.ended(),
        title: request::title(first),
        prompt: clip(first.prompt, 2000),
        follow_ups: follow_ups(steps().skip(1)),
        intent: request::intent(turns),
        outcome: outcome(turns, opens_session),
        ..Task::default()
    };
    let check_fails = record_work(&mut stored, steps(), results);
    let task = &mut stored.task;
    task.status = status::of(turns, !task.files.is_empty(), check_fails);
    record_notes(task, turns);
    let mentions = turns.iter().flat_map(|turn| request::tickets(head(turn.prompt, 600)));
    task.tickets = distinct(mentions.chain(request::tickets(&task.branch.to_uppercase()).into_iter().take(1)), 6);
    task.tags = tags(task);
    for step in &story.steps {
        match &step.kind {
            StepKind::Note { kind: NoteKind::Title, text } if opens_session => task.title = line(text, 90),
            StepKind::Summary { task: id, through, summary } if (*id, *through) == (task.id, task.ended) => {
                (task.intent, task.trace) = (summary.intent.clone(), summary.trace.clone());
                (task.decisions, task.status, task.summarized) = (summary.decisions.clone(), summary.status, true);
            }
            _ => {}
        }
    }
    let said = steps().filter_map(|step| match &step.kind {
        StepKind::Reply { text, .. } | StepKind::Prompt { text, via: Via::Plan, .. } => Some(&**text),
        _ => None,
    });
    stored.terms = terms(&stored.task, said);
    stored.follows_plan = request::plan(first).map(request::plan_hash);
    let transcript = request::plan(first).and_then(|plan| pattern!(r"(?-u)/([0-9a-f-]{36})\.jsonl").captures(plan));
    stored.follows_session = transcript.map(|found| found[1].to_owned());
    stored
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>, limit: usize) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        if kept.len() < limit && !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

fn follow_ups<'a>(steps: impl Iterator<Item = &'a Step>) -> Vec<String> {
    let said = steps
        .filter_map(|step| if let StepKind::Prompt { text, .. } = &step.kind { Some(line(text, 200)) } else { None });
    distinct(said.filter(|text| text.len() >= 20), 12)
}

/// Records files, checks, commits and pull requests. Returns whether a check has failed since the last edit.
fn record_work<'a>(stored: &mut StoredTask, steps: impl Iterator<Item = &'a Step>, results: &Results) -> bool {
    let (mut edits, mut read, mut searched) = (BTreeMap::<&str, (usize, Time)>::new(), Vec::new(), Vec::new());
    let (task, mut check_fails) = (&mut stored.task, false);
    for step in steps {
        if let StepKind::Note { kind: NoteKind::PullRequest, text } = &step.kind {
            task.pull_requests.push(text.to_string());
        }
        let StepKind::Call { call, acts } = &step.kind else { continue };
        let (outcome, clean, made) = match results.get(call).map(|result| &result.kind) {
            Some(StepKind::Result { outcome, errors, made, .. }) => (Some(*outcome), errors.is_empty(), &made[..]),
            _ => (None, true, &[][..]),
        };
        let took_effect = outcome.is_none_or(|outcome| outcome == Outcome::Ok);
        for act in acts {
            match act {
                Act::Read(path) if took_effect => read.push(&**path),
                Act::Search(pattern) if !step.delegated && pattern.len() <= 48 && !pattern.contains(['*', '\\']) => {
                    searched.push(format!("`{pattern}`"))
                }
                Act::Plan(plan) => stored.wrote_plan = Some(request::plan_hash(plan)),
                Act::Edit(path) if took_effect => {
                    let (count, time) = edits.entry(path).or_default();
                    (*count, *time, check_fails) = (*count + 1, step.time, false);
                }
                Act::Run(command) if outcome.is_some_and(|outcome| outcome != Outcome::Refused) => {
                    if !made.is_empty() {
                        let (requests, commits): (Vec<_>, Vec<_>) =
                            made.iter().cloned().partition(|made| made.contains('/'));
                        task.commits.extend(commits.into_iter().filter(|_| is_commit(command)));
                        task.pull_requests.extend(requests.into_iter().filter(|_| command.contains(" create")));
                    }
                    if let Some(command) = check(command) {
                        check_fails = !(took_effect && clean);
                        task.checks.retain(|earlier| earlier.command != command);
                        task.checks.push(Check { command, passed: !check_fails });
                    }
                }
                _ => {}
            }
        }
    }
    task.checks.drain(..task.checks.len().saturating_sub(4));
    task.pull_requests = distinct(std::mem::take(&mut task.pull_requests), 6);
    task.files_read =
        distinct(read.into_iter().filter(|path| !edits.contains_key(path)), 40).into_iter().map(Into::into).collect();
    let mut edits: Vec<_> = edits.into_iter().collect();
    edits.sort_by_key(|(_, (count, time))| (std::cmp::Reverse(*count), *time));
    (task.files, stored.edited_at) =
        edits.into_iter().take(MAX_FILES).map(|(path, (_, time))| (path.to_owned(), time)).unzip();
    if !searched.is_empty() {
        let text = format!("Searched for {}", distinct(searched, 3).join(", "));
        task.trace.push(Finding { kind: FindingKind::Investigated, text });
    }
    check_fails
}

/// The part of a command line that tests, builds or lints.
fn check(command: &str) -> Option<String> {
    const VERBS: &[&str] = &["test", "lint", "build", "check", "clippy", "vet", "typecheck", "verify", "nextest", "ci"];
    const CHECKERS: &[&str] =
        &["eslint", "golangci-lint", "jest", "mypy", "phpunit", "pytest", "rspec", "ruff", "tsc", "vitest"];
    const RUNNERS: &[&str] = &[
        "bazel", "bun", "cargo", "deno", "dotnet", "go", "gradle", "gradlew", "just", "make", "mise", "mix", "mvn",
        "npm", "npx", "pnpm", "poetry", "python", "python3", "swift", "task", "uv", "yarn",
    ];
    let checks = |words: &Vec<String>| {
        let names_check = |word: &String| {
            word.split([':', '-']).next().is_some_and(|verb| VERBS.contains(&verb)) || CHECKERS.contains(&word.as_str())
        };
        let program = file_name(&words[0]);
        CHECKERS.contains(&program)
            || (RUNNERS.contains(&program) && words.iter().skip(1).take(2).any(names_check) && words[1] != "ci")
    };
    let parts: Vec<String> = shell::commands(command).into_iter().filter(checks).map(|words| words.join(" ")).collect();
    (!parts.is_empty()).then(|| line(&parts.join(" && "), 140))
}

/// Records the best sentences of each kind, in the order in which they were said.
fn record_notes(task: &mut Task, turns: &[Turn]) {
    let planned: Vec<Note> = turns.iter().filter_map(request::plan).flat_map(notes::find).collect();
    let said = turns.iter().flat_map(|turn| turn.steps).flat_map(|step| {
        // Thinking tries ideas out, and a reply stands by them.
        let trust = if matches!(step.kind, StepKind::Thought { .. }) { 0.75 } else { 1.0 };
        step.notes().iter().map(move |note| (note.score * trust, note))
    });
    let mut ranked: Vec<_> = planned
        .iter()
        .map(|note| (note.score, note))
        .chain(said)
        .enumerate()
        .filter(|(_, (score, _))| *score >= 0.55)
        .collect();
    ranked.sort_by(|a, b| b.1.0.total_cmp(&a.1.0).then(b.0.cmp(&a.0)));
    let mut chosen: Vec<(usize, &Note, Vec<Term>)> = Vec::new();
    for (position, (_, note)) in ranked {
        let room = if matches!(note.cue, Cue::Cause | Cue::Choice) { 4 } else { 2 };
        if note.cue != Cue::Stock && chosen.iter().filter(|(_, other, _)| other.cue == note.cue).count() < room {
            let terms = words::term_set(&note.text);
            if chosen
                .iter()
                .all(|(_, _, other)| words::coverage(&terms, other).max(words::coverage(other, &terms)) < 0.6)
            {
                chosen.push((position, note, terms));
            }
        }
    }
    chosen.sort_by_key(|(position, ..)| *position);
    for (_, note, _) in chosen {
        let text = note.text.trim_end_matches(':').to_owned();
        match note.cue {
            Cue::Cause => task.trace.push(Finding { kind: FindingKind::Found, text }),
            Cue::Rejected => task.trace.push(Finding { kind: FindingKind::Rejected, text }),
            Cue::Choice => task.decisions.push(decision(&text)),
            Cue::Pattern => task.patterns.push(followed(text, task.files_read.iter().chain(&task.files))),
            Cue::Constraint | Cue::Stock => task.constraints.push(text),
        }
    }
}

fn decision(sentence: &str) -> Decision {
    match pattern!(r"^(.{20,}?),? (?:because|since) (.{10,})$").captures(sentence) {
        Some(parts) if parts[1].matches('(').count() == parts[1].matches(')').count() => {
            Decision { choice: parts[1].into(), reason: Some(parts[2].into()), source: None }
        }
        _ => Decision { choice: sentence.into(), reason: None, source: None },
    }
}

fn followed<'a>(text: String, mut files: impl Iterator<Item = &'a String>) -> Pattern {
    let file = files.find(|path| text.contains(file_name(path))).cloned();
    let number =
        pattern!(r"(?-u)(?:\.\w+:|\blines? )([0-9]{1,6})").captures(&text).and_then(|found| found[1].parse().ok());
    Pattern { line: number.filter(|_| file.is_some()), file, text }
}

/// The client's recap if it wrote one after the work, else the gist of the reply that closed the main work.
fn outcome(turns: &[Turn], opens_session: bool) -> String {
    let recap = turns[turns.len() - 1].steps.iter().rev().find_map(|step| match &step.kind {
        StepKind::Note { kind: NoteKind::Recap, text } if opens_session => {
            Some(line(text.trim_end_matches("(disable recaps in /config)"), 420))
        }
        _ => None,
    });
    let edits = |turn: &&Turn| turn.steps.iter().flat_map(Step::edited).count();
    // "Now the tests:" before a tool call closes nothing, and nor does a report that much work followed.
    let closes = |turn: &&Turn| {
        let afterwards = turn.steps.iter().rev().take_while(|step| !matches!(step.kind, StepKind::Reply { .. }));
        let calls = afterwards.filter(|step| !step.delegated && matches!(step.kind, StepKind::Call { .. })).count();
        turn.last_reply()
            .is_some_and(|reply| if reply.len() > 300 { calls < 3 } else { calls == 0 && !reply.ends_with(':') })
    };
    let answered = || turns.iter().filter(closes);
    let main = answered()
        .filter(|turn| turn.has_edits())
        .max_by_key(edits)
        .or_else(|| answered().find(|turn| turn.last_reply().is_some_and(|reply| reply.len() > 300)));
    let last = answered().next_back().filter(|last| {
        main.is_none_or(|main| !std::ptr::eq(main, *last) && last.last_reply().is_some_and(|reply| reply.len() > 20))
    });
    recap.unwrap_or_else(|| {
        let lengths = if main.is_some() { [400, 160] } else { [0, 320] };
        let gists =
            [main, last].into_iter().zip(lengths).filter_map(|(turn, length)| Some(gist(turn?.last_reply()?, length)));
        gists.filter(|gist| !gist.is_empty()).collect::<Vec<_>>().join(" … Finally: ")
    })
}

/// The first sentences of a reply that say something.
fn gist(reply: &str, length: usize) -> String {
    let filler = pattern!(
        r"(?i)^(?:here(?:'s| is| are)|let me|now let|summary|changes(?: made)?:?$|what (?:was|i) |would you|want me|should i|do you want|(?:all |the )?(?:[0-9]+ )?(?:[a-z]+ )?(?:tests?|checks?|lint|build|ci|everything)(?: and [a-z]+)? (?:(?:now|still|is|are) )?(?:pass|green|clean)|(?:the )?implementation is (?:now )?complete|(?:all )?done)"
    );
    let mut gist = String::new();
    for sentence in all_sentences(reply).map(|sentence| notes::without_preamble(&sentence)) {
        let label = sentence.split(' ').count() < 4 && !sentence.ends_with('.');
        if gist.len() + sentence.len().min(100) > length {
            break;
        } else if sentence.len() > 8 && !label && !filler.is_match(&sentence) {
            gist.extend([sentence.as_str(), if sentence.ends_with(['.', '!', '?', ':']) { " " } else { "; " }]);
        }
    }
    line(if gist.is_empty() { reply } else { gist.trim_end_matches([' ', ';', ':']) }, length)
}

fn tags(task: &Task) -> Vec<String> {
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
