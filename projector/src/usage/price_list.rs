//! The public price list. `prices.json` is made from LiteLLM's by `.ci/prices`, as a user's refresh is.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use backstory_schemas::Time;
use backstory_schemas::usage::{LongContext, Price};
use lazy_regex::regex_captures;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::prices::{FAST, plain_name};

/// Those who make models and sell them. A reseller's price for the same model can be anything, or nothing.
const MAKERS: &[&str] = &["anthropic", "openai", "gemini", "xai", "deepseek", "mistral", "moonshot", "zai", "minimax"];
/// Resellers at the maker's own price, who still list models and modes that the maker's entries lack.
const RESELLERS: &[&str] = &["bedrock_converse", "bedrock", "vertex_ai", "github_copilot"];

#[derive(Deserialize)]
pub struct PriceList {
    pub fetched: Time,
    /// By [`plain_name`].
    pub prices: BTreeMap<String, Price>,
}

impl PriceList {
    pub const SOURCE: &str =
        "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

    /// The built-in list and the refreshed one. Where both name a model, the later stands.
    pub fn newest(refreshed_file: &Path) -> Self {
        let built_in: Self = serde_json::from_str(include_str!("prices.json")).expect("the built-in prices are valid");
        let refreshed = std::fs::read(refreshed_file).ok().and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        match refreshed {
            Some(refreshed) if refreshed.fetched >= built_in.fetched => built_in.updated_by(refreshed),
            Some(refreshed) => refreshed.updated_by(built_in),
            None => built_in,
        }
    }

    /// A model that has been retired since keeps its price, for the history that used it.
    pub fn updated_by(mut self, later: Self) -> Self {
        self.prices.extend(later.prices);
        Self { fetched: later.fetched, ..self }
    }

    pub fn from_litellm(json: &[u8], fetched: Time) -> Result<Self> {
        let models: Map<String, Value> = serde_json::from_slice(json).context("it is not a JSON object")?;
        let mut ranked = Vec::new();
        for (name, model) in models.iter().filter(|(_, model)| model["mode"] == "chat" || model["mode"] == "responses")
        {
            let (plain, provider) = (plain_name(name), model["litellm_provider"].as_str().unwrap_or_default());
            let provider = provider.split('-').next().unwrap_or(provider);
            let is_resold = ["claude-", "gemini-"].iter().any(|maker| plain.starts_with(maker));
            let mut sellers = MAKERS.iter().chain(RESELLERS.iter().filter(|_| is_resold));
            // Regional and dated entries have the longer names.
            let rank = sellers.position(|seller| *seller == provider).filter(|_| !plain.starts_with("ft:"));
            ranked.extend(rank.map(|rank| ((rank, name.len()), plain, model)));
        }
        ranked.sort_by_key(|(rank, ..)| *rank);
        let mut prices = BTreeMap::new();
        for (_, name, model) in ranked {
            let Some(standard) = price(model, "") else { continue };
            let by_factor = || Some(standard.times(model["provider_specific_entry"]["fast"].as_f64()?));
            if let Some(fast) = price(model, "_priority").or_else(by_factor).filter(Price::is_plausible) {
                prices.entry(format!("{name}{FAST}")).or_insert(fast);
            }
            prices.entry(name).or_insert(standard);
        }
        ensure!(!prices.is_empty(), "it names no model in the form of LiteLLM's list");
        Ok(Self { fetched, prices })
    }

    /// A model to a line, so that a change of the list reads well as a diff.
    pub fn to_json(&self) -> Result<String> {
        let line = |(name, price)| Ok(format!("{}: {}", serde_json::to_string(name)?, serde_json::to_string(price)?));
        let lines = self.prices.iter().map(line).collect::<Result<Vec<String>>>()?.join(",\n");
        let credit = "From the model price list of LiteLLM (github.com/BerriAI/litellm), in dollars per million tokens";
        Ok(format!("{{\"credit\": \"{credit}\",\n\"fetched\": \"{}\",\n\"prices\": {{\n{lines}\n}}}}\n", self.fetched))
    }
}

/// The prices whose names end with `mode`. LiteLLM's are for one token.
fn price(model: &Value, mode: &str) -> Option<Price> {
    let dollars = |name: &str| model[format!("{name}{mode}")].as_f64().map(|each| (each * 1e12).round() / 1e6);
    let long_context = model.as_object()?.keys().find_map(|name| {
        let (_, tier, thousands) = regex_captures!(r"^input_cost_per_token(_above_([0-9]{1,6})k_tokens)$", name)?;
        Some(LongContext {
            above: thousands.parse::<u64>().ok()? * 1000,
            input: dollars(&format!("input_cost_per_token{tier}"))?,
            output: dollars(&format!("output_cost_per_token{tier}"))?,
        })
    });
    let price = Price {
        input: dollars("input_cost_per_token").filter(|input| *input > 0.0)?,
        output: dollars("output_cost_per_token")?,
        cache_write: dollars("cache_creation_input_token_cost"),
        cache_write_1h: dollars("cache_creation_input_token_cost_above_1hr"),
        cache_read: dollars("cache_read_input_token_cost"),
        long_context,
    };
    price.is_plausible().then_some(price)
}
