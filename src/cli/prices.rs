//! `backstory prices`.

use std::time::Duration;

use anyhow::{Context as _, Result};
use backstory_ingest::files;
use backstory_projector::usage::PriceList;
use backstory_schemas::Time;
use backstory_schemas::text::count;
use backstory_schemas::usage::Price;
use serde_json::json;

use super::{Context, Outcome};
use crate::render::{number, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Download the current list prices, from LiteLLM's public list
    Refresh {
        /// Another address of that list, or a copy in a file
        #[arg(long, value_name = "URL|FILE", default_value = PriceList::SOURCE, hide_default_value = true)]
        from: String,
    },
}

fn fetch(from: &str) -> Result<Vec<u8>> {
    if !from.starts_with("http://") && !from.starts_with("https://") {
        return Ok(std::fs::read(from)?);
    }
    let request = reqwest::blocking::Client::new().get(from).timeout(Duration::from_secs(60));
    Ok(request.send()?.error_for_status()?.bytes()?.into())
}

fn refresh(context: &Context, from: &str) -> Result<Outcome> {
    let fetched = fetch(from).and_then(|json| PriceList::from_litellm(&json, Time::now())).with_context(|| {
        format!("the prices stay as they are; try again, or name a copy of the list with --from. Cannot use {from}")
    })?;
    let home = &context.client.home;
    let known = PriceList::newest(&home.prices_file());
    let added = fetched.prices.keys().filter(|model| !known.prices.contains_key(*model)).count();
    let changed =
        fetched.prices.iter().filter(|(model, price)| known.prices.get(*model) != Some(price)).count() - added;
    let list = known.updated_by(fetched);
    home.create()?;
    files::write_atomically(&home.prices_file(), list.to_json()?.as_bytes())?;
    context.report(&json!({"prices": list.prices.len(), "added": added, "changed": changed}), |_| {
        format!("The list has {}: {added} new, {changed} changed.", count(list.prices.len(), "price"))
    })
}

fn render(list: &PriceList) -> String {
    let row = |(model, price): (&String, &Price)| {
        let long =
            price.long_context.map(|long| format!("{} and {} above {}", long.input, long.output, number(long.above)));
        vec![model.clone(), price.input.to_string(), price.output.to_string(), long.unwrap_or_default()]
    };
    let table = table(&["Model", ">Input", ">Output", "Long context"], list.prices.iter().map(row));
    format!(
        "{table}\nUS dollars per million tokens, from LiteLLM's list on {}. [prices] in config.toml goes before these.",
        list.fetched.day()
    )
}

pub fn run(context: &Context, Args { command }: Args) -> Result<Outcome> {
    match command {
        Some(Command::Refresh { from }) => refresh(context, &from),
        None => {
            let list = PriceList::newest(&context.client.home.prices_file());
            context.report(&json!({"fetched": list.fetched, "prices": list.prices}), |_| render(&list))
        }
    }
}
