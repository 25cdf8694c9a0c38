//! Turning ranked blocks into hits, and grouping those by task.

use anyhow::Result;
use backstory_projector::tasks::StoredTask;
use backstory_projector::text::{Block, Role};
use backstory_projector::words;
use backstory_schemas::search::{Found, Hit, HitGroup, RankedPassage, Search};
use backstory_schemas::task::{Held, TaskStatus};
use backstory_schemas::text::{file_name, within};
use backstory_schemas::{Id, Time, hash};
use rustc_hash::FxHashMap;

use super::cut::tidy;
use super::features::Weighing;
use super::gist::Change;
use super::parse::Query;
use super::passage::{Passage, highlights};
use super::ranking::{Ranked, Read};
use super::shortlist::Candidate;
use crate::Memory;
use crate::projects::resume_command;

/// What a hit says of its task.
#[derive(Clone)]
struct TaskState {
    status: TaskStatus,
    held: Option<Held>,
}

pub struct Hits<'a> {
    memory: &'a Memory,
    query: &'a Query,
    search: &'a Search,
    ranked: Vec<Ranked>,
    /// The roles of the prompts so far, by the hash of session and text.
    prompts: FxHashMap<u64, Role>,
    tasks: FxHashMap<Id, Option<TaskState>>,
}

/// What a reader is told that a block is.
pub fn label(block: Block) -> String {
    let name = match block.role {
        Role::Prompt | Role::Remark => "user",
        Role::Document => "edit",
        Role::Listing => "file",
        other => other.as_str(),
    };
    if block.delegated { format!("subagent {name}") } else { name.into() }
}

impl Memory {
    /// A hit on a block, with all but its text.
    pub(super) fn hit_on(&self, id: Id, time: Time, block: Block) -> Result<Hit> {
        let (projections, projects) = (&self.projections, self.projections.sessions.projects());
        let owner = projects.owner_with_hash(block.owner);
        let mut hit = Hit {
            id,
            session: String::new(),
            task: None,
            title: None,
            project: projects
                .of_work_by_hash(block.owner, time)
                .map(|project| project.root.clone())
                .unwrap_or_default(),
            agent: String::new(),
            author: None,
            kind: block.kind,
            time,
            text: String::new(),
            at: 0,
            highlights: Vec::new(),
            score: 0.0,
            resume: None,
            label: label(block),
            repeats: None,
            passages: Vec::new(),
        };
        if block.role == Role::Shared {
            match projections.tasks.get(id)? {
                Some(shared) => {
                    let task = shared.task;
                    (hit.task, hit.title, hit.author) = (Some(id), Some(task.title), Some(task.author));
                    (hit.session, hit.agent) = (task.session, task.agent);
                }
                None => hit.author = self.learning(id).and_then(|learning| learning.author),
            }
        } else if let Some(session) = owner.and_then(|(session, _)| projections.sessions.get(session)) {
            (hit.task, hit.title) = projections.tasks.at(&session.id, time)?.unzip();
            (hit.session, hit.agent, hit.resume) =
                (session.id.clone(), session.agent.clone(), resume_command(&session));
        }
        Ok(hit)
    }
}

/// The passages `shown`, which are in the order of the block.
fn text_of(read: &Read, shown: &[usize]) -> String {
    let mut spans = Vec::<std::ops::Range<usize>>::new();
    for span in shown.iter().map(|passage| read.passages[*passage].span.clone()) {
        match spans.last_mut().filter(|last| !read.text[last.end..span.start].contains(char::is_alphanumeric)) {
            Some(last) => last.end = span.end,
            None => spans.push(span),
        }
    }
    let tidied = spans.into_iter().map(|span| tidy(&read.text[span], read.candidate.block.role));
    tidied.collect::<Vec<_>>().join(" … ")
}

impl<'a> Hits<'a> {
    pub fn new(memory: &'a Memory, query: &'a Query, search: &'a Search) -> Self {
        Self { memory, query, search, ranked: Vec::new(), prompts: FxHashMap::default(), tasks: FxHashMap::default() }
    }

    pub fn len(&self) -> usize {
        self.ranked.len()
    }

