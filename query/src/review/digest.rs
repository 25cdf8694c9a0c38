//! A project's unreviewed prompts, in pages that fit a tool's result.

use anyhow::{Context, Result};
use backstory_projector::prompts::Prompt;
use backstory_projector::sessions::Project;
use backstory_schemas::learning::{LearningKind, Standing, Voice};
use backstory_schemas::review::{DigestItem, DigestPage, HeldRule, ReadDigest};
use backstory_schemas::text::{clip, line};
use backstory_schemas::{Id, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Memory;

/// Clients cut a tool's result at 25,000 characters or more. The rest is for the page's heading and its last lines.
const PAGE_BYTES: usize = 23_000;
/// What a line of text takes besides the words: the id, the marks, and its share of the dates.
const LINE_BYTES: usize = 24;
/// Of a longer prompt, its start and its end are shown.
const START_CHARACTERS: usize = 200;
const END_CHARACTERS: usize = 100;
const HELD_CHARACTERS: usize = 140;
/// The shares of the first page that go to what memory holds and to the instruction files.
const HELD_SHARE: f32 = 0.35;
const INSTRUCTIONS_SHARE: f32 = 0.2;

/// Which prompts are read, and in what form.
#[derive(Clone, Copy)]
pub struct Reading {
    /// Earlier prompts are left alone.
    pub since: Time,
    pub page_bytes: usize,
    pub json: bool,
}

impl Default for Reading {
    fn default() -> Self {
        Self { since: Time(i64::MIN), page_bytes: PAGE_BYTES, json: false }
    }
}

/// A place among the prompts, which stays right when others are added or reviewed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cursor(Time, Id);

impl Cursor {
    fn of(prompt: &Prompt) -> Self {
        Self(prompt.time, prompt.id)
    }

    fn text(self) -> String {
        format!("{}.{}", self.1, self.0.0)
    }

    fn read(text: &str) -> Result<Self> {
        let read = |(id, time): (&str, &str)| Some(Self(Time(time.parse().ok()?), id.parse().ok()?));
        text.trim().split_once('.').and_then(read).with_context(|| {
            format!(
                "{:?} is not a place in the digest: copy it from the end of a page of `backstory review`",
                line(text, 60)
            )
        })
    }
}

/// The start and the end of a long prompt: that is where people say what they want.
fn shorten(words: &str) -> String {
    let length = words.chars().count();
    if length <= START_CHARACTERS + END_CHARACTERS + 20 {
        return words.into();
    }
    let end: String = words.chars().skip(length - END_CHARACTERS).collect();
    let end = end.split_once(' ').filter(|(cut, _)| cut.len() < 30).map_or(&*end, |(_, rest)| rest);
    format!("{} {end}", clip(words, START_CHARACTERS))
}

/// The first prompt of each wording, with how many have it.
fn collapse(prompts: &[Prompt]) -> Vec<(&Prompt, usize)> {
    let (mut firsts, mut places) = (Vec::<(&Prompt, usize)>::new(), FxHashMap::default());
    for prompt in prompts {
        let at = *places.entry(prompt.wording).or_insert_with(|| {
            firsts.push((prompt, 0));
            firsts.len() - 1
        });
        firsts[at].1 += 1;
    }
    firsts
}

impl Memory {
    fn unreviewed(&self, project: &Project, since: Time) -> Result<Vec<Prompt>> {
        let mut prompts = self.prompts_of(project)?;
        prompts.retain(|prompt| !prompt.reviewed && prompt.time >= since && !self.is_excluded(&prompt.session));
        Ok(prompts)
    }

    pub fn read_digest(&self, request: &ReadDigest) -> Result<DigestPage> {
        let reading = Reading { json: request.json, ..Reading::default() };
        self.digest(&*self.project_named(&request.project)?, request.after.as_deref(), reading)
    }

    pub fn digest(&self, project: &Project, after: Option<&str>, reading: Reading) -> Result<DigestPage> {
        let after = after.map(Cursor::read).transpose()?;
        let (prompts, settings) = (self.unreviewed(project, reading.since)?, self.settings());
        let mut firsts = collapse(&prompts);
        firsts.retain(|(prompt, _)| after.is_none_or(|after| Cursor::of(prompt) > after));
        let mut page = DigestPage { project: project.root.clone(), ..DigestPage::default() };
        if after.is_none() {
            let room = |share: f32| (reading.page_bytes as f32 * share) as usize;
            page.held = self.held_rules(project, room(HELD_SHARE));
            page.instructions = self.instruction_lines(project, room(INSTRUCTIONS_SHARE));
        }
        let mut bytes = serde_json::to_string(&page)?.len();
        // Patterns may have been added since it was stored. A secret that is cut first would no longer match.
        let masked = |text: &str| settings.policy.redactor.text(text).into_owned();
        for (prompt, count) in &firsts {
            let item = DigestItem {
                id: prompt.id,
                time: prompt.time,
                session: prompt.session.clone(),
                text: shorten(&masked(&prompt.words)),
                // What came before one of many says nothing of the others.
                after: if *count > 2 { String::new() } else { masked(&prompt.after) },
                pasted: masked(&prompt.pasted),
                count: *count,
            };
            bytes += match reading.json {
                true => serde_json::to_string(&item)?.len() + 1,
                false => item.text.len() + item.after.len() + item.pasted.len() + LINE_BYTES,
            };
            if bytes > reading.page_bytes && !page.items.is_empty() {
                break;
            }
            page.through = Some(Cursor::of(prompt).text());
            page.items.push(item);
        }
        page.remaining = firsts.len() - page.items.len();
        page.next = page.through.clone().filter(|_| page.remaining > 0);
        Ok(page)
    }

    /// The prompts that count as reviewed once the digest was read up to `through`: those listed, and their repeats.
    pub fn prompts_through(&self, project: &Project, through: &str, since: Time) -> Result<Vec<Id>> {
        let (through, prompts) = (Cursor::read(through)?, self.unreviewed(project, since)?);
        let read = prompts.iter().filter(|prompt| Cursor::of(prompt) <= through);
        let wordings: FxHashSet<i64> = read.map(|prompt| prompt.wording).collect();
        Ok(prompts.iter().filter(|prompt| wordings.contains(&prompt.wording)).map(|prompt| prompt.id).collect())
    }

    /// The time of the latest prompt from `since` on that has not been reviewed.
    pub fn latest_unreviewed(&self, project: &Project, since: Time) -> Result<Option<Time>> {
        Ok(self.unreviewed(project, since)?.last().map(|prompt| prompt.time))
    }

    /// What need not be proposed again, as far as it fits in `room` bytes: those in force first.
    fn held_rules(&self, project: &Project, mut room: usize) -> Vec<HeldRule> {
        let mut learnings = self.learnings_of(&self.projections.learnings.statements(), project);
        learnings.retain(|learning| {
            let lesson = &learning.lesson;
            let is_stated = lesson.proposed || (!lesson.kind.is_episode() && lesson.voice != Voice::Observed);
            is_stated && lesson.kind != LearningKind::Retirement && learning.standing != Standing::Superseded
        });
        learnings.sort_by_key(|learning| {
            (learning.standing, learning.lesson.voice == Voice::Said, std::cmp::Reverse(learning.time))
        });
        let rules = learnings.iter().map(|learning| HeldRule::of(learning, HELD_CHARACTERS));
        rules
            .take_while(|rule| room.checked_sub(rule.text.len() + 2 * LINE_BYTES + 8).map(|left| room = left).is_some())
            .collect()
    }
}
