//! Search: words, meaning and the session around a block, blended as scores rather than ranks.

mod excerpt;
mod parse;
mod period;
mod words;

use anyhow::{Result, bail, ensure};
use backstory_ingest::log::{Frame, Snapshot};
use backstory_ingest::sources;
use backstory_projector::text::{Block, Doc, View, indexed};
use backstory_projector::vectors::Window;
use backstory_schemas::event::{Body, Via};
use backstory_schemas::record::{Action, SharedItem};
use backstory_schemas::search::{Hit, Kind, Mode, Search};
use backstory_schemas::text::head;
use backstory_schemas::{Time, hash};
use rustc_hash::{FxHashMap, FxHashSet};

use self::parse::Query;
use crate::Memory;
use crate::projects::resume_command;

const MAX_QUERY_BYTES: usize = 64 << 10;
/// The model reads this much of a query.
const EMBEDDED_BYTES: usize = 1000;
/// Below this cosine, a block that shares no word with the query is not about it.
const RELATED: f32 = 0.35;
/// How many blocks each of the two searches puts forward, beyond the limit.
const CANDIDATES: usize = 100;

const WORDS_WEIGHT: f32 = 1.0;
const SESSION_WEIGHT: f32 = 0.8;
const MEANING_WEIGHT: f32 = 1.6;
const PERIOD_WEIGHT: f32 = 1.5;

#[derive(Default)]
struct Candidate {
    words: f32,
    cosine: Option<f32>,
    /// Where its closest window starts.
    window: usize,
}

/// Which blocks a search may return.
struct Scope<'a> {
    search: &'a Search,
    owners: Option<FxHashSet<u64>>,
}

impl Scope<'_> {
    fn has_owner(&self, owner: u64) -> bool {
        self.owners.as_ref().is_none_or(|owners| owners.contains(&owner))
    }

    fn has(&self, kind: Kind, time: impl Fn() -> Time) -> bool {
        let Search { kinds, since, until, .. } = self.search;
        (kinds.is_empty() || kinds.contains(&kind))
            && since.is_none_or(|since| time() >= since)
            && until.is_none_or(|until| time() < until)
    }
}

impl Memory {
    pub fn search(&self, search: &Search) -> Result<Vec<Hit>> {
        ensure!(search.query.len() <= MAX_QUERY_BYTES, "the query is longer than 64 KB: search for a part of it");
        let owners =
            self.owner_hashes(search.project.as_deref(), search.session.as_deref(), search.agent.as_deref())?;
        let (scope, view) = (Scope { search, owners }, self.projections.text.view()?);
        let query = Query::parse(&search.query, &view)?;
        let meaning = || self.by_meaning(&scope, &query);
        let (matches, meaning) = match search.mode {
            Mode::Text => (words::matches(&view, &query, &scope)?, None),
            Mode::Semantic => (words::Matches::default(), Some(meaning()?)),
            // A query for one identifier or an exact phrase has no meaning to look for.
            Mode::Hybrid if query.is_literal => (words::matches(&view, &query, &scope)?, None),
            Mode::Hybrid => {
                let (matches, meaning) = rayon::join(|| words::matches(&view, &query, &scope), meaning);
                (matches?, meaning.ok())
            }
        };
        // A phrase is checked only as blocks are read, so any of the matches may be needed.
        let wanted = if query.phrases.is_empty() { search.limit.saturating_add(CANDIDATES) } else { usize::MAX };
        let candidate = |(doc, words)| (doc, Candidate { words, ..Candidate::default() });
        let mut candidates: FxHashMap<Doc, Candidate> = matches.best(wanted).into_iter().map(candidate).collect();
        if let Some(Meaning { nearest, similarity }) = &meaning {
            candidates.iter_mut().for_each(|(doc, candidate)| candidate.cosine = similarity(view.id(*doc)));
            for (cosine, window) in nearest.iter().rev() {
                let Some(doc) = view.find(window.block)? else { continue };
                let words = matches.score(doc);
                if words > 0.0 || *cosine >= RELATED || (search.mode == Mode::Semantic && *cosine >= RELATED / 2.0) {
                    candidates
                        .insert(doc, Candidate { words, cosine: Some(*cosine), window: window.span.start as usize });
                }
            }
        }
        let ranked = rank(&view, &query, &matches, candidates);
        let mut reader = Reader {
            memory: self,
            log: self.log.snapshot(),
            view: &view,
            query: &query,
            frames: Vec::new(),
            prompts: FxHashMap::default(),
        };
        ranked
            .into_iter()
            .filter_map(|(score, doc, window)| reader.hit(doc, score, window).transpose())
            .take(search.limit)
            .collect()
    }

