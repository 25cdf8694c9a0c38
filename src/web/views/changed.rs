//! A learning or a tool as it is after a change, with a way to undo that. The script puts it in the old card's place.

use anyhow::Result;
use backstory_schemas::search::{Show, Shown};
use backstory_schemas::tool::ListTools;

use crate::web::cards::{self, Extras, ToolStanding};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, parts};

fn confirmation(change: &str) -> &'static str {
    match change {
        "approve" => "Approved.",
        "reject" => "Rejected.",
        "edit" => "Saved.",
        "pin" => "Pinned: every session is told.",
        "unpin" => "Unpinned.",
        "guard" => "It is a guard now: calls that match are denied.",
        "unguard" => "It denies no calls now.",
        "undo" => "Undone.",
        _ => cards::UNCHANGED,
    }
}

fn tool(app: &App, key: &str, done: &str) -> Result<Html> {
    for standing in [ToolStanding::Registered, ToolStanding::Proposed, ToolStanding::Rejected] {
        let (proposals, rejected) = (standing == ToolStanding::Proposed, standing == ToolStanding::Rejected);
        let reports = app.client.call(ListTools { project: None, proposals, rejected })?;
        if let Some(report) = reports.iter().find(|report| report.tool.key == key) {
            return Ok(cards::tool_with(app, report, standing, Some(done)));
        }
    }
    Ok(cards::removed_tool(key))
}

pub fn changed(app: &App, params: &Params) -> Result<Page> {
    let done = confirmation(params.get("done"));
    if let Some(key) = params.given("tool") {
        return Ok(Page::new("Tools", parts::single("Tool", ("Tools", "tools".into()), tool(app, &key, done)?)));
    }
    let shown = app.client.call(Show { id: params.get("learning").into(), ..Show::default() })?;
    let Some(Shown::Learning { learning }) = shown else { return Ok(Page::missing("That learning is gone.")) };
    let card = cards::learning_with(app, &learning, Extras { done: Some(done), ..Extras::default() });
    Ok(Page::new("Learnings", parts::single("Learning", ("Learnings", "learnings".into()), card)))
}
