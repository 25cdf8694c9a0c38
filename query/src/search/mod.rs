//! Search: finding the passages that answer a query.
//!
//! 1. [`words`] scores every block and session from the index, and [`meaning`] finds the blocks nearest by vectors.
//! 2. [`shortlist`] weighs the best of those with their turns and sessions, still without reading any text.
//! 3. The most promising are read and [`cut`] into passages, which [`ranking`] scores by their [`features`].
//! 4. [`hits`] groups the blocks by task.
//!
//! None of these steps knows how many hits are wanted, so pages never overlap. Beyond the blocks that were ranked by
//! their passages come the rest of the shortlist, and then all other matches.

mod absent;
mod command;
mod cues;
mod cut;
mod features;
mod gist;
mod hits;
mod lines;
mod meaning;
mod parse;
mod passage;
mod period;
mod ranking;
mod scope;
mod shortlist;
mod words;

use anyhow::{Result, ensure};
use backstory_projector::text::{Doc, Role, View};
use backstory_schemas::learning::Learning;
use backstory_schemas::search::{Found, Mode, Search};
use rustc_hash::FxHashSet;

use self::features::Weighing;
use self::hits::Hits;
use self::meaning::Meaning;
use self::parse::Query;
use self::ranking::{Ranked, Ranking, Read};
use self::scope::Scope;
use self::shortlist::{Candidate, Shortlist};
use self::words::Matches;
use crate::Memory;
use crate::texts::Texts;

const MAX_QUERY_BYTES: usize = 64 << 10;
/// How many blocks of prose are ranked by their passages, for a sentence and for keywords.
const PROSE_FOR_A_SENTENCE: usize = 32;
const PROSE_FOR_KEYWORDS: usize = 12;
/// Code and output take ten times as long to read. More of them are read only where there is too little prose.
const CODE_READ: usize = 4;
const FEWEST_READ: usize = 10;
/// What a screen shows below a known fix, or if so much of the query stands nowhere that hits are about something else.
const HITS_IN_DOUBT: usize = 3;
const MOST_FIXES: usize = 2;

/// One search, once the index has been asked.
struct Searching<'a> {
    memory: &'a Memory,
    view: &'a View,
    scope: &'a Scope<'a>,
    query: &'a Query,
    matches: Matches,
    meaning: Option<Meaning>,
    texts: Texts<'a>,
}

impl Memory {
    pub fn search(&self, search: &Search) -> Result<Found> {
        ensure!(search.query.len() <= MAX_QUERY_BYTES, "the query is longer than 64 KB: search for a part of it");
        let (scope, view) = (&Scope::of(self, search)?, &*self.projections.text.view()?);
        if search.mode == Mode::Regex {
            return lines::search(self, view, scope);
        }
        let query = &Query::parse(&search.query, view)?;
        let by_words = || words::matches(view, query, scope);
        let (matches, meaning) = match search.mode {
            Mode::Semantic => (Matches::default(), Some(Meaning::of(self, scope)?)),
            // A query for one identifier or an exact phrase has no meaning to look for.
            Mode::Hybrid if !query.is_literal && self.settings().vectors.is_some() => std::thread::scope(|threads| {
                let matches = threads.spawn(by_words);
                let meaning = Meaning::of(self, scope).ok().filter(|meaning| !meaning.nearest.is_empty());
                anyhow::Ok((matches.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, meaning))
            })?,
            _ => (by_words()?, None),
        };
        let texts = Texts::new(view, self.log.snapshot());
        Searching { memory: self, view, scope, query, matches, meaning, texts }.answer()
    }
}

