//! Tokens, cost and tool calls.

use crate::{Time, data, words};

data! {
    #[derive(Copy, Default)]
    #[serde(default)]
    pub struct Tokens {
        /// Not counting what was read from or written to the cache.
        pub input: u64,
        pub output: u64,
        pub cache_write: u64,
        /// The part of `cache_write` that is kept for an hour, and costs more.
        pub cache_write_1h: u64,
        pub cache_read: u64,
    }

    /// What else bears on how a response is counted.
    #[derive(Copy, Default)]
    #[serde(default)]
    pub struct Billing {
        /// It ran in the provider's fast or priority mode, which has its own price.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub fast: bool,
        /// It was reported before it had ended, so its output may have been longer.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub partial: bool,
        /// Other responses may have the same id, as behind some relays.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub shared_id: bool,
        /// The tokens are the sum of this many responses.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub sum_of: Option<u64>,
    }

    /// US dollars per million tokens.
    #[derive(Copy)]
    #[serde(deny_unknown_fields)]
    pub struct Price {
        pub input: f64,
        pub output: f64,
        /// 1.25 times `input` if absent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub cache_write: Option<f64>,
        /// Twice `input` if absent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub cache_write_1h: Option<f64>,
        /// A tenth of `input` if absent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub cache_read: Option<f64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub long_context: Option<LongContext>,
    }

    /// The prices of a whole response whose prompt has more than `above` tokens. The cache's rise as `input` does.
    #[derive(Copy)]
    #[serde(deny_unknown_fields)]
    pub struct LongContext {
        pub above: u64,
        pub input: f64,
        pub output: f64,
    }

    #[derive(Default)]
    #[serde(default)]
    pub struct UsageQuery {
        pub by: Grouping,
        pub project: Option<String>,
        pub session: Option<String>,
        pub agent: Option<String>,
        pub since: Option<Time>,
        pub until: Option<Time>,
        /// The `TZ` whose days count; the service's own if absent.
        pub zone: Option<String>,
    }

    #[derive(Default)]
    pub struct UsageReport {
        pub rows: Vec<UsageRow>,
        pub totals: UsageRow,
        /// Models that have no price.
        pub unpriced: Vec<String>,
    }

    #[derive(Default)]
    pub struct UsageRow {
        pub key: String,
        /// The title of the session or task whose id `key` is.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub title: Option<String>,
        /// The project of a session, task or branch.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub project: Option<String>,
        #[serde(flatten)]
        pub tokens: Tokens,
        /// US dollars; null if any model in the row has no price.
        pub cost: Option<f64>,
        /// The cost of the models that have a price.
        pub known_cost: f64,
        /// Whether `output` and the costs are lower bounds, since a response was recorded before it had ended.
        pub lower_bound: bool,
        /// Responses, or for a tool its calls.
        pub calls: u64,
        pub failures: u64,
    }
}

words! {
    #[derive(Default)]
    pub enum Grouping {
        #[default]
        Daily = "daily",
        Monthly = "monthly",
        Project = "project",
        Session = "session",
        Task = "task",
        Branch = "branch",
        Model = "model",
        Agent = "agent",
        Tool = "tool",
    }
}

impl Tokens {
    /// Combines the counts field by field.
    pub fn combine(self, other: Self, with: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input: with(self.input, other.input),
            output: with(self.output, other.output),
            cache_write: with(self.cache_write, other.cache_write),
            cache_write_1h: with(self.cache_write_1h, other.cache_write_1h),
            cache_read: with(self.cache_read, other.cache_read),
        }
    }

    /// All that the model was given.
    pub fn prompt(self) -> u64 {
        self.input.saturating_add(self.cache_write).saturating_add(self.cache_read)
    }

    pub fn total(self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, u64::saturating_add);
    }
}

impl Price {
    /// The price of responses whose prompt has this many tokens.
    pub fn at(self, prompt: u64) -> Self {
        match self.long_context.filter(|long| prompt > long.above && self.input > 0.0) {
            Some(long) => Self { output: long.output, long_context: None, ..self.times(long.input / self.input) },
            None => Self { long_context: None, ..self },
        }
    }

    pub fn times(self, factor: f64) -> Self {
        let scaled = |price: Option<f64>| price.map(|price| price * factor);
        let long = |long: LongContext| LongContext { input: long.input * factor, output: long.output * factor, ..long };
        Self {
            input: self.input * factor,
            output: self.output * factor,
            cache_write: scaled(self.cache_write),
            cache_write_1h: scaled(self.cache_write_1h),
            cache_read: scaled(self.cache_read),
            long_context: self.long_context.map(long),
        }
    }

    /// Whether every price is from 0 up to a dollar a token.
    pub fn is_plausible(&self) -> bool {
        let long = self.long_context.iter().flat_map(|long| [long.input, long.output]);
        let cache = [self.cache_write, self.cache_write_1h, self.cache_read].into_iter().flatten();
        cache.chain(long).chain([self.input, self.output]).all(|dollars| (0.0..1e6).contains(&dollars))
    }

    pub fn of(&self, tokens: Tokens) -> f64 {
        let priced = [
            (tokens.input, self.input),
            (tokens.output, self.output),
            (tokens.cache_write.saturating_sub(tokens.cache_write_1h), self.cache_write.unwrap_or(self.input * 1.25)),
            (tokens.cache_write_1h, self.cache_write_1h.unwrap_or(self.input * 2.0)),
            (tokens.cache_read, self.cache_read.unwrap_or(self.input / 10.0)),
        ];
        priced.iter().map(|&(count, price)| count as f64 * price).sum::<f64>() / 1e6
    }
}
