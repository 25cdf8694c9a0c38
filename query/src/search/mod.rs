//! Search: words, meaning and the session around a block, blended as scores rather than ranks.

mod excerpt;
mod parse;
mod period;
mod rank;
mod words;

use anyhow::{Result, bail, ensure};
use backstory_ingest::log::{Frame, Snapshot};
use backstory_ingest::sources;
use backstory_projector::text::{Doc, View, indexed};
use backstory_projector::vectors::Window;
use backstory_schemas::event::{Body, Via};
use backstory_schemas::record::{Action, SharedItem};
use backstory_schemas::search::{Hit, Kind, Mode, Search};
use backstory_schemas::text::head;
use backstory_schemas::{Time, hash};
use rustc_hash::{FxHashMap, FxHashSet};

use self::parse::Query;
use self::rank::{Candidate, rank};
use crate::Memory;
use crate::projects::resume_command;

const MAX_QUERY_BYTES: usize = 64 << 10;
/// The model reads this much of a query.
const EMBEDDED_BYTES: usize = 1000;
/// Below this cosine, a block that shares no word with the query is not about it.
const RELATED: f32 = 0.35;
/// How many blocks each of the two searches puts forward, beyond the limit.
const CANDIDATES: usize = 100;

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
        self.check_filters(search.agent.as_deref(), search.since, search.until)?;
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
            Mode::Hybrid if query.is_literal || self.settings().vectors.is_none() => {
                (words::matches(&view, &query, &scope)?, None)
            }
            Mode::Hybrid => std::thread::scope(|threads| {
                let matches = threads.spawn(|| words::matches(&view, &query, &scope));
                let meaning = meaning().ok();
                anyhow::Ok((matches.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, meaning))
            })?,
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
            bail!("the model is not downloaded: `backstory status` says why, and `--mode text` works without it")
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
