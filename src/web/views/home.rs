//! Recent tasks, what was learned lately, and the health of capture.

use std::cmp::Reverse;

use anyhow::Result;
use askama::Template;
use backstory_schemas::Time;
use backstory_schemas::learning::{Learning, LearningFilter, Standing};
use backstory_schemas::status::{GetStatus, Status};
use backstory_schemas::task::{Task, TaskFilter};
use backstory_schemas::usage::UsageQuery;
use indicatif::DecimalBytes;

use crate::web::format::{Number, Text, When, compact};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, chart, parts};

const TASKS: usize = 10;
const LEARNINGS: usize = 5;
const ACTIVITY: i64 = 90 * Time::DAY;

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    status: Status,
    tasks: Vec<Task>,
    learnings: Vec<Learning>,
    waiting: usize,
    activity: Html,
}

impl Home {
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

pub fn home(app: &App, _: &Params) -> Result<Page> {
    let status = app.client.call(GetStatus)?;
    let tasks = app.client.call(TaskFilter { limit: Some(TASKS), ..TaskFilter::default() })?;
    let mut learnings = app.client.call(LearningFilter::default())?;
    learnings.sort_by_key(|learning| Reverse(learning.time));
    let waiting = learnings.iter().filter(|learning| learning.standing == Standing::Suggested).count();
    let since = tasks.first().map(|latest| latest.ended.plus(-ACTIVITY));
    let daily = app.client.call(UsageQuery { since, ..super::usage::query() })?;
    let activity = chart::timeline("Activity", &daily.rows, &[("Responses", |row| row.calls as f64)], compact);
    Ok(Page::new("Home", Home { status, tasks, learnings, waiting, activity }))
}
