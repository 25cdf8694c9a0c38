//! Matching a tool call against the command and path triggers of learnings.

use std::sync::OnceLock;

use anyhow::{Context, Result};
use backstory_ingest::{shell, sources};
use backstory_schemas::event::{Effect, ToolCall};
use backstory_schemas::learning::{Learning, Trigger};
use backstory_schemas::moment::{Moment, Stage};
use backstory_schemas::text::file_name;
use globset::{GlobBuilder, GlobMatcher};
use rustc_hash::FxHashMap;

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];
/// A glob is tried on each beginning of a command up to this many words, and on the whole.
const MAX_WORDS: usize = 24;
/// Those of git's options before the subcommand whose value is the next word.
const GIT_OPTIONS_WITH_VALUE: &[&str] = &["-C", "-c", "--git-dir", "--work-tree", "--namespace"];

/// A command glob's `*` matches anything; a path glob's stays within a folder.
fn compile(trigger: &Trigger) -> Result<Option<GlobMatcher>> {
    let (Trigger::Command(glob) | Trigger::Path(glob)) = trigger else { return Ok(None) };
    let built = GlobBuilder::new(glob.trim()).literal_separator(matches!(trigger, Trigger::Path(_))).build();
    let built = built.with_context(|| format!("{glob:?} is not a valid glob: put \\ before a literal [ or {{"))?;
    Ok(Some(built.compile_matcher()))
}

pub fn check_triggers(triggers: &[Trigger]) -> Result<()> {
    triggers.iter().try_for_each(|trigger| compile(trigger).map(drop))
}

/// The stretches of a glob that whatever it matches must hold.
pub(crate) fn fixed_parts(glob: &str) -> impl Iterator<Item = &str> {
    let outside_classes = glob.split(['[', '{', '\\']).next().unwrap_or_default();
    outside_classes.split(WILDCARDS).map(|part| part.trim_matches([' ', '/']))
}

/// The moment's tool call, with absolute paths.
pub(crate) fn call_of(moment: &Moment) -> ToolCall {
    let (Stage::BeforeTool { tool, input, .. } | Stage::AfterTool { tool, input, .. }) = &moment.stage else {
        return ToolCall::default();
    };
    let mut call = sources::describe_call(&moment.agent, tool, input);
    for effect in &mut call.effects {
        if let Effect::Edit { path, .. } = effect {
            *path = sources::absolute(&moment.cwd, path);
        }
    }
    call
}

/// A trigger's glob. Compiling thousands would take seconds, so that waits until its fixed part has matched.
struct Pattern {
    learning: usize,
    trigger: Trigger,
    /// The longest stretch without wildcards.
    fixed: String,
    matcher: OnceLock<Option<GlobMatcher>>,
}

impl Pattern {
    fn matches(&self, subject: &str) -> bool {
        let (Trigger::Command(glob) | Trigger::Path(glob)) = &self.trigger else { return false };
        if !glob.contains(WILDCARDS) {
            return subject == glob.trim().trim_end_matches('/');
        }
        let matcher = || self.matcher.get_or_init(|| compile(&self.trigger).ok().flatten());
        subject.contains(&self.fixed) && matcher().as_ref().is_some_and(|glob| glob.is_match(subject))
    }
}

/// The globs of some learnings. A match names its learning by its place among them.
#[derive(Default)]
pub(crate) struct Triggers {
    /// By program; under "" those that start with a wildcard.
    commands: FxHashMap<String, Vec<Pattern>>,
    paths: Vec<Pattern>,
}

impl Triggers {
    pub fn new(learnings: &[Learning]) -> Self {
        let mut all = Self::default();
        for (at, learning) in learnings.iter().enumerate() {
            for trigger in &learning.lesson.triggers {
                let (Trigger::Command(glob) | Trigger::Path(glob)) = trigger else { continue };
                let fixed = fixed_parts(glob).max_by_key(|part| part.len()).unwrap_or_default().into();
                let pattern = Pattern { learning: at, trigger: trigger.clone(), fixed, matcher: OnceLock::new() };
                if let Trigger::Path(_) = trigger {
                    all.paths.push(pattern);
                } else {
                    let program = glob.split_whitespace().next().filter(|word| !word.contains(WILDCARDS));
                    all.commands.entry(file_name(program.unwrap_or_default()).into()).or_default().push(pattern);
                }
            }
        }
        all
    }

