//! The guards' file: all that it takes to deny a call without the service.

use serde_json::Value;

use crate::data;
use crate::learning::Learning;
use crate::moment::{Moment, Stage};

data! {
    #[derive(Default)]
    pub struct Guards {
        /// For each trigger, the words that a call must hold to match it.
        pub needed_words: Vec<Vec<String>>,
        /// The agents for which backstory is turned off.
        pub off_for: Vec<String>,
        pub global: Vec<Learning>,
        pub projects: Vec<GuardedProject>,
    }

    pub struct GuardedProject {
        /// What its clones have in common, or else its root.
        pub identity: String,
        pub trees: Vec<String>,
        pub guards: Vec<Learning>,
    }
}

impl Guards {
    /// False only if no guard can match the moment's call. It knows neither the agent's tools nor the shell's grammar.
    pub fn may_deny(&self, moment: &Moment) -> bool {
        let Stage::BeforeTool { input, .. } = &moment.stage else { return false };
        let mut text = moment.cwd.clone();
        add_unquoted(input, &mut text);
        !self.off_for.contains(&moment.agent)
            && self.needed_words.iter().any(|words| words.iter().all(|word| text.contains(word)))
    }
}

/// Appends the strings in `value`, without what a shell would take out of a word.
fn add_unquoted(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.extend([" "].into_iter().chain(string.split(['"', '\'', '\\', '\n']))),
        Value::Array(items) => items.iter().for_each(|item| add_unquoted(item, text)),
        Value::Object(fields) => fields.values().for_each(|field| add_unquoted(field, text)),
        _ => {}
    }
}
