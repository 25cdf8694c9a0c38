//! The review: a model reads the user's own words, proposes rules with quotes, and the user approves them.

use serde_json::Value;

use crate::learning::{Learning, LearningKind, Standing, Voice};
use crate::text::line;
use crate::{Id, Time, data, hash};

/// Opens the code that stands for a whole list of proposals.
pub const ALL: &str = "all-";
const CODE_LETTERS: &[u8] = b"bcdfghjkmnpqrstvwxz";
const CODE_DIGITS: &[u8] = b"23456789";
/// Letters and digits take turns, so that a code is no word of any language.
const CODE_SHAPE: [&[u8]; 5] = [CODE_LETTERS, CODE_DIGITS, CODE_LETTERS, CODE_DIGITS, CODE_LETTERS];

data! {
    /// Asks for a page of a project's prompts that have not been reviewed. Reading marks nothing.
    #[derive(Default)]
    #[serde(default)]
    pub struct ReadDigest {
        /// Any directory of the project.
        pub project: String,
        /// The `next` of the page before.
        pub after: Option<String>,
        /// Size the page for its JSON, which is longer than its text.
        pub json: bool,
    }

    #[derive(Default)]
    pub struct DigestPage {
        pub project: String,
        /// Oldest first.
        pub items: Vec<DigestItem>,
        /// Where the next page starts. Null on the last.
        pub next: Option<String>,
        /// Where this page ends, for [`MarkReviewed`]. Null if it is empty.
        pub through: Option<String>,
        /// How many items come after this page.
        pub remaining: usize,
        /// On the first page: the rules and facts that memory holds, or that the user has been asked about.
        pub held: Vec<HeldRule>,
        /// On the first page: what the agents' instruction files already say.
        pub instructions: Vec<InstructionFile>,
    }

    pub struct DigestItem {
        pub id: Id,
        pub time: Time,
        pub session: String,
        /// The user's own words alone. The middle of a long prompt is left out.
        pub text: String,
        /// A few words on what the agent had just done, or on the call that the user refused.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        pub after: String,
        /// The start of what was pasted with it.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        pub pasted: String,
        /// How many prompts say the same. Only the first is listed.
        pub count: usize,
    }

    pub struct HeldRule {
        pub id: Id,
        pub text: String,
        pub standing: Standing,
        /// It was picked out of a prompt by its wording alone, and the user has not approved it.
        #[serde(default)]
        pub guessed: bool,
    }

    pub struct InstructionFile {
        pub path: String,
        pub lines: Vec<String>,
        /// How many more lines did not fit.
        pub left_out: usize,
    }

    /// Records that a project's prompts have been read up to the `through` of a page.
    pub struct MarkReviewed {
        pub project: String,
        pub through: String,
    }

    pub struct Reviewed {
        pub marked: usize,
        /// How many prompts are still to be reviewed.
        pub unreviewed: usize,
    }

    /// Counts a project's prompts that have not been reviewed, in order to offer a review now rather than later.
    pub struct OfferReview {
        pub project: String,
    }

    /// Stores proposals. Each one whose quotes hold waits for the user.
    pub struct Propose {
        pub project: String,
        pub proposals: Vec<Draft>,
    }

    /// A proposal as a model writes it.
    #[serde(deny_unknown_fields)]
    pub struct Draft {
        /// rule, constraint for a fact about the environment, or retirement.
        #[serde(default = "rule")]
        pub kind: LearningKind,
        /// One sentence that makes sense by itself.
        pub text: String,
        #[serde(default)]
        pub quotes: Vec<DraftQuote>,
        /// Globs of the shell commands that it bears on.
        #[serde(default)]
        pub commands: Vec<String>,
        /// Globs of the files that it bears on.
        #[serde(default)]
        pub paths: Vec<String>,
        /// Words of a prompt or a thought that it bears on.
        #[serde(default)]
        pub phrases: Vec<String>,
        /// The id of the held rule that it replaces or retires.
        #[serde(default)]
        pub retires: Option<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct DraftQuote {
        /// The prompt. If absent, the latest prompt that has the words.
        #[serde(default)]
        pub id: Option<String>,
        /// Words of the user's, exactly as typed.
        pub text: String,
    }

    #[derive(Default)]
    pub struct Proposed {
        pub stored: usize,
        /// Those stored that are in the words of a learning that waits for nothing. They only add their quotes to it.
        pub known: Vec<HeldRule>,
        pub refused: Vec<Refusal>,
        /// All that now waits for the user in the project.
        pub proposals: Vec<Proposal>,
    }

    pub struct Refusal {
        /// Its place among those sent, from 1.
        pub number: usize,
        pub text: String,
        pub reason: String,
    }

    /// Lists what waits for the user's approval, the most repeated first.
    #[derive(Default)]
    #[serde(default)]
    pub struct ListProposals {
        /// Any directory of the project. All projects, if absent.
        pub project: Option<String>,
    }

    pub struct Proposal {
        /// What the user names it by. Other words or triggers have another code.
        pub code: String,
        pub learning: Learning,
        /// Oldest first. A colleague's suggestion has none.
        pub quotes: Vec<Quote>,
        /// In how many prompts the user said it.
        pub times_said: usize,
        /// What approving it retires.
        pub replaces: Option<Learning>,
    }

    /// Words that were checked against the prompt `id`.
    pub struct Quote {
        pub id: Id,
        pub time: Time,
        pub session: String,
        pub text: String,
    }

    /// Lists the rules and standing facts that the user stored or approved for a project, the most repeated first.
    pub struct ListRules {
        pub project: String,
    }

    /// Has the configured LLM review a project's earlier prompts, or only estimates what that would take.
    pub struct ReviewByLlm {
        pub project: String,
        pub run: bool,
    }

    #[derive(Default)]
    pub struct LlmReview {
        pub prompts: usize,
        pub estimated_tokens: u64,
        pub budget_left: u64,
        pub reviewed: usize,
        pub proposed: usize,
        /// Why it stopped early.
        pub note: Option<String>,
    }

    /// Asks for a task's conversation in brief, with the instructions for writing it up.
    pub struct ReadTask {
        pub project: String,
        pub task: Id,
    }

    /// Stores an agent's write-up of a task.
    pub struct WriteUp {
        pub project: String,
        pub task: Id,
        pub notes: Value,
    }
}

impl HeldRule {
    pub fn of(learning: &Learning, limit: usize) -> Self {
        let guessed = learning.lesson.voice == Voice::Said && learning.standing == Standing::Active;
        Self { id: learning.id, text: line(&learning.lesson.text, limit), standing: learning.standing, guessed }
    }
}

fn rule() -> LearningKind {
    LearningKind::Rule
}

fn code(mut bits: u64) -> String {
    let mut pick = |choices: &[u8]| {
        let choice = choices[(bits % choices.len() as u64) as usize];
        bits /= choices.len() as u64;
        char::from(choice)
    };
    CODE_SHAPE.into_iter().map(&mut pick).collect()
}

/// Whether a word in lower case has the shape of a code.
pub fn is_code(word: &str) -> bool {
    let word = word.strip_prefix(ALL).unwrap_or(word);
    word.len() == CODE_SHAPE.len() && word.bytes().zip(CODE_SHAPE).all(|(byte, choices)| choices.contains(&byte))
}

pub fn code_of(learning: &Learning) -> String {
    code(hash([learning.id.to_string(), learning.seal().to_string()]))
}

/// The code that stands for exactly these proposals, in any order.
pub fn code_of_all<'a>(proposals: impl IntoIterator<Item = &'a Proposal>) -> String {
    let sum = proposals.into_iter().fold(0, |sum: u64, proposal| sum.wrapping_add(hash([&proposal.code])));
    format!("{ALL}{}", code(sum))
}

/// The proposals that `code` names among those that wait. A list's code holds while more proposals are added, and
/// names nothing once one of its own has changed or been decided.
pub fn named<'a>(code: &str, waiting: &'a [Proposal]) -> Option<Vec<&'a Proposal>> {
    if !code.starts_with(ALL) {
        let found: Vec<&Proposal> = waiting.iter().filter(|proposal| proposal.code == code).collect();
        return (found.len() == 1).then_some(found);
    }
    let mut by_age: Vec<&Proposal> = waiting.iter().collect();
    by_age.sort_by_key(|proposal| proposal.learning.sources.first().map(|first| first.time));
    let length = (1..=by_age.len()).rev().find(|&length| code_of_all(by_age[..length].iter().copied()) == code)?;
    by_age.truncate(length);
    Some(by_age)
}
