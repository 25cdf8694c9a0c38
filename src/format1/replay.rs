//! Format 1's acts, applied to their learnings as format 1 applied them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use backstory_ingest::log::StoredRow;
use backstory_ingest::sources::event_id;
use backstory_projector::learnings::triggers::FORCE_PUSH;
use backstory_schemas::learning::{Curation, LearningKind, Ruling, Source, Standing, Trigger, Verdict, Voice};
use backstory_schemas::record::{Action, Checkout, Origin, SELF, Shared, SharedItem};
use backstory_schemas::{Id, Time};

use super::history::Stated;
use super::wording::OLD_FORCE_PUSH;

#[derive(Clone)]
pub struct Act {
    pub key: u64,
    pub time: Time,
    id: Id,
    change: Curation,
    /// The edition of a colleague's item that the user had before them.
    edition: Option<Stated>,
}

pub struct Curated {
    pub verdict: Verdict,
    pub last_act: Act,
}

/// What backstory's own rows say.
#[derive(Default)]
pub struct Actions {
    acts: Vec<Act>,
    statements: HashMap<Id, Stated>,
    /// The latest edition so far of each of the colleagues' items.
    editions: HashMap<Id, Stated>,
    checkouts: HashMap<String, Checkout>,
}

impl Actions {
    pub fn add(&mut self, origin: &Origin, row: StoredRow) {
        match (origin.agent == SELF).then(|| serde_json::from_str(row.json).ok()).flatten() {
            Some(Action::Curated { id, change }) => {
                let edition = self.editions.get(&id).cloned();
                self.acts.push(Act { key: row.key, time: row.time, id, change, edition });
            }
            Some(Action::Learned(lesson)) => {
                let session = Some(origin.session.clone()).filter(|session| !session.is_empty());
                let source = Source { id: event_id(row.key, 0), time: row.time, session, block: None };
                self.add_statements([Stated { source, lesson, directory: origin.cwd.clone(), author: None }]);
            }
            Some(Action::Shared(Shared { id, author, repository, item: SharedItem::Learning { lesson } })) => {
                let source = Source::shared(id, row.time, &lesson);
                self.editions.insert(id, Stated { source, lesson, directory: repository, author: Some(author) });
            }
            Some(Action::Located(checkout)) => drop(self.checkouts.insert(checkout.path.clone(), checkout)),
            _ => {}
        }
    }

    pub fn add_statements(&mut self, statements: impl IntoIterator<Item = Stated>) {
        self.statements.extend(statements.into_iter().map(|stated| (stated.source.id, stated)));
    }

    fn subject_of<'a>(&'a self, act: &'a Act) -> Option<&'a Stated> {
        act.edition.as_ref().or_else(|| self.statements.get(&act.id))
    }

    /// The ids that acts name and that no action stated.
    pub fn unknown_ids(&self) -> HashSet<Id> {
        self.acts.iter().filter(|act| self.subject_of(act).is_none()).map(|act| act.id).collect()
    }

    fn checkout_of(&self, directory: &str) -> Option<&Checkout> {
        let above = Path::new(directory).ancestors().find_map(|folder| self.checkouts.get(folder.to_str()?));
        above.or_else(|| self.checkouts.values().filter(|it| it.identity == directory).min_by_key(|it| &it.root))
    }

    /// Statements with the same words in one project were one learning.
    fn identity(&self, stated: &Stated) -> String {
        let project = self.checkout_of(&stated.directory).map_or(&stated.directory, |checkout| &checkout.identity);
        let text = stated.lesson.text.to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric() && !"+#-".contains(c)).filter(|word| !word.is_empty());
        [if stated.lesson.global { "" } else { project }].into_iter().chain(words).collect::<Vec<_>>().join(" ")
    }

    /// Each learning that was curated, and a line on each act whose learning is unknown.
    pub fn replay(&self) -> (Vec<Curated>, Vec<String>) {
        let (mut acts_of, mut unresolved) = (BTreeMap::<String, Vec<(&Act, &Stated)>>::new(), Vec::new());
        for act in &self.acts {
            match self.subject_of(act) {
                Some(Stated { author: Some(_), .. }) => {
                    acts_of.entry(act.id.to_string()).or_default().extend(act.edition.iter().map(|it| (act, it)));
                }
                Some(stated) => acts_of.entry(self.identity(stated)).or_default().push((act, stated)),
                None => unresolved.push(describe(act)),
            }
        }
        let mut stored = HashMap::<String, Vec<&Stated>>::new();
        for stated in self.statements.values().filter(|stated| stated.lesson.voice == Voice::User) {
            stored.entry(self.identity(stated)).or_default().push(stated);
        }
        stored.values_mut().for_each(|stored| stored.sort_by_key(|stated| stated.source.time));
        let curate = |acts: Vec<(&Act, &Stated)>| {
            let (last_act, stated) = *acts.last()?;
            let stored = stored.get(&self.identity(stated)).map_or(&[][..], Vec::as_slice);
            let mut sources: Vec<Source> = stored.iter().chain([&stated]).map(|it| it.source.clone()).collect();
            sources.sort_by_key(|source| (source.time, source.id));
            sources.dedup();
            let root = self.checkout_of(&stated.directory).map_or(&stated.directory, |checkout| &checkout.root);
            let ruling = rule(stated, stored, acts.iter().map(|(act, _)| *act));
            let project = (!stated.lesson.global).then(|| root.clone());
            let verdict = Verdict { id: acts[0].0.id, project, sources, ruling: Some(ruling) };
            Some(Curated { verdict, last_act: last_act.clone() })
        };
        (acts_of.into_values().filter_map(curate).collect(), unresolved)
    }
}

