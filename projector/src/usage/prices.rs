//! What a model's tokens cost.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use backstory_schemas::config::Config;
use backstory_schemas::usage::Price;
use regex::Regex;

/// The user's price for `model`, or else the built-in one. A model that neither names has none: a new model is not
/// assumed to cost what its predecessor did.
pub fn price(model: &str, overrides: &BTreeMap<String, Price>) -> Option<Price> {
    static BUILT_IN: LazyLock<BTreeMap<String, Price>> =
        LazyLock::new(|| Config::parse(include_str!("prices.toml"), []).expect("the built-in prices are valid").prices);
    static DECORATED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"^(?:.*/|.*anthropic\.)?(.+?)(?:[-@][0-9]{8}|-[0-9]{4}-[0-9]{2}-[0-9]{2})?(?:-v[0-9]:[0-9])?(?:\[1m\])?$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let plain = DECORATED.captures(model).and_then(|name| name.get(1)).map_or(model, |name| name.as_str());
    // Some providers write `claude-sonnet-4.6`.
    let spellings = [model, plain, &plain.replace('.', "-")].map(str::to_owned);
    [overrides, &BUILT_IN].iter().find_map(|prices| spellings.iter().find_map(|name| prices.get(name))).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_and_providers_are_ignored_but_versions_are_not() {
        for (model, input) in [
            ("claude-opus-4-5-20251101", Some(5.0)),
            ("us.anthropic.claude-opus-4-20250514-v1:0", Some(15.0)),
            ("anthropic/claude-sonnet-4-5@20250929", Some(3.0)),
            ("claude-opus-4-99", None),
        ] {
            assert_eq!(price(model, &BTreeMap::new()).map(|price| price.input), input, "{model}");
        }
    }
}
