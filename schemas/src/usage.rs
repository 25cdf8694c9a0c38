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

    /// US dollars per million tokens.
    #[derive(Copy)]
    #[serde(deny_unknown_fields)]
    pub struct Price {
        pub input: f64,
        pub output: f64,
        /// 1.25 times `input` if absent.
        pub cache_write: Option<f64>,
        /// Twice `input` if absent.
        pub cache_write_1h: Option<f64>,
        /// A tenth of `input` if absent.
        pub cache_read: Option<f64>,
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
        #[serde(flatten)]
        pub tokens: Tokens,
        /// US dollars; null if any model in the row has no price.
        pub cost: Option<f64>,
        /// The cost of the models that have a price.
        pub known_cost: f64,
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

    pub fn total(self) -> u64 {
        [self.output, self.cache_write, self.cache_read].into_iter().fold(self.input, u64::saturating_add)
    }
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, u64::saturating_add);
    }
}

impl Price {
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
