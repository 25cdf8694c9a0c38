//! What the opening of a prompt says about its place in the conversation.

use backstory_schemas::text::head;

use crate::story::prose::pattern;

/// A longer prompt has a subject of its own, whatever it mentions in passing.
const SHORT_BYTES: usize = 160;

pub struct Wording {
    pub declares_task: bool,
    pub hints_at_task: bool,
    pub agrees: bool,
    /// Closes the last matter before it asks.
    pub moves_on: bool,
    pub follows_on: bool,
    /// Answers by the number of a question or a finding.
    pub picks_item: bool,
    pub wraps_up: bool,
    pub refers_back: bool,
}

impl Wording {
    pub fn of(prompt: &str) -> Self {
        let declares = pattern!(
            r"(?i-u)\b(?:new|next|another|different|separate|second) (?:task|topic|job|ticket|feature)\b|\bunrelated[:,]|\bswitching (?:topics?|gears)\b"
        );
        let hints = pattern!(
            r"(?i-u)\b(?:(?:next|another|one more|new|different|separate|other) (?:thing|one|issue|change|bug|problem|question|up)\b|next[:,]|moving on|move on to|something else|while we're (?:here|at it)|separately|unrelated|by the way|btw|one more:)"
        );
        let agrees = pattern!(
            r"(?i-u)^(?:y|yes|yeah|yep|yup|sure|no|nope|nah|go ahead|go on|do it|do that|continue|proceed|keep going|sounds good|lgtm|agreed|both|option|[0-9a-d][.)]?$)\b"
        );
        let moves_on = pattern!(r"(?i-u)^(?:ok|okay|great|alright|cool|thanks|now|nice|perfect)\b");
        let follows = pattern!(
            r"(?i-u)^(?:(?:ok|okay|so|hm+|ah|oh|uh)[,. ]+)*(?:and|but|or|why|wait|sorry|actually|still|it|it's|that|that's|what about|how about|then|maybe|i mean|i meant)\b"
        );
        let picks = pattern!(r"(?i-u)^[[:punct:] ]*[0-9a-d][.):,] |\b(?:option|fix|do|for|address) #?[0-9]\b");
        let wraps_up = pattern!(r"(?i-u)\b(?:commits?|push|pr|amend|squash|lint|ci|tests?|review)\b");
        let refers = pattern!(
            r"(?i-u)\b(?:it|that|those|these|them|again|instead|too|as well|also|still|you (?:just|did|added|suggested|said))\b"
        );

        let (opening, short) = (head(prompt.trim_start(), 200), prompt.len() < SHORT_BYTES);
        Self {
            declares_task: declares.is_match(head(opening, 80)),
            hints_at_task: hints.is_match(head(opening, 100)),
            agrees: agrees.is_match(opening),
            moves_on: moves_on.is_match(opening),
            follows_on: follows.is_match(opening),
            picks_item: picks.is_match(opening),
            wraps_up: short && wraps_up.is_match(opening),
            refers_back: short && refers.is_match(opening),
        }
    }

    pub fn leans_on_earlier_turns(&self) -> bool {
        self.follows_on || self.picks_item || self.wraps_up || self.refers_back
    }
}
