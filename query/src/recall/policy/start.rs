//! At the start of a session and after a compaction: the rules, the traps, and where the work stands.

use backstory_projector::words::{self, Term};
use backstory_schemas::learning::{Learning, Voice};
use backstory_schemas::moment::Ground;
use backstory_schemas::task::{Held, TaskStatus};
use rustc_hash::FxHashSet;

use super::Policy;
use crate::recall::files::Votes;
use crate::recall::hint::{Heading, Hint, Reason, quote};
use crate::recall::learning_index::repeats;
use crate::recall::state::State;
use crate::recall::task_index::{IndexedTask, TaskIndex};
use backstory_schemas::text::file_name;

/// The share of the session's budget that rules may take at the start. The rest is kept for when something bears.
const RULES_SHARE: f32 = 0.64;
/// Of the rules that were found in the user's words, and that they have not approved.
const MAX_CORRECTIONS: usize = 5;
const MAX_TASKS: usize = 3;
const LIKELY_FILES: usize = 5;
const TRUNKS: &[&str] = &["main", "master", "trunk", "develop", ""];
/// The latest work is chosen among this many tasks.
const CONSIDERED: usize = 40;
/// After this many other sessions, unfinished work has been dropped, or finished by hand.
const UNFINISHED_FOR_SESSIONS: usize = 10;

