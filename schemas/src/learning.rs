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
    }
}

impl LearningKind {
    pub fn is_fact(self) -> bool {
        matches!(self, Self::Endpoint | Self::Version | Self::Preference | Self::Decision | Self::Constraint)
    }

    pub fn is_episode(self) -> bool {
        self != Self::Rule && !self.is_fact()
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
        /// A rule of an agent or a colleague, which waits for the user's approval.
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
        /// The block, for `show`.
        pub block: Option<Id>,
    }

    #[serde(rename_all = "snake_case")]
    pub enum Curation {
        Edit(String),
        Pin,
        Unpin,
        Approve,
        Reject,
        /// Makes it a guard. The triggers replace its own, unless there are none.
        Guard(Vec<Trigger>),
        Unguard,
    }

    #[derive(Default)]
    #[serde(default)]
    pub struct LearningFilter {
        /// Any directory of the project. Global learnings are included.
        pub project: Option<String>,
        pub kind: Option<LearningKind>,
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
    }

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
        let (text, triggers) = (text.into(), Vec::new());
        Self { kind, text, confidence, voice, triggers, subject: None, global: false, golden: false, guard: false }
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
