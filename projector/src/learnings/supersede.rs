//! A newer fact takes the place of the one that it contradicts.

use backstory_schemas::Time;
use backstory_schemas::learning::{Learning, LearningKind, Standing, Voice};
use lazy_regex::regex;
use rustc_hash::FxHashMap;

use crate::words;

pub(super) fn is_users(voice: Voice) -> bool {
    matches!(voice, Voice::User | Voice::Said)
}

/// The things that a sentence chooses between.
#[derive(PartialEq)]
pub(super) struct Choice {
    chosen: Option<String>,
    ruled_out: Option<String>,
}

impl Choice {
    pub fn of(text: &str) -> Self {
        let ruled_out = regex!(
            r"(?i-u)\b(?:(?:never|don'?t|not|stop) (?:use|using)|instead of|rather than|over|, not) +`?([\w+#-]+)"
        );
        let chosen = regex!(r"(?i-u)\b(never |don'?t |not )?(?:use|prefer|switch to|go with) +`?([\w+#-]+)");
        let word = |found: regex::Match| Some(found.as_str().to_lowercase()).filter(|word| !words::is_stop_word(word));
        let chosen = chosen.captures_iter(text).find(|found| found.get(1).is_none());
        Self {
            chosen: chosen.and_then(|found| word(found.get(2)?)),
            ruled_out: ruled_out.captures(text).and_then(|found| word(found.get(1)?)),
        }
    }
}

/// Two sentences about one tool contradict each other only if they are not about different uses of it.
fn concern_one_use(older: &str, newer: &str) -> bool {
    let qualified = regex!(r"(?i-u)\b(?:for|in|when|on) (?:the |our )?([a-z]+)");
    let purpose = |text: &str| {
        qualified.captures(text).map(|found| found[1].to_lowercase()).filter(|word| !words::is_stop_word(word))
    };
    purpose(older).zip(purpose(newer)).is_none_or(|(older, newer)| older == newer)
}

/// `affirmed` tells when a learning was last stated or approved.
pub(super) fn supersede(learnings: &mut [Learning], affirmed: impl Fn(&Learning) -> Time) {
    let can_contradict =
        |at: &usize| learnings[*at].standing == Standing::Active && !learnings[*at].lesson.kind.is_episode();
    let mut order: Vec<usize> = (0..learnings.len()).filter(can_contradict).collect();
    order.sort_by_cached_key(|&at| (affirmed(&learnings[at]), at));
    let mut by_subject = FxHashMap::<(LearningKind, String), usize>::default();
    let (mut choosing, mut ruling_out) = (FxHashMap::<String, usize>::default(), FxHashMap::<String, usize>::default());
    for at in order {
        let lesson = &learnings[at].lesson;
        let Choice { chosen, ruled_out } = Choice::of(&lesson.text);
        let reversed = [
            ruled_out.as_ref().and_then(|thing| choosing.get(thing)),
            chosen.as_ref().and_then(|thing| ruling_out.get(thing)),
        ];
        let contradicts = |old: &usize| concern_one_use(&learnings[*old].lesson.text, &lesson.text);
        let mut older: Vec<usize> = reversed.into_iter().flatten().copied().filter(contradicts).collect();
        older.extend(lesson.subject.clone().and_then(|subject| by_subject.insert((lesson.kind, subject), at)));
        choosing.extend(chosen.map(|thing| (thing, at)));
        ruling_out.extend(ruled_out.map(|thing| (thing, at)));
        let (id, voice) = (learnings[at].id, lesson.voice);
        for old in older {
            let old = &mut learnings[old];
            // Nobody but the user overrules the user, and what they pinned they must unpin.
            if (is_users(voice) || !is_users(old.lesson.voice)) && !old.lesson.golden && !old.lesson.guard {
                (old.standing, old.superseded_by) = (Standing::Superseded, Some(id));
            }
        }
    }
}
