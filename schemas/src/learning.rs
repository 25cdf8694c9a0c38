//! What is worth knowing next time: facts, episodes and rules.

use crate::{Id, Time, data, words};

words! {
    pub enum LearningKind {
        Rule = "rule",
        Endpoint = "endpoint",
        Version = "version",
        Preference = "preference",
        Decision = "decision",
        Constraint = "constraint",
        Workaround = "workaround",
        Mistake = "mistake",
        Lesson = "lesson",
        Recommendation = "recommendation",
        Success = "success",
        /// Says only that another learning no longer holds, and why.
        Retirement = "retirement",
    }
}

impl LearningKind {
    pub fn is_fact(self) -> bool {
        matches!(self, Self::Endpoint | Self::Version | Self::Preference | Self::Decision | Self::Constraint)
    }

    pub fn is_episode(self) -> bool {
        !matches!(self, Self::Rule | Self::Retirement) && !self.is_fact()
    }

    /// The confidence from which a learning is kept.
    pub fn floor(self) -> f32 {
        if self.is_episode() { 0.6 } else { 0.7 }
    }
}

words! {
    /// Whose word a learning is.
    pub enum Voice {
        /// The user stored or approved it.
        User = "user",
        /// The user said it in a conversation.
        Said = "said",
        /// It follows from what the agent did or found.
        Observed = "observed",
        /// An agent stored it.
        Agent = "agent",
        Colleague = "colleague",
    }
}

words! {
    pub enum Standing {
        Active = "active",
        /// An agent's or a colleague's, which waits for the user's approval.
        Suggested = "suggested",
        Superseded = "superseded",
        Rejected = "rejected",
    }
}

words! {
    #[derive(Default)]
    pub enum Extraction {
        #[default]
        Heuristic = "heuristic",
        Llm = "llm",
        Hybrid = "hybrid",
    }
}

data! {
    /// What brings a learning to mind.
    #[derive(Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum Trigger {
        /// A glob over each simple command of a command line.
        Command(String),
        /// A glob over the path of a file about to be changed.
        Path(String),
        /// A line of an error, with what varies from run to run left out.
        Error(String),
        Phrase(String),
    }

    /// One statement, before it is merged with its repeats.
    pub struct Lesson {
        pub kind: LearningKind,
        pub text: String,
        pub confidence: f32,
        pub voice: Voice,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub triggers: Vec<Trigger>,
        /// What a fact is about. A newer fact on the same subject supersedes it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub subject: Option<String>,
        #[serde(default)]
        pub global: bool,
        /// Pinned: said at the start of every session.
        #[serde(default)]
        pub golden: bool,
        /// Denies a tool call that matches a trigger.
        #[serde(default)]
        pub guard: bool,
        /// Waits for the user's approval, whatever its kind.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub proposed: bool,
        /// The learning that it supersedes once the user approves it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub replaces: Option<Id>,
    }

    pub struct Learning {
        pub id: Id,
        #[serde(flatten)]
        pub lesson: Lesson,
        pub standing: Standing,
        /// Null for a global learning.
        pub project: Option<String>,
        /// The colleague who shared it.
        pub author: Option<String>,
        /// When it was last stated.
        pub time: Time,
        pub sources: Vec<Source>,
        pub superseded_by: Option<Id>,
    }

    /// Where a learning was stated.
    pub struct Source {
        /// Names this statement. Any of a learning's statements also names the learning.
        pub id: Id,
        pub time: Time,
        pub session: Option<String>,
        /// The block, for `show`. Without a session, it is the item that a colleague shared.
        pub block: Option<Id>,
    }

    /// What the user made of a learning. It holds the words and triggers that they saw, so it stands whatever becomes of
    /// the statements behind it. Of the verdicts with one id, the latest holds.
    pub struct Verdict {
        pub id: Id,
        /// The project's root, or null for a global learning.
        pub project: Option<String>,
        pub sources: Vec<Source>,
        /// Null if the user has undone all that they did to it.
        pub ruling: Option<Ruling>,
    }

    pub struct Ruling {
        pub standing: Standing,
        /// When it got that standing. Only what is stated later can supersede it.
        pub since: Time,
        /// Null for a colleague's that the user turned down: its words must go when the colleague withdraws them.
        pub lesson: Option<Lesson>,
        /// The words as they were stated, if the user has rewritten them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub stated_as: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub author: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub superseded_by: Option<Id>,
    }

    #[serde(rename_all = "snake_case")]
    pub enum Curation {
        /// New words. The triggers that came from the old words follow.
        Edit(String),
        Rewrite { text: String, triggers: Vec<Trigger> },
        Pin,
        Unpin,
        Approve,
        Reject,
        /// Makes it a guard. The triggers replace its own, unless there are none.
        Guard(Vec<Trigger>),
        Unguard,
        /// Takes back the last change.
        Undo,
    }

    #[derive(Default)]
    #[serde(default)]
    pub struct LearningFilter {
        /// Any directory of the project. Global learnings are included.
        pub project: Option<String>,
        pub kind: Option<LearningKind>,
        /// Only those whose text or triggers have all these words, in any inflection or as a part of a word.
        pub words: String,
        /// Include the rejected and the superseded.
        pub all: bool,
        pub limit: Option<usize>,
    }

    pub struct Remember {
        pub cwd: String,
        pub lesson: Lesson,
    }

    pub struct Curate {
        pub id: Id,
        pub change: Curation,
        /// The [`Learning::seal`] of what the user saw. If the learning has changed since, nothing is done.
        #[serde(default)]
        pub seen: Option<Id>,
    }

    /// Several changes, all or none.
    pub struct CurateAll(pub Vec<Curate>);

    /// Asks what an exchange teaches. What is stored is the agent's.
    pub struct Analyze {
        pub cwd: String,
        pub user_message: String,
        pub agent_response: Option<String>,
        pub context: Option<String>,
        /// The configured mode, if absent.
        pub mode: Option<Extraction>,
        pub store: bool,
    }

    pub struct Analysis {
        pub facts: Vec<Lesson>,
        pub episodes: Vec<Lesson>,
        pub stored: usize,
    }
}