    pub fn push(&mut self, mut ranked: Ranked) {
        let Block { owner, role, .. } = ranked.read.candidate.block;
        // A prompt that was typed ahead is stored again when the agent gets to it.
        if matches!(role, Role::Prompt | Role::Remark) {
            let earlier = self.prompts.insert(hash([&owner.to_le_bytes(), ranked.read.text.as_bytes()]), role);
            if earlier.is_some_and(|earlier| earlier == Role::Remark || role == Role::Remark) {
                return;
            }
        }
        ranked.score = self.ranked.last().map_or(ranked.score, |last| last.score.min(ranked.score));
        self.ranked.push(ranked);
    }

    pub fn is_reversed(&mut self, candidate: &Candidate) -> Result<bool> {
        let projects = self.memory.projections.sessions.projects();
        let Some((session, _)) = projects.owner_with_hash(candidate.block.owner) else { return Ok(false) };
        let Some((task, _)) = self.memory.projections.tasks.at(session, candidate.time)? else { return Ok(false) };
        Ok(self.state_of(task)?.and_then(|state| state.held).is_some_and(|held| held.is_reversed()))
    }

    fn state_of(&mut self, task: Id) -> Result<Option<TaskState>> {
        if !self.tasks.contains_key(&task) {
            let state = |stored: StoredTask| {
                anyhow::Ok(TaskState { held: self.memory.held(&stored)?, status: stored.task.status })
            };
            let state = self.memory.local_task(task)?.map(state).transpose()?;
            self.tasks.insert(task, state);
        }
        Ok(self.tasks[&task].clone())
    }

    fn hit(&self, Ranked { read, shown, score }: &Ranked, weighing: Weighing) -> Result<Hit> {
        let Candidate { id, time, block, .. } = read.candidate;
        let (hit, mut text) = (self.memory.hit_on(id, time, block)?, text_of(read, shown));
        // The project's own path is only in the way, unless it is what was searched for.
        let is_in_the_way = hit.project.len() > 1 && self.query.spelled_by(&words::term_set(&hit.project)) == 0;
        if is_in_the_way && !block.role.is_prose() {
            text = text.replace(&format!("{}/", hit.project), "");
        }
        let label = read.change.as_ref().map_or_else(
            || hit.label.clone(),
            |Change { sign, path, .. }| format!("{sign} {}", within(path, &hit.project).unwrap_or(file_name(path))),
        );
        let explained = |passage: &Passage| RankedPassage {
            text: tidy(&read.text[passage.span.clone()], block.role),
            score: passage.features.score(weighing),
            features: passage.features.named(),
        };
        Ok(Hit {
            highlights: highlights(&text, self.query),
            text,
            label,
            at: read.passages[shown[0]].span.start,
            score: ((score - self.ranked[0].score) / 4.0).exp(),
            passages: read.passages.iter().filter(|_| self.search.explain).map(explained).collect(),
            ..hit
        })
    }

    /// The `limit` hits from the search's offset on.
    pub fn page(mut self, limit: usize, weighing: Weighing) -> Result<Found> {
        let on_page = self.ranked.iter().skip(self.search.offset).take(limit);
        let hits: Vec<Hit> = on_page.map(|ranked| self.hit(ranked, weighing)).collect::<Result<_>>()?;
        let (mut groups, mut places) = (Vec::<HitGroup>::new(), FxHashMap::default());
        for (number, hit) in hits.iter().enumerate() {
            let place = *places.entry((hit.task, &hit.session, &hit.project)).or_insert(groups.len());
            if place == groups.len() {
                let state = hit.task.map(|task| self.state_of(task)).transpose()?.flatten();
                groups.push(HitGroup {
                    task: hit.task,
                    title: hit.title.clone(),
                    session: hit.session.clone(),
                    project: hit.project.clone(),
                    time: hit.time,
                    status: state.as_ref().map(|state| state.status),
                    held: state.and_then(|state| state.held),
                    resume: hit.resume.clone(),
                    hits: Vec::new(),
                });
            }
            groups[place].hits.push(number);
        }
        let more = self.ranked.len() > self.search.offset.saturating_add(limit);
        Ok(Found { hits, groups, more, ..Found::default() })
    }
}
