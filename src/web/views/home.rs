//! The recap, what was learned lately, and the health of capture.

use std::cmp::Reverse;

use anyhow::Result;
use askama::Template;
use backstory_schemas::Time;
use backstory_schemas::learning::{Learning, LearningFilter, Standing};
use backstory_schemas::recap::{OpenKind, Recap, RecapQuery};
use backstory_schemas::status::{GetStatus, Status};
use backstory_schemas::usage::UsageQuery;
use indicatif::DecimalBytes;

use crate::web::format::{Number, Text, When, compact};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, chart, filters, parts};

/// The recap is of so many of the latest tasks, and lists a few of each branch.
const TASKS: usize = 16;
const TASKS_OF_A_BRANCH: usize = 5;
const OPEN_ITEMS: usize = 6;
const LEARNINGS: usize = 5;
const ACTIVITY: i64 = 90 * Time::DAY;

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    app: &'a App,
    status: Status,
    recap: Recap,
    learnings: Vec<Learning>,
    waiting: usize,
    activity: Html,
}

impl Home<'_> {
    /// A class and a label.
    fn health(&self) -> (&'static str, &'static str) {
        let Status { problems, projections, capture, .. } = &self.status;
        if problems.iter().any(|problem| problem.stops_capture) {
            ("abandoned", "New history is being missed")
        } else if !problems.is_empty() {
            ("partial", "Needs attention")
        } else if capture.bytes_waiting > 0 || projections.iter().any(|projection| projection.lag > 0) {
            ("question", "Catching up")
        } else {
            ("complete", "Up to date")
        }
    }

    fn log_size(&self) -> DecimalBytes {
        DecimalBytes(self.status.log_bytes)
    }
}

fn label(kind: &OpenKind) -> (&'static str, &'static str) {
    match kind {
        OpenKind::Unfinished => ("partial", "unfinished"),
        OpenKind::Question => ("question", "asks you"),
        OpenKind::FailingCheck => ("bad", "failing check"),
        OpenKind::Uncommitted => ("partial", "uncommitted"),
    }
}

pub fn home(app: &App, _: &Params) -> Result<Page> {
    let status = app.client.call(GetStatus)?;
    let recap =
        app.client.call(RecapQuery { since: Some(Time::default()), limit: Some(TASKS), ..RecapQuery::default() })?;
    let mut learnings = app.client.call(LearningFilter::default())?;
    learnings.retain(|learning| learning.standing == Standing::Active);
    learnings.sort_by_key(|learning| Reverse(learning.time));
    let waiting = super::review::waiting(app, None)?.iter().map(|section| section.cards.len()).sum();
    let since = recap.work.first().map(|latest| latest.ended.plus(-ACTIVITY));
    let daily = app.client.call(UsageQuery { since, ..filters::daily_usage() })?;
    let responses: &[chart::Series] = &[("Responses", |row| row.calls as f64)];
    let activity = chart::timeline("Activity", &daily.rows, responses, compact, &Params::default());
    Ok(Page::new("Home", Home { app, status, recap, learnings, waiting, activity }).live())
}