    fn by_meaning(&self, scope: &Scope, query: &Query) -> Result<Meaning> {
        let settings = self.settings();
        let Some(vectors) = &settings.vectors else {
            bail!("vectors are turned off: set vectors.enabled, or use `--mode text`")
        };
        let Some(space) = self.projections.vectors.space(vectors)? else {
            bail!("the model is not downloaded yet: run `backstory index`, or use `--mode text`")
        };
        let vector = space.embed(head(&query.text, EMBEDDED_BYTES))?;
        let owners = scope.owners.as_ref().map(|owners| Vec::from_iter(owners.iter().copied()));
        let accepts = |window: &Window| scope.has(window.kind, || window.time);
        let is_narrowed = !scope.search.kinds.is_empty() || scope.search.since.or(scope.search.until).is_some();
        let nearest = space.nearest(
            &vector,
            scope.search.limit.saturating_add(CANDIDATES),
            owners.as_deref(),
            is_narrowed.then_some(&accepts),
        );
        Ok(Meaning { nearest, similarity: Box::new(move |block| space.similarity(block, &vector)) })
    }
}

struct Meaning {
    /// Closest first.
    nearest: Vec<(f32, Window)>,
    similarity: Box<dyn Fn(backstory_schemas::Id) -> Option<f32> + Send>,
}

/// Each score is scaled to the best of its kind. Returns the score, the block and its window, best first.
fn rank(
    view: &View,
    query: &Query,
    matches: &words::Matches,
    candidates: FxHashMap<Doc, Candidate>,
) -> Vec<(f32, Doc, usize)> {
    let best = |scores: &mut dyn Iterator<Item = f32>| scores.fold(f32::MIN_POSITIVE, f32::max);
    let best_words = best(&mut candidates.values().map(|candidate| candidate.words));
    let best_session = best(&mut matches.sessions.values().copied());
    let best_cosine =
        candidates.values().filter_map(|candidate| candidate.cosine).reduce(f32::max).map(|best| best.max(0.5));
    // A session with several blocks near the query is more surely about it than one with a single block.
    let mut cosines = FxHashMap::<u64, Vec<f32>>::default();
    for (doc, candidate) in &candidates {
        cosines.entry(view.block(*doc).owner).or_default().extend(candidate.cosine);
    }
    let k = crate::knob(37, 3.0) as usize;
    let support = |(owner, mut cosines): (u64, Vec<f32>)| {
        cosines.sort_by(|a, b| b.total_cmp(a));
        (owner, cosines.iter().take(k).sum::<f32>() / k as f32)
    };
    let support: FxHashMap<u64, f32> = cosines.into_iter().map(support).collect();
    let (k36, k38) = (crate::knob(36, 0.0), crate::knob(38, 0.0));
    let near: FxHashMap<Doc, f32> = candidates.iter().filter_map(|(d, c)| Some((*d, c.cosine?))).collect();
    let score = |(doc, candidate): (Doc, Candidate)| {
        let Block { owner, .. } = view.block(doc);
        let words = candidate.words / best_words;
        let session = matches.sessions.get(&owner).map_or(0.0, |score| score / best_session);
        // Tool calls have no vectors, and others may not have theirs yet: their words then speak for their meaning.
        let meaning = best_cosine.map(|best| candidate.cosine.map_or(0.6 * words, |cosine| cosine.max(0.0) / best));
        let total = WORDS_WEIGHT * words
            + crate::knob(30, SESSION_WEIGHT) * session
            + crate::knob(31, MEANING_WEIGHT) * meaning.unwrap_or(words);
        let timely = query
            .period
            .as_ref()
            .map_or(0.0, |period| crate::knob(34, PERIOD_WEIGHT) * period.closeness(view.time(doc)));
        let total = total
            + k36 * support[&owner] / best_cosine.unwrap_or(1.0)
            + k38 * [doc.wrapping_sub(1), doc + 1].iter().filter_map(|d| near.get(d)).fold(0.0f32, |a, b| a.max(*b))
                / best_cosine.unwrap_or(1.0);
        (
            (total + timely) / (WORDS_WEIGHT + SESSION_WEIGHT + MEANING_WEIGHT),
            view.time(doc),
            view.id(doc),
            doc,
            candidate.window,
        )
    };
    let mut ranked: Vec<_> = candidates.into_iter().map(score).collect();
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then((b.1, b.2).cmp(&(a.1, a.2))));
    ranked.into_iter().map(|(score, _, _, doc, window)| (score, doc, window)).collect()
}