impl Lesson {
    pub fn new(kind: LearningKind, voice: Voice, confidence: f32, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            confidence,
            voice,
            triggers: Vec::new(),
            subject: None,
            global: false,
            golden: false,
            guard: false,
            proposed: false,
            replaces: None,
        }
    }

    /// Whether it has a trigger by which a tool call could be denied.
    pub fn can_guard(&self) -> bool {
        self.triggers.iter().any(|trigger| matches!(trigger, Trigger::Command(_) | Trigger::Path(_)))
    }

    /// A hash of the words and triggers. Stored ids depend on it, so it must never change.
    fn content(&self) -> Id {
        Id::of([self.text.clone()].into_iter().chain(self.triggers.iter().map(Trigger::to_string)))
    }
}

impl Learning {
    /// Changes whenever approving it would mean something else.
    pub fn seal(&self) -> Id {
        let Lesson { kind, global, replaces, .. } = &self.lesson;
        self.lesson.content().derive(&format!("{kind} {global} {}", replaces.unwrap_or_default()))
    }
}

impl Source {
    /// One edition of a colleague's item. Other words or triggers give it another id, which nobody has approved.
    pub fn shared(item: Id, time: Time, lesson: &Lesson) -> Self {
        Self { id: item.derive(&lesson.content().to_string()), time, session: None, block: Some(item) }
    }

    /// The colleague's item that this is an edition of.
    pub fn shared_item(&self) -> Option<Id> {
        self.block.filter(|_| self.session.is_none())
    }
}

impl Verdict {
    pub fn lesson(&self) -> Option<&Lesson> {
        self.ruling.as_ref()?.lesson.as_ref()
    }
}

impl Trigger {
    /// Its glob, line or phrase.
    pub fn text(&self) -> &str {
        let (Self::Command(text) | Self::Path(text) | Self::Error(text) | Self::Phrase(text)) = self;
        text
    }
}

impl std::fmt::Display for Trigger {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Command(glob) => write!(formatter, "command {glob}"),
            Self::Path(glob) => write!(formatter, "path {glob}"),
            Self::Error(line) => write!(formatter, "error \"{line}\""),
            Self::Phrase(phrase) => write!(formatter, "phrase \"{phrase}\""),
        }
    }
}