impl Policy<'_> {
    pub(super) fn start(&self, state: &mut State) -> Vec<Hint> {
        state.started = true;
        if !self.settings.session_start {
            return Vec::new();
        }
        let mut hints = self.standing_rules(state);
        hints.extend(self.recurring_traps(state));
        if !self.is_subagent {
            hints.extend(self.latest_work(state));
            hints.extend(self.tools_for_topics(state));
        }
        let hints = self.spend(state, hints);
        state.warnings.extend(hints.iter().filter(|hint| hint.heading == Heading::Traps).map(|hint| hint.item.id));
        hints
    }

    fn standing_rules(&self, state: &State) -> Vec<Hint> {
        if self.learnings.rules.is_empty() {
            return Vec::new();
        }
        let instructions: Vec<Vec<Term>> =
            self.world.instructions().lines().map(words::term_set).filter(|terms| !terms.is_empty()).collect();
        let is_told =
            |at: usize| instructions.iter().any(|line| words::coverage(&self.learnings.terms[at], line) >= 0.8);
        let budget = self.settings.session_budget.saturating_mul(4).min(super::MAX_ANSWER_BYTES + 1000);
        let (mut hints, mut room, mut corrections) = (Vec::new(), (budget as f32 * RULES_SHARE) as usize, 0);
        for &at in &self.learnings.rules {
            let learning = &self.learnings.learnings[at];
            let Some((heading, reason)) = place_at_start(learning) else { continue };
            let is_wanted = (heading != Heading::Corrections || corrections < MAX_CORRECTIONS)
                && self.is_new_to_agent(state, learning)
                && state.may_say(learning.id, self.settings);
            if !is_wanted || is_told(at) {
                continue;
            }
            let hint = Hint::learning(learning, learning.lesson.confidence, reason).under(heading);
            if hint.bytes() > room && heading != Heading::Golden {
                break;
            }
            room = room.saturating_sub(hint.bytes());
            corrections += usize::from(heading == Heading::Corrections);
            hints.push(hint);
        }
        hints
    }

    fn is_on_trunk(&self) -> bool {
        TRUNKS.contains(&self.branch)
    }

    /// Puts before a hint the files that work here is likely to change. Work on a branch goes on where it was, busy files
    /// stay busy, and a new branch is named for its subject.
    fn add_likely_files(&self, state: &State, hint: &mut Hint) {
        let on_branch = self.news(state).filter(|task| task.stored.task.branch == self.branch);
        let subject = TaskIndex::terms(if self.is_on_trunk() { "" } else { file_name(self.branch) });
        let on_subject = self.tasks.matching(&subject, |task| self.is_news(state, task));
        let votes = Votes::default()
            .with(on_branch, if self.is_on_trunk() { 0.3 } else { 2.5 })
            .with(self.news(state), 0.3)
            .with(
                on_subject.iter().map(|found| found.task),
                on_subject.first().map_or(0.0, |best| best.shared.min(1.0)),
            );
        let mut names = Vec::new();
        for (file, session) in votes.top(LIKELY_FILES) {
            // One that is not here may be on a branch that is not yet merged.
            names.push(if self.world.exists(file) { file.into() } else { format!("{file} (not here)") });
            if !hint.item.sessions.iter().any(|known| known == session) {
                hint.item.sessions.push(session.into());
            }
        }
        hint.files_line = (!names.is_empty()).then(|| format!("Files in play lately: {}.", names.join(", ")));
    }

    /// What was left unfinished on this branch, if that is the last thing done on it.
    fn unfinished<'a>(&'a self, state: &'a State) -> Option<&'a IndexedTask> {
        let (mut later_sessions, mut tasks) = (FxHashSet::default(), self.news(state));
        let last = tasks.find(|task| {
            later_sessions.insert(&task.stored.task.session);
            task.stored.task.branch == self.branch
        })?;
        let task = &last.stored.task;
        let is_open = matches!(task.status, TaskStatus::Partial | TaskStatus::Question) && !task.shared;
        // A question that changed nothing is not work to go on with, unless it is all that there is.
        let matters = !task.files.is_empty() || !self.is_on_trunk() || later_sessions.len() == 1;
        (is_open && matters && later_sessions.len() <= UNFINISHED_FOR_SESSIONS).then_some(last)
    }

    fn latest_work(&self, state: &State) -> Vec<Hint> {
        // Work is done on branches and merged, so on the trunk the latest work is that of any branch.
        let on_branch = |task: &IndexedTask| !self.is_on_trunk() && task.stored.task.branch == self.branch;
        let is_done = |task: &&IndexedTask| task.stored.task.status == TaskStatus::Complete;
        let own = self.news(state).filter(|task| on_branch(task)).filter(is_done).take(CONSIDERED);
        let mut finished: Vec<&IndexedTask> = own.chain(self.news(state).filter(is_done).take(CONSIDERED)).collect();
        // Work that changed files says more of where things stand than a question that was answered.
        finished.sort_by_key(|task| task.stored.task.files.is_empty());
        let mut titles = FxHashSet::default();
        let distinct =
            self.unfinished(state).into_iter().chain(finished).filter(|task| titles.insert(&task.stored.task.title));
        let with_fate = distinct.map(|task| (task, self.world.held(&task.stored)));
        let standing = with_fate.filter(|(_, held)| !held.as_ref().is_some_and(Held::is_reversed)).take(MAX_TASKS);
        let has_more = self.news(state).nth(MAX_TASKS).is_some();
        let mut hints = Vec::new();
        for (indexed, held) in standing.filter(|(task, _)| state.may_say(task.stored.task.id, self.settings)) {
            let task = &indexed.stored.task;
            let outcome = (hints.is_empty() && task.status == TaskStatus::Complete && !task.outcome.is_empty())
                .then(|| format!("Outcome: {}", quote(&task.outcome, 140)));
            let changes =
                self.changes_sentence(indexed, if has_more && !hints.is_empty() { 1 } else { 2 }, held.as_ref());
            let words = if on_branch(indexed) { "the latest work on this branch" } else { "the project's latest work" };
            let details: Vec<String> = outcome.into_iter().chain(changes).collect();
            hints.push(
                Hint::task(task, &details, 1.0, Reason::new(Ground::LatestWork, words)).under(Heading::LatestWork),
            );
        }
        if let Some(first) = hints.first_mut().filter(|_| has_more) {
            self.add_likely_files(state, first);
        }
        hints
    }
}

/// None for a learning that waits for its moment: an agent's, or one that the user stored for a command or a path.
fn place_at_start(learning: &Learning) -> Option<(Heading, Reason)> {
    let lesson = &learning.lesson;
    let was_said = learning.sources.iter().any(|source| source.session.is_some());
    match lesson.voice {
        _ if lesson.golden => Some((Heading::Golden, Reason::new(Ground::GoldenRule, "a golden rule"))),
        Voice::User if was_said => {
            let words = format!(
                "the user approved it, and said it in {}",
                backstory_schemas::text::count(repeats(learning), "session")
            );
            Some((Heading::Approved, Reason::new(Ground::StandingRule, words)))
        }
        Voice::User if lesson.triggers.is_empty() => {
            Some((Heading::Approved, Reason::new(Ground::StandingRule, "the user stored it")))
        }
        Voice::Said => Some((Heading::Corrections, Reason::new(Ground::StandingRule, "a standing correction"))),
        _ => None,
    }
}
