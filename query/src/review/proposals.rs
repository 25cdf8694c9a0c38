//! Checking what a model proposes against what the user said, and listing what waits for their approval.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use backstory_projector::prompts::Prompt;
use backstory_projector::sessions::Project;
use backstory_schemas::Id;
use backstory_schemas::learning::{Learning, LearningFilter, LearningKind, Lesson, Standing, Trigger, Voice};
use backstory_schemas::review::{Draft, DraftQuote, ListProposals, ListRules, Proposal, Quote, Refusal, code_of};
use backstory_schemas::text::line;
use rustc_hash::FxHashSet;

use crate::Memory;
use crate::recall::learning_index::LearningIndex;
use crate::triggers::check_triggers;

const MAX_PROPOSALS: usize = 200;
const MAX_QUOTES: usize = 100;
const MAX_TRIGGERS: usize = 12;
/// A rule is told whole or not at all, at the start of every session.
const MAX_TEXT_CHARACTERS: usize = 400;
const MAX_QUOTE_CHARACTERS: usize = 400;
/// Fewer bytes stand in too many prompts to show anything, unless they are the whole prompt.
const MIN_QUOTE_BYTES: usize = 8;
/// Above the floor for keeping a learning, and below what the user's own word gets.
const CONFIDENCE: f32 = 0.8;

/// A proposal whose quotes hold.
pub struct Checked {
    pub lesson: Lesson,
    /// Oldest first, one for each prompt.
    pub quotes: Vec<Quote>,
}

