//! The five moments at which an agent can ask memory, and what memory answers.

use serde_json::Value;

use crate::{Id, MARKER, MARKER_END, Time, data, words};

data! {
    pub struct Moment {
        /// `claude`, `codex`, `opencode`, `gemini`, or a name of your own.
        pub agent: String,
        pub session: String,
        /// The session's working directory, absolute.
        pub cwd: String,
        /// Names the subagent that asks, if one does.
        #[serde(default)]
        pub subagent: Option<String>,
        /// The file in which the agent records this session.
        #[serde(default)]
        pub transcript: Option<String>,
        /// Whether the agent is in a planning mode.
        #[serde(default)]
        pub planning: bool,
        #[serde(flatten)]
        pub stage: Stage,
    }

    #[serde(tag = "moment", rename_all = "snake_case")]
    pub enum Stage {
        SessionStart {
            /// The conversation so far is still in the agent's context, as after a resume but not a compaction.
            #[serde(default)]
            resumed: bool,
        },
        Prompt { prompt: String },
        BeforeTool {
            tool: String,
            input: Value,
            /// The reasoning that led to the call, where the agent can tell it.
            #[serde(default)]
            thinking: Option<String>,
        },
        AfterTool {
            tool: String,
            input: Value,
            #[serde(default)]
            output: String,
            #[serde(default)]
            failed: bool,
        },
        SessionEnd,
    }

    #[derive(Default)]
    #[serde(default)]
    pub struct Answer {
        /// Text for the model.
        pub context: Option<String>,
        /// The tool call must not run, for this reason.
        pub deny: Option<String>,
        /// Text for the user.
        pub notice: Option<String>,
        pub items: Vec<InjectionItem>,
    }

    /// One thing that memory said, and why.
    pub struct InjectionItem {
        pub id: Id,
        pub kind: ItemKind,
        /// The kind of reason, for programs.
        #[serde(default)]
        pub ground: Ground,
        /// The reason in words.
        pub reason: String,
        pub score: f32,
        /// The sessions whose words or files it passed on. Forgetting any part of one erases the injection.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub sessions: Vec<String>,
    }

    /// The record of one answer.
    pub struct InjectionRecord {
        pub occasion: Occasion,
        pub subagent: Option<String>,
        pub items: Vec<InjectionItem>,
        pub tokens: usize,
        pub denied: bool,
        /// Exactly what the agent was given. Empty in records of log format 1.
        #[serde(default)]
        pub text: String,
    }

    pub struct Injection {
        pub session: String,
        pub time: Time,
        #[serde(flatten)]
        pub record: InjectionRecord,
    }

    /// A moment from a hook.
    pub struct Ask {
        pub moment: Moment,
        /// When the hook stops listening. An answer that is later counts as not given.
        pub deadline: Time,
    }

    /// Asks what the hooks would say in a new session, and records nothing.
    pub struct Rehearse {
        pub moments: Vec<Moment>,
    }

    /// Lists what was injected, oldest first.
    pub struct Injections {
        pub session: Option<String>,
    }

    pub struct Backtest {
        pub project: Option<String>,
        /// Also return what would have been said.
        pub transcript: bool,
    }

    #[derive(Default)]
    pub struct BacktestReport {
        pub sessions: usize,
        pub tasks: usize,
        pub starts: Tally,
        pub prompts: Tally,
        pub tool_steps: Tally,
        /// Of the prompts of other projects, those at which a project spoke.
        pub foreign_prompts: Tally,
        /// Of the sessions that edited known files, those whose opening named one of them among its first five.
        pub files_named: Tally,
        /// Of those files, up to five for each session, the ones that were named.
        pub files_found: Tally,
        /// Of the known traps that a session ran into, those that it was told at its start, and at the error.
        pub traps_warned: Tally,
        pub traps_answered: Tally,
        /// Of the warnings at a start, those of a trap that the session did run into.
        pub warnings_met: Tally,
        /// Of the errors that an earlier session had met too, and of the others, those at which it spoke.
        pub errors_back: Tally,
        pub new_errors: Tally,
        /// How often it said that a failing test had been failing already.
        pub red_tests: usize,
        pub tokens: usize,
        pub said: Vec<Replayed>,
    }

    #[derive(Default, Copy)]
    pub struct Tally {
        pub hits: usize,
        pub of: usize,
    }

    pub struct Replayed {
        pub session: String,
        pub time: Time,
        pub occasion: Occasion,
        /// What the user last asked.
        pub request: String,
        /// The prompt, tool call or error that memory answered.
        pub cue: String,
        pub answer: Answer,
    }
}

words! {
    pub enum Occasion {
        SessionStart = "session_start",
        Prompt = "prompt",
        BeforeTool = "before_tool",
        AfterTool = "after_tool",
        SessionEnd = "session_end",
    }
}

words! {
    pub enum ItemKind {
        Task = "task",
        Learning = "learning",
        Tool = "tool",
        /// A failed tool call of another session.
        Failure = "failure",
    }
}

words! {
    /// Why memory said something.
    #[derive(Default)]
    pub enum Ground {
        /// Log format 1 kept the reason in words only.
        #[default]
        Unrecorded = "unrecorded",
        GoldenRule = "golden_rule",
        StandingRule = "standing_rule",
        /// Recent sessions kept running into this trap.
        RecurringTrap = "recurring_trap",
        LatestWork = "latest_work",
        /// It fits what recent sessions were about.
        RecentTopics = "recent_topics",
        Prompt = "prompt",
        Thinking = "thinking",
        /// A tool call matched its command or path.
        Trigger = "trigger",
        /// Its error came back.
        Error = "error",
        /// The test that failed was already failing in another session.
        RedTest = "red_test",
        /// A plan does not address it.
        Plan = "plan",
        Guard = "guard",
    }
}

impl Stage {
    pub fn occasion(&self) -> Occasion {
        match self {
            Self::SessionStart { .. } => Occasion::SessionStart,
            Self::Prompt { .. } => Occasion::Prompt,
            Self::BeforeTool { .. } => Occasion::BeforeTool,
            Self::AfterTool { .. } => Occasion::AfterTool,
            Self::SessionEnd => Occasion::SessionEnd,
        }
    }
}

impl Moment {
    pub fn new(agent: &str, session: &str, cwd: &str, stage: Stage) -> Self {
        let (agent, session, cwd) = (agent.to_owned(), session.to_owned(), cwd.to_owned());
        Self { agent, session, cwd, subagent: None, transcript: None, planning: false, stage }
    }
}

impl InjectionRecord {
    /// For the log, whose masking drops whatever stands between memory's markers.
    pub fn without_markers(self) -> Self {
        let inner = self.text.strip_prefix(MARKER).and_then(|rest| rest.strip_suffix(MARKER_END));
        Self { text: inner.unwrap_or(&self.text).replace(MARKER, "[start]"), ..self }
    }

    /// As it was said, from the log's form.
    pub fn with_markers(self) -> Self {
        if self.text.is_empty() { self } else { Self { text: format!("{MARKER}{}{MARKER_END}", self.text), ..self } }
    }
}

impl Tally {
    pub fn count(&mut self, hit: bool) {
        self.of += 1;
        self.hits += usize::from(hit);
    }
}
