//! What an act of the user's makes of a learning: the verdicts to record for it.

use anyhow::{Context, Result, bail, ensure};
use backstory_projector::learnings::{Verdicts, is_same_wording, triggers};
use backstory_schemas::learning::{
    Curate, Curation, Learning, LearningKind, Lesson, Ruling, Standing, Trigger, Verdict, Voice,
};
use backstory_schemas::{Id, Time};

use crate::Memory;
use crate::triggers::check_triggers;

const MAX_CHARACTERS: usize = 2000;
const MAX_TRIGGERS: usize = 32;

/// Refuses words and triggers that cannot be stored.
pub fn check_lesson(lesson: &Lesson) -> Result<()> {
    ensure!(!lesson.text.trim().is_empty(), "there is nothing to remember: give the text");
    ensure!(
        lesson.text.chars().count() <= MAX_CHARACTERS,
        "a learning is at most {MAX_CHARACTERS} characters: split or shorten it"
    );
    ensure!((0.0..=1.0).contains(&lesson.confidence), "confidence must be from 0 to 1");
    ensure!(lesson.triggers.len() <= MAX_TRIGGERS, "a learning has at most {MAX_TRIGGERS} triggers: split it");
    ensure!(
        !lesson.guard || lesson.can_guard(),
        "a guard needs to know what to deny: give it a command or a path, as with --command GLOB or --path GLOB"
    );
    check_triggers(&lesson.triggers)
}

/// A learning while an act changes it.
struct Draft {
    learning: Learning,
    /// The words that its statements have.
    stated_as: String,
    since: Time,
}

impl Draft {
    fn of(learning: Learning, verdicts: &Verdicts) -> Self {
        let ruling = verdicts.history(learning.id).last().and_then(|(_, verdict)| verdict.ruling.as_ref());
        let stated_as = ruling.and_then(|ruling| ruling.stated_as.clone());
        Self {
            stated_as: stated_as.unwrap_or_else(|| learning.lesson.text.clone()),
            since: ruling.map_or(learning.time, |ruling| ruling.since.max(learning.time)),
            learning,
        }
    }

    /// Makes it the user's own word from `time` on.
    fn adopt(&mut self, time: Time) {
        let Learning { lesson, standing, superseded_by, .. } = &mut self.learning;
        if (lesson.voice, *standing) != (Voice::User, Standing::Active) {
            self.since = time;
        }
        (lesson.voice, lesson.confidence, lesson.proposed) = (Voice::User, 1.0, false);
        // A retirement has done its work once it is approved.
        *standing = if lesson.kind == LearningKind::Retirement { Standing::Superseded } else { Standing::Active };
        *superseded_by = None;
    }

    fn set_aside(&mut self, standing: Standing, by: Option<Id>) {
        let learning = &mut self.learning;
        (learning.standing, learning.superseded_by) = (standing, by);
        (learning.lesson.golden, learning.lesson.guard) = (false, false);
    }

    /// Rewording what is in force or suggested makes it the user's. What was set aside stays so.
    fn rewrite(&mut self, text: &str, triggers: Vec<Trigger>, time: Time) {
        (self.learning.lesson.text, self.learning.lesson.triggers) = (text.trim().into(), triggers);
        if matches!(self.learning.standing, Standing::Active | Standing::Suggested) {
            self.adopt(time);
        }
    }

    fn into_verdict(self) -> Verdict {
        let Learning { id, lesson, standing, project, author, sources, superseded_by, .. } = self.learning;
        let stated_as = Some(self.stated_as).filter(|stated| *stated != lesson.text);
        let is_only_colleagues = lesson.voice == Voice::Colleague && stated_as.is_none();
        let lesson = (!is_only_colleagues).then_some(lesson);
        let ruling = Ruling { standing, since: self.since, lesson, stated_as, author, superseded_by };
        Verdict { id, project, sources, ruling: Some(ruling) }
    }
}

/// The verdicts of one act, the first on the learning that it named.
pub struct Act {
    /// Later than every verdict that these replace, even if the clock has been set back.
    pub time: Time,
    pub verdicts: Vec<Verdict>,
}

impl Act {
    fn new(now: Time, verdicts: Vec<Verdict>, known: &Verdicts) -> Self {
        let replaced = verdicts.iter().filter_map(|verdict| known.history(verdict.id).last());
        Self { time: replaced.map(|(time, _)| time.plus(1)).fold(now, Time::max), verdicts }
    }
}