/// `stored` are the times that the user stored the same words by hand, oldest first. `acts` are in the log's order.
fn rule<'a>(stated: &Stated, stored: &[&Stated], acts: impl Iterator<Item = &'a Act>) -> Ruling {
    let mut lesson = stated.lesson.clone();
    (lesson.golden, lesson.guard) = (false, false);
    for Stated { lesson: again, .. } in stored {
        if again.guard && !lesson.guard {
            lesson.triggers.clear();
        }
        let added: Vec<Trigger> = again.triggers.iter().filter(|it| !lesson.triggers.contains(it)).cloned().collect();
        lesson.triggers.extend(added);
        (lesson.voice, lesson.kind, lesson.confidence) = (Voice::User, again.kind, again.confidence);
        (lesson.golden, lesson.guard) = (lesson.golden || again.golden, lesson.guard || again.guard);
        lesson.text.clone_from(&again.text);
    }
    let waits = lesson.kind == LearningKind::Rule && !matches!(lesson.voice, Voice::User | Voice::Said);
    let (stated_as, mut since) = (lesson.text.clone(), stated.source.time);
    let mut standing = if waits { Standing::Suggested } else { Standing::Active };
    for act in acts {
        let is_overruled = stored.len() + usize::from(stated.lesson.voice != Voice::User) > 1
            && stored.last().is_some_and(|last| last.source.time > act.time);
        match &act.change {
            Curation::Reject | Curation::Unpin | Curation::Unguard if is_overruled => {}
            Curation::Reject => standing = Standing::Rejected,
            Curation::Unpin => lesson.golden = false,
            Curation::Unguard => lesson.guard = false,
            approval => {
                match approval {
                    Curation::Edit(text) => lesson.text.clone_from(text),
                    Curation::Guard(triggers) if !triggers.is_empty() => lesson.triggers.clone_from(triggers),
                    _ => {}
                }
                lesson.golden |= *approval == Curation::Pin;
                lesson.guard |= matches!(approval, Curation::Guard(_));
                (lesson.voice, lesson.confidence, standing, since) = (Voice::User, 1.0, Standing::Active, act.time);
            }
        }
    }
    if standing == Standing::Rejected {
        (lesson.golden, lesson.guard) = (false, false);
    }
    // Format 1's glob for "never force push" denied other pushes too, and let some forced ones through.
    if let Some(at) = lesson.triggers.iter().position(|it| *it == Trigger::Command(OLD_FORCE_PUSH.into())) {
        lesson.triggers.splice(at..=at, FORCE_PUSH.map(|glob| Trigger::Command(glob.into())));
    }
    Ruling {
        standing,
        since,
        stated_as: Some(stated_as).filter(|text| *text != lesson.text),
        lesson: Some(lesson).filter(|lesson| lesson.voice != Voice::Colleague),
        author: stated.author.clone(),
        superseded_by: None,
    }
}

/// It quotes nothing, since `forget` does not reach a report.
fn describe(Act { time, id, change, .. }: &Act) -> String {
    let verb = match change {
        Curation::Pin => "pin",
        Curation::Unpin => "unpin",
        Curation::Approve => "approve",
        Curation::Reject => "reject",
        Curation::Guard(_) => "guard",
        Curation::Unguard => "unguard",
        _ => "edit",
    };
    format!("`learnings {verb} {id}` of {}: the words that it named are not stored", time.day())
}
