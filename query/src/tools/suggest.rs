//! Which tools fit a project's topics or a prompt. When they may be said is the recall policy's matter.

use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_projector::sessions::Project;
use backstory_projector::words::{self, Term};
use backstory_schemas::Time;
use backstory_schemas::tool::Tool;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{command_words, pattern};
use crate::Memory;

const EXACT: u32 = 10;
const PARTIAL: u32 = 5;
const RECENT: u32 = 3;
const FREQUENT: u32 = 2;
/// A prompt with this many terms is about the first of them, and about each pair.
const BRIEF: usize = 14;

pub fn is_on(tool: &Tool, machine: &str) -> bool {
    let short = |name: &str| name.split('.').next().unwrap_or(name).to_lowercase();
    tool.machines.is_empty() || tool.machines.iter().any(|name| name == "all" || short(name) == short(machine))
}

/// A registered tool, ready to be matched.
pub struct KnownTool {
    pub tool: Tool,
    pub words: Vec<String>,
    /// Each in lower case, with its terms.
    keywords: Vec<(String, Vec<Term>)>,
    patterns: Vec<Regex>,
}

#[derive(Clone, Default)]
pub struct Uses {
    pub count: usize,
    pub last: Time,
    pub sessions: FxHashSet<u64>,
}

/// The tools that a project can use on this machine.
#[derive(Clone, Default)]
pub struct Toolbox {
    pub known: Arc<Vec<KnownTool>>,
    /// In the order of `known`.
    pub uses: Vec<Uses>,
    revision: Option<u64>,
    runs_seen: i64,
}

impl KnownTool {
    pub fn new(tool: Tool) -> Self {
        let keywords = tool
            .keywords
            .iter()
            .map(|keyword| (keyword.trim().to_lowercase(), words::term_set(&keyword.to_lowercase())));
        let patterns = tool.patterns.iter().filter_map(|source| pattern(source).ok()).collect();
        Self {
            words: command_words(&tool),
            keywords: keywords.filter(|(keyword, _)| !keyword.is_empty()).collect(),
            patterns,
            tool,
        }
    }

    pub fn is_run_by(&self, signature: &[impl AsRef<str>]) -> bool {
        !self.words.is_empty() && signature.iter().map(AsRef::as_ref).take(self.words.len()).eq(&self.words)
    }

    /// Whether a message, in lower case, names the tool itself rather than what it is for.
    pub fn is_named_in(&self, message: &str) -> bool {
        let names = [&self.words.join(" "), &self.tool.key, &self.tool.name].map(|name| name.to_lowercase());
        let is_a_name = |name: &String| {
            self.keywords.iter().all(|(keyword, _)| keyword != name) && !words::is_everyday(words::term(name))
        };
        names.iter().any(|name| has_words(message, name) && is_a_name(name))
    }
}

fn has_words(text: &str, words: &str) -> bool {
    let is_edge = |c: Option<char>| c.is_none_or(|c| !c.is_alphanumeric() || words::is_unspaced(c));
    !words.is_empty()
        && text
            .match_indices(words)
            .any(|(at, _)| is_edge(text[..at].chars().next_back()) && is_edge(text[at + words.len()..].chars().next()))
}

impl Toolbox {
    #[cfg(test)]
    pub fn of(tools: Vec<(Tool, Uses)>) -> Self {
        let (tools, uses): (Vec<_>, Vec<_>) = tools.into_iter().unzip();
        Self { known: Arc::new(tools.into_iter().map(KnownTool::new).collect()), uses, ..Self::default() }
    }

    /// The same tools, as if none had been run yet.
    pub fn unused(&self) -> Self {
        Self { uses: vec![Uses::default(); self.known.len()], ..self.clone() }
    }

    pub fn refreshed(&self, memory: &Memory, project: &Project) -> Result<Self> {
        let (revision, mut next) = (Some(memory.projections.tools.revision()), self.clone());
        if revision != self.revision {
            let machine = &memory.settings().machine;
            let approved = memory
                .registry()?
                .entries
                .into_values()
                .filter(|entry| entry.proposed_by.is_none())
                .map(|entry| entry.tool);
            let usable = approved
                .filter(|tool| is_on(tool, machine) && tool.project.as_ref().is_none_or(|root| *root == project.root));
            let known: Vec<KnownTool> = usable.map(KnownTool::new).collect();
            next = Self { uses: vec![Uses::default(); known.len()], known: known.into(), revision, runs_seen: 0 };
        }
        if !next.known.is_empty() {
            let (mut by_program, projects) =
                (FxHashMap::<&str, Vec<usize>>::default(), memory.projections.sessions.projects());
            let programs = next.known.iter().enumerate().filter_map(|(at, known)| Some((known.words.first()?, at)));
            programs.for_each(|(program, at)| by_program.entry(program).or_default().push(at));
            next.runs_seen = memory.projections.tools.each_run_after(next.runs_seen, |signature, session, time| {
                let here = || projects.of_owner(session).is_some_and(|other| other.root == project.root);
                for &at in by_program.get(signature[0].as_str()).into_iter().flatten() {
                    if next.known[at].is_run_by(signature) && (next.known[at].tool.project.is_none() || here()) {
                        let uses = &mut next.uses[at];
                        (uses.count, uses.last) = (uses.count + 1, uses.last.max(time));
                        uses.sessions.insert(session_hash(session));
                    }
                }
            })?;
        }
        Ok(next)
    }

