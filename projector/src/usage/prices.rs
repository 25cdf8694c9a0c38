//! What a model's tokens cost.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use backstory_schemas::usage::Price;
use lazy_regex::regex_captures;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::PriceList;

/// Ends the name under which a model's fast or priority mode is priced.
pub(super) const FAST: &str = "-fast";

/// The user's own prices, and behind them the public list.
pub struct Prices {
    own: BTreeMap<String, Price>,
    refreshed_file: PathBuf,
    loaded: Mutex<Option<Loaded>>,
}

struct Loaded {
    /// When the refreshed list was written, if there is one.
    modified: Option<SystemTime>,
    list: PriceList,
    found: FxHashMap<String, Option<Price>>,
}

/// A model's name without what providers add to it: their own name, a region, a date, a context size, an effort.
pub(super) fn plain_name(model: &str) -> String {
    let model = model.trim().to_lowercase();
    let (model, mode) = model.strip_suffix(FAST).map_or((model.as_str(), ""), |model| (model, FAST));
    let decorated = regex_captures!(
        r"(?x)^(?: .*/ )? (?: (?:[a-z-]+\.)? (?:anthropic|openai|google)\. | databricks- )? (.+?)
          (?: [-@][0-9]{8} | -[0-9]{4}-[0-9]{2}-[0-9]{2} | @default )? (?: -v[0-9]:[0-9] )? (?: \[1m\] | -1m )?$",
        model
    );
    let name = decorated.map_or(model, |(_, name)| name);
    if !name.starts_with("claude-") {
        return format!("{name}{mode}");
    }
    // Anthropic writes `claude-sonnet-4-6`, and others `claude-sonnet-4.6` or `claude-4.6-sonnet-thinking`.
    let name = name.trim_end_matches("-thinking").trim_end_matches("-latest").trim_end_matches("-v1").replace('.', "-");
    match regex_captures!(r"^claude-([4-9](?:-[0-9])?)-([a-z]+)$", &name) {
        Some((_, version, family)) => format!("claude-{family}-{version}{mode}"),
        None => format!("{name}{mode}"),
    }
}

impl Prices {
    pub fn new(own: BTreeMap<String, Price>, refreshed_file: PathBuf) -> Self {
        Self { own, refreshed_file, loaded: None.into() }
    }

    /// The name to price a model under.
    pub fn name(model: &str, fast: bool) -> String {
        format!("{model}{}", if fast && !model.ends_with(FAST) { FAST } else { "" })
    }

    /// None for a model or a mode that no list names: a new model is not assumed to cost what its predecessor did.
    pub fn of(&self, model: &str, fast: bool) -> Option<Price> {
        let mut loaded = self.loaded.lock();
        let Loaded { list, found, .. } = loaded.get_or_insert_with(|| {
            let list = PriceList::newest(&self.refreshed_file);
            Loaded { modified: self.refreshed_at(), list, found: FxHashMap::default() }
        });
        *found.entry(Self::name(model, fast)).or_insert_with_key(|name| {
            let plain = plain_name(name);
            let own = self.own.get(name).or_else(|| self.own.get(&plain));
            own.or_else(|| list.prices.get(&plain)).copied()
        })
    }

    /// Has the list read again if it has been refreshed.
    pub fn notice_refresh(&self) {
        self.loaded.lock().take_if(|loaded| loaded.modified != self.refreshed_at());
    }

    fn refreshed_at(&self) -> Option<SystemTime> {
        self.refreshed_file.metadata().and_then(|file| file.modified()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn providers_spellings_are_one_name_but_versions_are_not() {
        for (model, plain) in [
            ("claude-opus-4-5-20251101", "claude-opus-4-5"),
            ("us.anthropic.claude-opus-4-20250514-v1:0", "claude-opus-4"),
            ("global.anthropic.claude-opus-4-6-v1[1m]", "claude-opus-4-6"),
            ("arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-sonnet-4-6", "claude-sonnet-4-6"),
            ("anthropic/claude-sonnet-4-5@20250929", "claude-sonnet-4-5"),
            ("claude-opus-4.8-fast", "claude-opus-4-8-fast"),
            ("claude-4.5-sonnet-thinking", "claude-sonnet-4-5"),
            ("claude-3-5-haiku-latest", "claude-3-5-haiku"),
            ("openai.gpt-5.5", "gpt-5.5"),
            ("openrouter/openai/GPT-5.4-2026-03-05", "gpt-5.4"),
            ("models/gemini-2.5-pro", "gemini-2.5-pro"),
        ] {
            assert_eq!(plain_name(model), plain);
        }
    }

    #[test]
    fn the_agents_default_models_have_prices_and_unknown_ones_have_none() {
        let prices = Prices::new(BTreeMap::new(), PathBuf::new());
        for model in ["claude-opus-5-6", "gpt-6.3-astra", "gemini-3.1-pro-preview-customtools", "gemini-3.8-flash"] {
            assert!(prices.of(model, false).is_some(), "{model}");
        }
        assert_eq!(prices.of("claude-opus-4-99", false), None);
        assert_eq!(prices.of("claude-haiku-4-5", true), None);
    }
}
