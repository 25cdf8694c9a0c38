//! For a question of how to run something: the command that last did it.

use backstory_ingest::shell::{self, Command, Verdict};
use backstory_projector::story::errors;
use backstory_projector::text::{Doc, Role};
use backstory_projector::words;
use backstory_schemas::event::{Body, Outcome};
use backstory_schemas::search::PastCommand;

use super::Searching;
use super::parse::WordSet;
use crate::texts::events_of;

/// Words that make a question one about a command, and do not say which.
const ASKING: &str = "run command use";
/// Words by which a question asks for a check.
const CHECKING: &str = "test lint typecheck";
/// Their arguments are any files and messages, so they fit only a question that names them.
const HOUSEKEEPING: [&str; 8] = ["git", "gh", "rm", "mv", "cp", "mkdir", "chmod", "touch"];
/// A command must have this much of the question, and nearly as much as the one that has most.
const LEAST_COVERAGE: f32 = 0.7;
const NEARLY: f32 = 0.95;
/// How many of the latest fitting commands are looked at.
const TRIED: usize = 30;
/// A result comes within this many frames of its call. A frame that is captured live can be one row.
const FRAMES_TO_RESULT: usize = 12;
/// Of a longer line, only the command that fits is shown.
const LONGEST_LINE: usize = 200;

impl Searching<'_> {
    pub(super) fn last_command(&mut self) -> Option<PastCommand> {
        if !self.query.asks.command {
            return None;
        }
        let (view, matches) = (self.view, &self.matches);
        let telling: WordSet = !self.query.spelled_by(&words::term_set(ASKING));
        let has_unknown_word = matches.words.iter().any(|word| word.holders.is_empty());
        let coverage =
            |words: WordSet| matches.coverage(words & telling) / matches.coverage(telling & self.all_words());
        let commands = matches.blocks.iter().filter(|found| view.block(found.doc).role == Role::Command);
        let best = commands.clone().map(|found| coverage(found.words)).fold(0.0, f32::max);
        if best < LEAST_COVERAGE || has_unknown_word {
            return None;
        }
        let mut fitting: Vec<Doc> =
            commands.filter(|found| coverage(found.words) >= NEARLY * best).map(|found| found.doc).collect();
        fitting.sort_by_cached_key(|doc| std::cmp::Reverse((view.time(*doc), view.id(*doc))));
        let mut unproven = None;
        for doc in fitting.into_iter().take(TRIED) {
            match self.run_of(doc, telling) {
                Some(run) if run.passed => return Some(run),
                run => unproven = unproven.or(run),
            }
        }
        unproven
    }

    fn all_words(&self) -> WordSet {
        WordSet::MAX.unbounded_shr(WordSet::BITS - self.query.words.len() as u32)
    }

    /// The command of this block that the question names, unless it failed or only looked around.
    fn run_of(&mut self, doc: Doc, telling: WordSet) -> Option<PastCommand> {
        let event = self.texts.event(doc)?;
        let Body::ToolCall(call) = &event.body else { return None };
        let line = call.command()?.trim();
        let named = |text: &str| self.query.spelled_by(&words::term_set(text)) & telling;
        let fit = |command: &Command| self.matches.coverage(named(&command.text()));
        let is_fitting = |command: &Command| {
            command.does_work()
                && fit(command) > 0.0
                && (command.is_check() || named(CHECKING) == 0)
                && (!HOUSEKEEPING.contains(&command.program()) || named(command.program()) != 0)
        };
        shell::parse(line).iter().find(|command| is_fitting(command))?;
        let (outcome, output) = self.result_of(doc, &call.id)?;
        let fitting = shell::judge(line, outcome, &output).into_iter().filter(|(command, _)| is_fitting(command));
        let (command, verdict) = fitting.max_by(|a, b| fit(&a.0).total_cmp(&fit(&b.0)))?;
        let passed = match verdict {
            Verdict::Passed => true,
            Verdict::Masked if outcome == Outcome::Ok && errors::find(&output, false).is_empty() => false,
            _ => return None,
        };
        let command = if line.len() <= LONGEST_LINE && !line.contains('\n') { line.into() } else { command.text() };
        (command.len() <= 2 * LONGEST_LINE).then_some(PastCommand { id: event.id, command, time: event.time, passed })
    }

    fn result_of(&self, doc: Doc, call: &str) -> Option<(Outcome, String)> {
        let (log, projects) = (&self.memory.log, self.memory.projections.sessions.projects());
        let (session, _) = projects.owner_with_hash(self.view.block(doc).owner)?;
        let (snapshot, first) = (log.snapshot(), self.view.address(doc).frame());
        let offsets = log.frames_of(session).into_iter().filter(|offset| *offset >= first).take(FRAMES_TO_RESULT);
        offsets.filter_map(|offset| snapshot.frame(offset)).find_map(|frame| {
            let rows = frame.rows().enumerate().filter(|(_, row)| row.json.contains(call));
            rows.flat_map(|(number, _)| events_of(&frame, number)).find_map(|event| match event.body {
                Body::ToolResult { call: answered, text, outcome } if answered == call => Some((outcome, text)),
                _ => None,
            })
        })
    }
}