    /// The tools that fit what was lately talked about, best first, with their points. Use only adds to a fit.
    /// `now` is when the project was last worked on.
    pub fn for_topics(&self, topics: &str, now: Time) -> Vec<(usize, u32)> {
        let topics = topics.to_lowercase();
        let (words, terms): (FxHashSet<&str>, _) =
            (topics.split(|c: char| !c.is_alphanumeric() || words::is_unspaced(c)).collect(), words::term_set(&topics));
        // A keyword that only begins a word of the topics, or the other way round, is a partial match.
        let starts: FxHashSet<&str> =
            words.iter().flat_map(|word| (4..=word.len()).filter_map(|end| word.get(..end))).collect();
        let is_one_word = |keyword: &str| keyword.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let points = |(keyword, own): &(String, Vec<Term>)| match words::coverage(own, &terms) {
            _ if words.contains(keyword.as_str()) => EXACT,
            1.0 if !is_one_word(keyword) && has_words(&topics, keyword) => EXACT,
            1.0 => PARTIAL,
            _ if starts.contains(keyword.as_str())
                || (5..keyword.len()).any(|end| keyword.get(..end).is_some_and(|start| words.contains(start))) =>
            {
                PARTIAL
            }
            _ => 0,
        };

        let score = |(at, known): (usize, &KnownTool)| {
            let (fit, uses): (u32, _) = (known.keywords.iter().map(points).sum(), &self.uses[at]);
            let recent = uses.count > 0 && now.since(uses.last) <= 7 * Time::DAY;
            (fit > 0).then_some((at, fit + RECENT * u32::from(recent) + FREQUENT * u32::from(uses.count > 10)))
        };
        // Past conversations touch on much that the next does not, so only keywords that the user chose count.
        let chosen = self.known.iter().enumerate().filter(|(_, known)| !known.tool.keywords_guessed);
        let mut scored: Vec<(usize, u32)> = chosen.filter_map(score).collect();
        scored.sort_by_key(|&(at, points)| std::cmp::Reverse((points, self.uses[at].count)));
        scored
    }

    pub fn most_used(&self) -> Vec<usize> {
        let is_chosen = |at: &usize| !self.known[*at].tool.keywords_guessed || self.uses[*at].count > 0;
        let mut order: Vec<usize> = (0..self.known.len()).filter(is_chosen).collect();
        order.sort_by_key(|&at| std::cmp::Reverse(self.uses[at].count));
        order
    }

    /// The tools whose pattern or keywords a prompt matches, best first, each with what matched. `is_common` tells
    /// the words that this project's prompts are full of: one of those alone is no match.
    pub fn for_prompt(&self, prompt: &str, is_common: impl Fn(Term) -> bool) -> Vec<(usize, String)> {
        // A word inside a path, an address or an identifier is not what the user is talking about.
        let lower = prompt.to_lowercase();
        let plain = lower.split_whitespace().filter(|word| {
            !word.trim_end_matches(['.', ',', '?', '!']).contains(['/', '_', '=', '.']) && !word.starts_with('-')
        });
        let terms = words::topical_terms(&plain.collect::<Vec<_>>().join(" "));
        let is_said = |(keyword, own): &&(String, Vec<Term>)| {
            let near = |terms: &[Term]| own.iter().all(|term| terms.contains(term));
            let literal = keyword.contains(['/', '_', '.']) && has_words(&lower, keyword);
            literal || (!own.is_empty() && terms.windows((own.len() + 1).min(terms.len()).max(1)).any(near))
        };
        let running = ["run", "rerun", "start", "launch"].map(words::term);
        // In a long prompt, most words are said in passing.
        let is_asked_for = |own: &[Term]| {
            let follows_run = |at: usize| {
                running.contains(&terms[at]) && terms[at + 1..].iter().take(2).any(|term| own.contains(term))
            };
            let is_subject = own.len() > 1 || terms.iter().take(2).any(|term| own.contains(term));
            (is_subject && terms.len() <= BRIEF) || (0..terms.len()).any(follows_run)
        };
        let fit = |(at, known): (usize, &KnownTool)| {
            if let Some(pattern) = known.patterns.iter().find(|pattern| pattern.is_match(prompt)) {
                return Some((usize::MAX, at, format!("the prompt matches its pattern {pattern}")));
            }
            let trusted = |(_, own): &&(String, Vec<Term>)| !known.tool.keywords_guessed || is_asked_for(own);
            let matched: Vec<_> = known.keywords.iter().filter(is_said).filter(trusted).collect();
            let worth: usize =
                matched.iter().flat_map(|(_, own)| own).map(|term| if is_common(*term) { 1 } else { 3 }).sum();
            let names = || matched.iter().map(|(keyword, _)| keyword.as_str()).collect::<Vec<_>>().join(", ");
            (worth >= 3).then(|| (worth, at, format!("the prompt has its keywords {}", names())))
        };
        let mut fits: Vec<_> = self.known.iter().enumerate().filter_map(fit).collect();
        fits.sort_by_key(|&(worth, at, _)| std::cmp::Reverse((worth, self.uses[at].count)));
        fits.into_iter().map(|(_, at, reason)| (at, reason)).collect()
    }
}