    /// The learnings that a call's commands or edited files match, each with that trigger. `relative` gives a file's
    /// path in the project.
    pub fn of_call<'a>(
        &self,
        call: &'a ToolCall,
        relative: impl Fn(&'a str) -> Option<&'a str>,
    ) -> Vec<(usize, &Trigger)> {
        let commands = call.command().filter(|_| !self.commands.is_empty()).map(shell::commands).unwrap_or_default();
        let spellings = commands.into_iter().flat_map(|words| without_git_options(&words).into_iter().chain([words]));
        let by_command = spellings.flat_map(|words| self.of_command(&words));
        let by_path = call.edited().flat_map(|path| self.of_path(relative(path).unwrap_or(path), path));
        let mut found: Vec<_> = by_command.chain(by_path).map(|pattern| (pattern.learning, &pattern.trigger)).collect();
        found.dedup();
        found
    }

    /// The globs that match the simple command `words` or its beginning.
    fn of_command(&self, words: &[String]) -> Vec<&Pattern> {
        let (program, whole) = (file_name(&words[0]), words.join(" "));
        let of_program = [program, ""].into_iter().filter_map(|key| self.commands.get(key)).flatten();
        let mut patterns: Vec<&Pattern> = of_program.filter(|pattern| whole.contains(&pattern.fixed)).collect();
        if !patterns.is_empty() {
            let lengths = (1..=words.len()).filter(|&count| count <= MAX_WORDS || count == words.len());
            let beginnings = lengths.map(|count| words[..count].join(" "));
            // The trailing space lets `npm install *` match a bare `npm install`.
            let subjects: Vec<String> = beginnings.chain([whole + " "]).collect();
            let folder = words[0].len() - program.len();
            let matches = |pattern: &Pattern, subject: &str| {
                pattern.matches(subject) || (folder > 0 && pattern.matches(&subject[folder..]))
            };
            patterns.retain(|pattern| subjects.iter().any(|subject| matches(pattern, subject)));
        }
        patterns
    }

    /// The globs that match a file's path in the project, its absolute path, its name or a folder above it.
    fn of_path(&self, relative: &str, absolute: &str) -> Vec<&Pattern> {
        let folders = relative.match_indices('/').map(|(at, _)| &relative[..at]);
        let subjects: Vec<&str> = folders.chain([relative, absolute, file_name(relative)]).collect();
        let matches = |pattern: &&Pattern| {
            absolute.contains(&pattern.fixed) && subjects.iter().any(|subject| pattern.matches(subject))
        };
        self.paths.iter().filter(matches).collect()
    }
}

/// `git -C app push` is a `git push`. None if the command is spelled that way already.
fn without_git_options(words: &[String]) -> Option<Vec<String>> {
    let mut subcommand = 1;
    while let Some(option) = words.get(subcommand).filter(|word| word.starts_with('-')) {
        subcommand += 1 + usize::from(GIT_OPTIONS_WITH_VALUE.contains(&option.as_str()));
    }
    let rest = words.get(subcommand..).filter(|_| subcommand > 1 && file_name(&words[0]) == "git")?;
    Some([&words[..1], rest].concat())
}

#[cfg(test)]
mod tests {
    use backstory_projector::learnings::triggers;
    use backstory_schemas::learning::{LearningKind, Lesson, Standing, Voice};

    use super::*;

    #[test]
    fn a_rule_against_force_pushing_matches_every_way_to_do_it_and_no_other_push() {
        let text = "Never force push";
        let lesson = Lesson::new(LearningKind::Rule, Voice::Said, 0.9, text);
        let matcher = Triggers::new(&[Learning {
            id: Default::default(),
            lesson: Lesson { triggers: triggers::of(text, None, &[]), ..lesson },
            standing: Standing::Active,
            project: None,
            author: None,
            time: Default::default(),
            sources: Vec::new(),
            superseded_by: None,
        }]);
        for (line, forces) in [
            ("git push --force", true),
            ("git push origin main --force-with-lease=main", true),
            ("git push -f origin main", true),
            ("git push -uf origin main", true),
            ("git push origin +main", true),
            ("cd app && /usr/bin/git -C web -c a=b push origin +HEAD:main | tail", true),
            ("git push -u origin fix-typo", false),
            ("git push -u origin f", false),
            ("git push --follow-tags origin feature/c++-fix", false),
            ("git push --no-force-with-lease origin no-force", false),
            ("git push && rm -f notes", false),
            ("git fetch -f origin +main", false),
        ] {
            let call = ToolCall { effects: vec![Effect::Run { command: line.into() }], ..ToolCall::default() };
            assert_eq!(!matcher.of_call(&call, Some).is_empty(), forces, "{line}");
        }
    }
}
