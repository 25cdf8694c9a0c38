//! What happened in a conversation, in terms that are the same for every agent.

use crate::record::Action;
use crate::search::Kind;
use crate::usage::{Billing, Tokens};
use crate::{Id, Time, data, words};

data! {
    pub struct Event {
        pub id: Id,
        pub time: Time,
        /// Whether it happened in a subagent.
        pub delegated: bool,
        #[serde(flatten)]
        pub body: Body,
    }

    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum Body {
        Prompt {
            text: String,
            #[serde(default)]
            via: Via,
        },
        /// The text is empty where the agent withholds its reasoning.
        Thinking { text: String },
        Reply { text: String },
        ToolCall(ToolCall),
        ToolResult {
            call: String,
            text: String,
            #[serde(default)]
            outcome: Outcome,
        },
        /// A response may be reported more than once; the largest counts stand.
        Usage {
            response: String,
            model: String,
            tokens: Tokens,
            #[serde(flatten)]
            billing: Billing,
        },
        /// Something that the client wrote about the conversation.
        Note { kind: NoteKind, text: String },
        Mark { mark: Mark },
        /// The user took back the conversation from `since` to this event's time, both included.
        Withdrawn { since: Time },
        #[serde(skip)]
        Action(Box<Action>),
    }

    #[derive(Default)]
    pub struct ToolCall {
        /// What its result names it by.
        #[serde(rename = "call")]
        pub id: String,
        pub name: String,
        /// The input, as text to search and show.
        #[serde(default)]
        pub text: String,
        #[serde(default)]
        pub effects: Vec<Effect>,
    }

    /// What a tool call does, whatever the tool is called. Paths are absolute, or relative to the working directory.
    #[serde(tag = "effect", rename_all = "snake_case")]
    pub enum Effect {
        Read { path: String },
        /// `old` is empty when the whole file is written.
        Edit { path: String, old: String, new: String },
        Run { command: String },
        Search { pattern: String },
        /// Asks the user and waits.
        Ask,
        /// Puts a plan before the user.
        Plan { text: String },
    }

    /// What a row tells of an event that only a reader of the conversation needs.
    #[derive(Default)]
    pub struct Detail {
        /// The subagent in which it happened.
        pub subagent: Option<String>,
        pub applied: Option<Applied>,
    }

    /// What an edit did to files, beyond the old and the new text of its effects.
    #[serde(rename_all = "snake_case")]
    pub enum Applied {
        /// The file was not there before.
        Created,
        /// The old text was replaced wherever it stood.
        EveryOccurrence,
        /// The client's own account of all that changed in the file, as the hunks of a unified diff.
        Patch(String),
        /// The call's files that it deleted, as it names them. Any other that it left without text, it moved.
        Deleted(Vec<String>),
    }
}

words! {
    /// How a prompt reached the agent.
    #[derive(Default)]
    pub enum Via {
        #[default]
        Typed = "typed",
        /// Typed while the agent worked. The same words may come again as a typed prompt.
        Queued = "queued",
        /// Said in refusing a tool call.
        Refusal = "refusal",
        /// An answer to the agent's question.
        Answer = "answer",
        /// A slash command, with its arguments.
        Command = "command",
        /// An approved plan that opens a fresh session. The agent wrote it.
        Plan = "plan",
    }
}

words! {
    #[derive(Default)]
    pub enum Outcome {
        #[default]
        Ok = "ok",
        Failed = "failed",
        /// The user, or a hook, did not let the tool run.
        Refused = "refused",
        /// The client would not run the call as it was made, such as an edit of a file that was not read first.
        Invalid = "invalid",
        /// It went on in the background, so how it ended is not known.
        Running = "running",
    }
}

words! {
    pub enum NoteKind {
        Title = "title",
        Recap = "recap",
        Compaction = "compaction",
        PullRequest = "pull_request",
        /// What a subagent was told to do.
        Briefing = "briefing",
        /// A command that the user ran in the client, or what it printed.
        Shell = "shell",
        /// What a program sent in the user's role, such as the report of a background job.
        Machine = "machine",
    }
}

words! {
    pub enum Mark {
        Interrupted = "interrupted",
        Cleared = "cleared",
        /// The model could not be reached, or refused.
        ApiError = "api_error",
        /// The prompt before it came through a program: a script, or a front end that a person uses.
        Programmatic = "programmatic",
    }
}

impl Body {
    /// The searchable text, and the kind of hit that it makes.
    pub fn block(&self) -> Option<(Kind, &str)> {
        let (kind, text) = match self {
            Self::Prompt { text, .. } => (Kind::Prompt, text),
            Self::Thinking { text } => (Kind::Thinking, text),
            Self::Reply { text } => (Kind::Reply, text),
            Self::ToolCall(call) => (Kind::ToolInput, &call.text),
            Self::ToolResult { text, .. } => (Kind::ToolResult, text),
            Self::Note { text, .. } => (Kind::Note, text),
            Self::Usage { .. } | Self::Mark { .. } | Self::Withdrawn { .. } | Self::Action(_) => return None,
        };
        (!text.trim_ascii().is_empty()).then_some((kind, text))
    }
}

impl ToolCall {
    pub fn command(&self) -> Option<&str> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::Run { command } => Some(command.as_str()),
            _ => None,
        })
    }

    pub fn edited(&self) -> impl Iterator<Item = &str> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Edit { path, .. } => Some(path.as_str()),
            _ => None,
        })
    }
}