/// Lower case, with one kind of space and of quotation mark: a model copies words faithfully, and not those.
fn comparable(text: &str) -> String {
    let text = text.to_lowercase().replace(['‘', '’', '“', '”', '"', '`'], "'");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A project's prompts, ready for quotes to be looked up.
struct Said {
    prompts: Vec<(Prompt, String)>,
}

impl Said {
    /// Whether `words` hold the quote. An ellipsis in it stands for words that were left out.
    fn holds(words: &str, quote: &str) -> bool {
        let pieces =
            quote.split('…').flat_map(|piece| piece.split("...")).map(str::trim).filter(|piece| !piece.is_empty());
        let mut rest = words;
        let is_telling = pieces.clone().any(|piece| piece.len() >= MIN_QUOTE_BYTES)
            || words.trim_end_matches(['.', '!', '?', '。']) == quote.trim_end_matches(['.', '!', '?', '。']);
        is_telling && pieces.into_iter().all(|piece| rest.split_once(piece).map(|(_, after)| rest = after).is_some())
    }

    /// The prompt that a quote names, and each repeat of it.
    fn find(&self, quote: &DraftQuote) -> Result<Vec<Quote>> {
        let (wanted, shown) = (comparable(&quote.text), line(&quote.text, 80));
        ensure!(!wanted.is_empty(), "a quote has no text");
        let (prompt, _) = match quote.id.as_deref().map(str::trim).filter(|id| !id.is_empty()) {
            Some(id) => {
                let id: Id = id.parse().map_err(anyhow::Error::msg)?;
                let named = self.prompts.iter().find(|(prompt, _)| prompt.id == id);
                let named = named.with_context(|| format!("{id} is no prompt of the user's in this project"))?;
                ensure!(
                    Self::holds(&named.1, &wanted),
                    "the user did not say {shown:?} in {id}: copy a few of their own words exactly, and nothing that they pasted"
                );
                named
            }
            None => (self.prompts.iter().rfind(|(_, words)| Self::holds(words, &wanted))).with_context(|| {
                format!("the user did not say {shown:?} in this project: copy a few of their own words exactly")
            })?,
        };
        let repeats =
            self.prompts.iter().filter(|(other, words)| other.wording == prompt.wording && Self::holds(words, &wanted));
        let quoted = |(prompt, _): &(Prompt, String)| Quote {
            id: prompt.id,
            time: prompt.time,
            session: prompt.session.clone(),
            // The whole prompt where it is short, so that the user sees whether the words were taken out of context.
            text: line(
                if prompt.words.chars().count() <= 160 { &prompt.words } else { &quote.text },
                MAX_QUOTE_CHARACTERS,
            ),
        };
        Ok(repeats.map(quoted).collect())
    }
}

fn triggers(draft: &Draft) -> Result<Vec<Trigger>> {
    let given = |texts: &[String]| -> Vec<String> {
        texts.iter().map(|text| line(text, 200)).filter(|text| !text.is_empty()).collect()
    };
    let paths = given(&draft.paths).into_iter().map(|glob| Trigger::Path(glob.trim_start_matches("./").into()));
    let commands = given(&draft.commands).into_iter().map(Trigger::Command);
    let all: Vec<Trigger> =
        commands.chain(paths).chain(given(&draft.phrases).into_iter().map(Trigger::Phrase)).collect();
    ensure!(all.len() <= MAX_TRIGGERS, "it has more than {MAX_TRIGGERS} triggers: keep those that matter most");
    check_triggers(&all)?;
    Ok(all)
}

fn check(draft: &Draft, said: &Said, learnings: &[Learning]) -> Result<Checked> {
    let text = line(&draft.text, usize::MAX);
    ensure!(!text.is_empty(), "it has no text");
    ensure!(
        text.chars().count() <= MAX_TEXT_CHARACTERS,
        "its text is over {MAX_TEXT_CHARACTERS} characters: split or shorten it"
    );
    ensure!(!draft.quotes.is_empty(), "it has no quote: add the user's own words that show it");
    ensure!(draft.quotes.len() <= MAX_QUOTES, "it has more than {MAX_QUOTES} quotes");
    let replaces = match draft.retires.as_deref().map(str::trim).filter(|id| !id.is_empty()) {
        Some(id) => {
            let id: Id = id.parse().map_err(anyhow::Error::msg)?;
            let is_named =
                |learning: &&Learning| learning.id == id || learning.sources.iter().any(|source| source.id == id);
            let held = learnings.iter().find(is_named).filter(|learning| learning.standing == Standing::Active);
            Some(held.with_context(|| format!("`retires` names {id}, which is no rule in force in this project"))?.id)
        }
        None if draft.kind == LearningKind::Retirement => {
            bail!("a retirement needs `retires`, the id of the held rule")
        }
        None => None,
    };
    let mut quotes = Vec::new();
    for quote in &draft.quotes {
        quotes.extend(said.find(quote)?);
    }
    quotes.sort_by_key(|quote| (quote.time, quote.id));
    quotes.dedup_by_key(|quote| quote.id);
    // Of a canned prompt's many repeats, the latest are enough.
    quotes.drain(..quotes.len().saturating_sub(MAX_QUOTES));
    let lesson = Lesson::new(draft.kind, Voice::Agent, CONFIDENCE, text);
    Ok(Checked { lesson: Lesson { triggers: triggers(draft)?, proposed: true, replaces, ..lesson }, quotes })
}

impl Memory {
    /// Sorts drafts into those that may be stored and those that are refused.
    pub fn check_drafts(&self, project: &Project, drafts: &[Draft]) -> Result<(Vec<Checked>, Vec<Refusal>)> {
        ensure!(drafts.len() <= MAX_PROPOSALS, "send at most {MAX_PROPOSALS} proposals at a time");
        let settings = self.settings();
        let with_words = |prompt: Prompt| {
            let words = comparable(&settings.policy.redactor.text(&prompt.words));
            (prompt, words)
        };
        let prompts = self.prompts_of(project)?.into_iter().filter(|prompt| !self.is_excluded(&prompt.session));
        let said = Said { prompts: prompts.map(with_words).collect() };
        let learnings = self.learnings_of(&self.projections.learnings.statements(), project);
        let (mut checked, mut refused) = (Vec::new(), Vec::new());
        for (at, draft) in drafts.iter().enumerate() {
            match check(draft, &said, &learnings) {
                Ok(proposal) => checked.push(proposal),
                Err(error) => {
                    refused.push(Refusal { number: at + 1, text: line(&draft.text, 80), reason: format!("{error:#}") })
                }
            }
        }
        Ok((checked, refused))
    }

    /// The user's words behind a learning, oldest first.
    pub fn quotes_of(&self, learning: &Learning) -> Result<Vec<Quote>> {
        let (mut quotes, mut seen) = (Vec::new(), FxHashSet::default());
        for source in &learning.sources {
            quotes
                .extend(self.projections.prompts.quotes(source.id)?.into_iter().filter(|quote| seen.insert(quote.id)));
        }
        quotes.sort_by_key(|quote| quote.time);
        Ok(quotes)
    }

    /// The project's own rules that the user stands behind, the most repeated first.
    pub fn approved_rules(&self, list: &ListRules) -> Result<Vec<Learning>> {
        let filter = LearningFilter { project: Some(list.project.clone()), ..LearningFilter::default() };
        let index = LearningIndex::new(self.learnings(&filter)?);
        let rules = index.rules.iter().map(|at| &index.learnings[*at]);
        Ok(rules.filter(|rule| rule.lesson.voice == Voice::User && rule.project.is_some()).cloned().collect())
    }

    /// All that waits for the user's approval, the most repeated first.
    pub fn proposals(&self, list: &ListProposals) -> Result<Vec<Proposal>> {
        let learnings =
            self.learnings(&LearningFilter { project: list.project.clone(), ..LearningFilter::default() })?;
        let mut proposals = Vec::new();
        for learning in learnings.iter().filter(|learning| learning.standing == Standing::Suggested) {
            let quotes = self.quotes_of(learning)?;
            let replaces = learning.lesson.replaces.and_then(|id| learnings.iter().find(|old| old.id == id)).cloned();
            let (code, times_said) = (code_of(learning), quotes.len());
            proposals.push(Proposal { code, learning: learning.clone(), quotes, times_said, replaces });
        }
        proposals.sort_by_key(|proposal| (Reverse(proposal.times_said), proposal.learning.time, proposal.learning.id));
        Ok(proposals)
    }
}