impl Searching<'_> {
    fn answer(mut self) -> Result<Found> {
        let Self { memory, view, scope, query, .. } = self;
        let (search, program_runs) = (scope.search, &*memory.projections.tasks.program_runs()?);
        let (matches, meaning) = (&self.matches, self.meaning.as_ref());
        let candidates = Shortlist { view, query, scope, matches, meaning, program_runs }.candidates()?;
        let mut listed: FxHashSet<Doc> = candidates.iter().map(|candidate| candidate.doc).collect();
        let weighing = match self.meaning {
            _ if query.is_sentence && candidates.iter().all(|candidate| !candidate.session_has_calls) => Weighing::Talk,
            Some(_) => Weighing::WithMeaning,
            None => Weighing::Words,
        };
        let (blocks, unread) = self.read_most_promising(candidates)?;

        let mut hits = Hits::new(memory, query, search);
        let ranking = Ranking { query, weighing, blocks };
        let (ranked, screenful) = ranking.rank(|candidate| hits.is_reversed(candidate))?;
        let mut absent = self.absent_words()?;
        let is_first_page = search.offset == 0 && search.kinds.is_empty();
        let fixes = if is_first_page { self.known_fixes()? } else { Vec::new() };
        // What differs from one occurrence of a known error to the next is no news.
        absent.retain(|_| fixes.is_empty());
        let limit = match search.limit {
            0 if !fixes.is_empty() => HITS_IN_DOUBT,
            0 if absent.len() * 3 >= query.words.len().max(1) => HITS_IN_DOUBT,
            0 => screenful,
            limit => limit,
        };
        // The hit after the last tells whether there are more.
        let wanted = search.offset.saturating_add(limit).saturating_add(1);
        ranked.into_iter().for_each(|ranked| hits.push(ranked));
        self.read_on(&mut hits, wanted, unread)?;
        if hits.len() < wanted {
            let others = self.others(&mut listed)?;
            self.read_on(&mut hits, wanted, others.into_iter().map(|doc| Candidate::without_evidence(view, doc)))?;
        }

        let command = is_first_page.then(|| self.last_command()).flatten();
        Ok(Found { absent, fixes, command, ..hits.page(limit, weighing)? })
    }

    fn known_fixes(&self) -> Result<Vec<Learning>> {
        let search = self.scope.search;
        // A learning belongs to no one session or agent, and a single word is no error.
        if self.query.words.len() < 2 || search.session.is_some() || search.agent.is_some() {
            return Ok(Vec::new());
        }
        let project = search.project.as_deref().map(|name| self.memory.project_named(name)).transpose()?;
        let mut fixes = self.memory.fixes_for(project.as_deref(), &search.query)?;
        fixes.truncate(MOST_FIXES);
        Ok(fixes)
    }

    /// None if the block has nothing to show.
    fn read(&mut self, candidate: Candidate) -> Result<Option<Read>> {
        let Some(text) = self.texts.text(candidate.doc)? else { return Ok(None) };
        let query = self.query;
        let (change, message) = match candidate.block.role {
            _ if !query.phrases.is_empty() => (None, None),
            Role::Edit | Role::Document => {
                (self.texts.event(candidate.doc).and_then(|event| gist::change_of(&event, &text, query)), None)
            }
            // A keyword may stand anywhere in a command, but only its message answers a question.
            Role::Commit if query.is_sentence => (None, gist::message_of(&text)),
            _ => (None, None),
        };
        let within = change.as_ref().map(|change| change.span.clone()).or(message).unwrap_or(0..text.len());
        let passages = passage::passages(&text, within, &candidate, query, &self.matches);
        Ok((!passages.is_empty()).then_some(Read { candidate, text, change, passages }))
    }

    /// Returns the blocks that were read, and the candidates that are left.
    fn read_most_promising(&mut self, candidates: Vec<Candidate>) -> Result<(Vec<Read>, Vec<Candidate>)> {
        let all_prose = candidates.iter().filter(|candidate| candidate.block.role.is_prose()).count();
        let mut prose = if self.query.is_sentence { PROSE_FOR_A_SENTENCE } else { PROSE_FOR_KEYWORDS };
        let mut code = CODE_READ.max(FEWEST_READ.saturating_sub(all_prose));
        let (mut blocks, mut unread) = (Vec::new(), Vec::new());
        for candidate in candidates {
            let room = if candidate.block.role.is_prose() { &mut prose } else { &mut code };
            if *room == 0 {
                unread.push(candidate);
            } else if let Some(read) = self.read(candidate)? {
                *room -= 1;
                blocks.push(read);
            }
        }
        Ok((blocks, unread))
    }

    /// Adds `candidates` in their order, each with its best passage, until there are `wanted` hits.
    fn read_on(
        &mut self,
        hits: &mut Hits,
        wanted: usize,
        candidates: impl IntoIterator<Item = Candidate>,
    ) -> Result<()> {
        for candidate in candidates {
            if hits.len() >= wanted {
                break;
            }
            let Some(read) = self.read(candidate)? else { continue };
            let scores = read.passages.iter().map(|passage| passage.features.score(Weighing::Words));
            let (best, score) = scores.enumerate().min_by(|a, b| b.1.total_cmp(&a.1)).unwrap_or_default();
            hits.push(Ranked { read, shown: vec![best], score });
        }
        Ok(())
    }

    /// The matches that are not yet `listed`, best first.
    fn others(&self, listed: &mut FxHashSet<Doc>) -> Result<Vec<Doc>> {
        let by_words = self.matches.best(self.view, usize::MAX, |found| !listed.contains(&found.doc));
        let mut others: Vec<Doc> = by_words.into_iter().map(|found| found.doc).collect();
        if let Some(meaning) = self.meaning.as_ref().filter(|_| self.scope.search.mode == Mode::Semantic) {
            for (_, window) in meaning.nearest.iter().filter(|(cosine, _)| *cosine >= meaning.floor) {
                others.extend(self.view.find(window.block)?.filter(|doc| listed.insert(*doc)));
            }
        }
        Ok(others)
    }
}
