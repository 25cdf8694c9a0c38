//! What an agent's closing replies teach. A lesson is kept only if its session does not go on to take it back.

mod cause;

use backstory_schemas::learning::{LearningKind, Lesson, Voice};

use super::stock;
use crate::cues::Cue;
use crate::story::standing::Standing;
use crate::story::{Step, Story, Turn, quotes};
use crate::traps;

/// How many later turns can take a lesson back.
pub const REACH: usize = 8;

/// `turns` are the story's last.
pub fn lessons<'a>(story: &'a Story, turns: &[Turn<'a>]) -> Vec<(&'a Step, Lesson)> {
    let mut lessons = Vec::new();
    for (index, turn) in turns.iter().enumerate() {
        lessons.extend(traps::lessons(turn.steps));
        let Some((step, reply)) = turn.closing_reply().and_then(|step| Some((step, step.reply()?))) else { continue };
        let mut stated = stock_phrases(reply);
        stated.extend(cause::diagnosis(turn, reply));
        if stated.is_empty() {
            continue;
        }
        let standing = Standing::new(story, &turns[index..turns.len().min(index + 1 + REACH)]);
        let stood = if turn.has_edits() { standing.stood(0) } else { !standing.is_disputed(0) };
        stated.retain(|lesson| stood && !standing.outdates(&lesson.text, turn.steps.len()));
        lessons.extend(stated.into_iter().map(|lesson| (step, lesson)));
    }
    lessons
}

/// What one reply teaches, with nothing known of the work around it.
pub fn of_reply(reply: &str) -> Vec<Lesson> {
    stock_phrases(reply).into_iter().chain(cause::stated(reply)).collect()
}

fn stock_phrases(reply: &str) -> Vec<Lesson> {
    let mut sentences: Vec<String> = stock::cues_in(reply).flat_map(|cue| quotes::with_cue(reply, cue)).collect();
    sentences.dedup();
    let lessons = sentences
        .iter()
        .filter(|text| !Cue::Fleeting.matches(text))
        .filter_map(|text| stock::lesson(text, Voice::Observed));
    // An agent's preferences and constraints bind nobody.
    let lessons = lessons.filter(|lesson| !matches!(lesson.kind, LearningKind::Preference | LearningKind::Constraint));
    lessons.map(|lesson| Lesson { confidence: (lesson.confidence - 0.05).max(lesson.kind.floor()), ..lesson }).collect()
}
