//! The form that narrows a view.

use anyhow::Result;
use askama::Template;
use backstory_ingest::sources::SOURCES;
use backstory_schemas::usage::{Grouping, UsageQuery};
use jiff::civil::Date;

use super::format::{Text, month};
use super::html::Html;
use super::{App, Params};

/// Filters that only a link sets. Each shows as a chip that removes it.
const CHIPS: [&str; 4] = ["session", "author", "tag", "branch"];

/// A menu that narrows a view.
#[derive(Template)]
#[template(path = "filter.html")]
pub struct Filter {
    name: &'static str,
    /// Values and labels. The first value is empty, and narrows nothing.
    options: Vec<(String, String)>,
    chosen: String,
}

impl Filter {
    pub fn new(params: &Params, name: &'static str, any: &str, options: Vec<(String, String)>) -> Self {
        let chosen = params.get(name).to_owned();
        let mut options = [vec![(String::new(), any.to_owned())], options].concat();
        // An address can hold a value that the menu does not offer.
        if options.iter().all(|(value, _)| *value != chosen) {
            options.push((chosen.clone(), chosen.clone()));
        }
        Self { name, options, chosen }
    }

    pub fn words(params: &Params, name: &'static str, any: &str, words: &[impl ToString]) -> Self {
        Self::new(params, name, any, words.iter().map(|word| (word.to_string(), word.to_string().spaced())).collect())
    }

    pub fn project(app: &App, params: &Params) -> Self {
        let option = |root: &String| (root.clone(), app.project_label(root).to_owned());
        Self::new(params, "project", "All projects", app.project_roots().iter().map(option).collect())
    }

    pub fn agent(params: &Params) -> Self {
        Self::words(params, "agent", "All agents", &Vec::from_iter(SOURCES.iter().map(|source| source.agent())))
    }

    /// The latest days, and each month of the history. The form follows it with the fields of a range.
    pub fn period(app: &App, params: &Params) -> Result<Self> {
        let spans = [("today", "Today"), ("7d", "Last 7 days"), ("30d", "Last 30 days"), ("90d", "Last 90 days")];
        let months = app.client.call(UsageQuery { by: Grouping::Monthly, ..daily_usage() })?.rows;
        let months = months.into_iter().rev().map(|row| (row.key.clone(), month(&row.key)));
        let options = spans.into_iter().map(|(value, label)| (value.into(), label.into())).chain(months);
        Ok(Self::new(params, "period", "Any time", options.collect()))
    }
}

/// A daily report in the days of the user who started the dashboard.
pub fn daily_usage() -> UsageQuery {
    UsageQuery { zone: std::env::var("TZ").ok(), ..UsageQuery::default() }
}

#[derive(Template)]
#[template(path = "filters.html")]
struct Form<'a> {
    params: &'a Params,
    field: Option<(&'static str, &'static str)>,
    menus: &'a [Filter],
}

/// A date picker would drop any other way to write a time.
fn input_type(value: &str) -> &'static str {
    if value.is_empty() || value.parse::<Date>().is_ok_and(|date| date.to_string() == value) { "date" } else { "text" }
}

/// The form above a view's results. `field` is the name and the placeholder of its text field.
pub fn form(params: &Params, field: Option<(&'static str, &'static str)>, menus: &[Filter]) -> Html {
    Html::of(Form { params, field, menus })
}