impl Memory {
    /// Checks a request against the learning as it is now, and returns what to record.
    pub fn plan_curation(&self, Curate { id, change, seen }: &Curate, now: Time) -> Result<Act> {
        // A colleague's item names whichever edition is the latest, and so not what the user saw.
        let is_named = |learning: &Learning| learning.id == *id || learning.sources.iter().any(|it| it.id == *id);
        let learning = self.learning(*id).filter(is_named).with_context(|| {
            format!(
                "there is no learning {id}, or it has changed since it was listed: `backstory learnings` lists them"
            )
        })?;
        ensure!(
            seen.is_none_or(|seen| seen == learning.seal()),
            "the learning {id} has changed since you saw it, so nothing was done: look at it again"
        );
        let known = &self.projections.learnings.statements().verdicts;
        let superseder = learning.superseded_by.and_then(|id| self.learning(id));
        let affirmed = superseder.map_or(now, |newer| now.max(Draft::of(newer, known).since.plus(1)));
        let mut draft = Draft::of(learning, known);
        let lesson = &mut draft.learning.lesson;
        match change {
            Curation::Undo => return Ok(Act::new(now, undo(draft.learning.id, known)?, known)),
            Curation::Unpin => lesson.golden = false,
            Curation::Unguard => lesson.guard = false,
            Curation::Reject => draft.set_aside(Standing::Rejected, None),
            Curation::Approve => draft.adopt(affirmed),
            Curation::Pin => {
                lesson.golden = true;
                draft.adopt(affirmed);
            }
            Curation::Guard(triggers) => {
                lesson.guard = true;
                if !triggers.is_empty() {
                    lesson.triggers.clone_from(triggers);
                }
                draft.adopt(affirmed);
            }
            Curation::Rewrite { text, triggers } => draft.rewrite(text, triggers.clone(), affirmed),
            Curation::Edit(text) => {
                let triggers = triggers::after_edit(&lesson.triggers, &lesson.text, text);
                draft.rewrite(text, triggers, affirmed);
            }
        }
        let retired = self.retire_replaced(&mut draft, known);
        if !matches!(change, Curation::Reject | Curation::Unpin | Curation::Unguard) {
            check_lesson(&draft.learning.lesson)?;
        }
        Ok(Act::new(now, [draft].into_iter().chain(retired).map(Draft::into_verdict).collect(), known))
    }

    /// Supersedes what a learning that has just been approved replaces. A rule inherits its pin and its guard.
    fn retire_replaced(&self, draft: &mut Draft, known: &Verdicts) -> Option<Draft> {
        let new = &mut draft.learning;
        let is_approved = new.lesson.voice == Voice::User && !new.lesson.proposed;
        let old = self.learning(new.lesson.replaces.take_if(|_| is_approved)?)?;
        if old.id == new.id || !matches!(old.standing, Standing::Active | Standing::Suggested) {
            return None;
        }
        if new.standing == Standing::Active {
            new.lesson.golden |= old.lesson.golden;
            new.lesson.guard |= old.lesson.guard && new.lesson.can_guard();
        }
        let mut old = Draft::of(old, known);
        old.set_aside(Standing::Superseded, Some(new.id));
        Some(old)
    }

    /// What to record when the user has stored, as the statement `id`, words that they had ruled on before. Storing them
    /// by hand overrules that verdict, which saying them in passing does not.
    pub fn plan_restating(&self, id: Id, now: Time) -> Option<Act> {
        let all = self.projections.learnings.statements();
        let (statement, learning) = (all.by_id.get(&id)?, self.learning(id)?);
        all.verdicts.history(learning.id).last()?.1.ruling.as_ref()?;
        let (mut draft, stored) = (Draft::of(learning, &all.verdicts), statement.lesson.clone());
        let known = &mut draft.learning.lesson;
        if known.text != draft.stated_as && !is_same_wording(known, &stored) {
            // The user has reworded that learning, so these words are a new one.
            (draft.learning.id, draft.learning.sources) = (id, vec![statement.source.clone()]);
            (draft.stated_as, draft.learning.author) = (stored.text.clone(), None);
            *known = stored;
        } else {
            if stored.guard && !known.guard {
                known.triggers.clear();
            }
            known.triggers.retain(|trigger| !stored.triggers.contains(trigger));
            known.triggers.extend(stored.triggers);
            (known.golden, known.guard) = (known.golden || stored.golden, known.guard || stored.guard);
            (known.kind, known.text) = (stored.kind, stored.text);
        }
        draft.adopt(now);
        draft.since = draft.since.max(now);
        Some(Act::new(now, vec![draft.into_verdict()], &all.verdicts))
    }
}

/// The verdicts that stood before the last act on a learning, on it and on what that act superseded.
fn undo(id: Id, known: &Verdicts) -> Result<Vec<Verdict>> {
    let Some((time, _)) = known.history(id).last() else { bail!("the learning {id} has no change to undo") };
    let is_superseded = |verdict: &Verdict| verdict.ruling.as_ref().is_some_and(|it| it.superseded_by == Some(id));
    let with_it = known.current().filter(|(at, verdict)| at == time && is_superseded(verdict));
    let before = |id| match known.history(id) {
        [.., (_, earlier), _] => Some(earlier.clone()),
        [(_, only)] => Some(Verdict { ruling: None, ..only.clone() }),
        [] => None,
    };
    Ok([id].into_iter().chain(with_it.map(|(_, verdict)| verdict.id)).filter_map(before).collect())
}