/// Turns ranked blocks into hits.
struct Reader<'a> {
    memory: &'a Memory,
    log: Snapshot,
    view: &'a View,
    query: &'a Query,
    /// The latest few, since hits cluster.
    frames: Vec<Frame>,
    /// The prompts returned so far, and whether each was queued.
    prompts: FxHashMap<u64, bool>,
}

impl Reader<'_> {
    const KEPT_FRAMES: usize = 32;

    fn hit(&mut self, doc: Doc, score: f32, window: usize) -> Result<Option<Hit>> {
        let (id, address) = (self.view.id(doc), self.view.address(doc));
        if self.frames.iter().all(|frame| frame.offset != address.frame()) {
            self.frames.truncate(Self::KEPT_FRAMES);
            self.frames.splice(0..0, self.log.frame(address.frame()));
        }
        let Some(frame) = self.frames.iter().find(|frame| frame.offset == address.frame()) else { return Ok(None) };
        let events = frame
            .row(address.row())
            .and_then(|row| sources::events(&frame.origin, row).ok())
            .map(|(events, _)| events)
            .unwrap_or_default();
        let mut blocks = events.iter().filter_map(|event| Some((event, indexed(&frame.origin, event)?)));
        let Some((event, (_, owner, kind, text))) = blocks.find(|(_, (block, ..))| *block == id) else {
            return Ok(None);
        };
        let Some((text, highlights)) = excerpt::cut(&text, self.query, window) else { return Ok(None) };
        // A prompt that was queued is stored again when the agent gets to it.
        if let Body::Prompt { text, via } = &event.body
            && self
                .prompts
                .insert(hash([&frame.origin.session, text]), *via == Via::Queued)
                .is_some_and(|queued| queued || *via == Via::Queued)
        {
            return Ok(None);
        }
        let projections = &self.memory.projections;
        let project = projections
            .sessions
            .projects()
            .owner_with_hash(owner)
            .map(|(_, project)| project.root.clone())
            .unwrap_or_default();
        let (session, agent) = (frame.origin.session.clone(), frame.origin.agent.clone());
        let mut hit = Hit {
            id,
            session,
            task: None,
            title: None,
            project,
            agent,
            author: None,
            kind,
            time: event.time,
            text,
            highlights,
            score,
            resume: None,
        };
        if let Body::Action(action) = &event.body
            && let Action::Shared(shared) = &**action
        {
            hit.author = Some(shared.author.clone());
            if let SharedItem::Task { task, .. } = &shared.item {
                (hit.task, hit.title, hit.session, hit.agent) =
                    (Some(id), Some(task.title.clone()), task.session.clone(), task.agent.clone());
            }
        } else {
            (hit.task, hit.title) = projections.tasks.at(&hit.session, hit.time)?.unzip();
            hit.resume = projections.sessions.get(&hit.session).and_then(|session| resume_command(&session));
        }
        Ok(Some(hit))
    }
}
