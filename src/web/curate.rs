//! The changes that a user can make from a page. Each is answered with the address of a page that confirms it.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use axum::extract::{Form, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use backstory_schemas::learning::{Curate, Curation, Lesson, Trigger};
use backstory_schemas::search::{Show, Shown};
use backstory_schemas::status::{Forget, Selection};
use backstory_schemas::tool::{ChangeTools, Tool, ToolRequest};

use super::cards::TRIGGER_FIELDS;
use super::page::{Page, respond};
use super::params::encode;
use super::parts::READ_ONLY;
use super::{App, Params};

/// The triggers as the form has them, or none if it leaves them all as they are.
fn edited_triggers(form: &Params, known: &[Trigger]) -> Option<Vec<Trigger>> {
    let (mut triggers, mut is_edited) = (known.to_vec(), false);
    for field in &TRIGGER_FIELDS {
        if let Some(lines) = form.edited(field.name, &field.value(known)) {
            triggers.retain(|trigger| !field.holds(trigger));
            let lines = lines.lines().map(str::trim).filter(|line| !line.is_empty());
            triggers.extend(lines.map(|line| (field.make)(line.into())));
            is_edited = true;
        }
    }
    is_edited.then_some(triggers)
}

/// None for a form that was saved unchanged.
fn curation(form: &Params, known: &Lesson) -> Result<Option<Curation>> {
    Ok(Some(match form.get("change") {
        "edit" => match (form.edited("text", &known.text), edited_triggers(form, &known.triggers)) {
            (None, None) => return Ok(None),
            (Some(text), None) => Curation::Edit(text),
            (text, Some(triggers)) => Curation::Rewrite { text: text.unwrap_or(known.text.clone()), triggers },
        },
        "guard" => {
            let triggers = edited_triggers(form, &known.triggers).unwrap_or(known.triggers.clone());
            let guard = Lesson { triggers, ..known.clone() };
            ensure!(guard.can_guard(), "a guard needs to know what to deny: give it a command or a file");
            Curation::Guard(guard.triggers)
        }
        "pin" => Curation::Pin,
        "unpin" => Curation::Unpin,
        "approve" => Curation::Approve,
        "reject" => Curation::Reject,
        "unguard" => Curation::Unguard,
        "undo" => Curation::Undo,
        other => bail!("a learning has no change {other:?}: reload the page"),
    }))
}

fn show(app: &App, id: String) -> Result<Option<Shown>> {
    app.client.call(Show { id, ..Show::default() })
}

fn change_learning(app: &App, form: &Params) -> Result<String> {
    let id = form.parsed("learning")?.context("the form names no learning: reload the page")?;
    let Some(Shown::Learning { learning }) = show(app, form.get("learning").into())? else {
        bail!("that learning has been changed or withdrawn, so nothing was done: reload the page")
    };
    let Some(change) = curation(form, &learning.lesson)? else {
        return Ok(format!("changed?learning={id}&done=nothing"));
    };
    let changed = app.client.call(Curate { id, change, seen: form.parsed("seal")? })?;
    Ok(format!("changed?learning={}&done={}", changed.id, form.get("change")))
}

/// The form carries each field as the page had it too, so that one which has changed meanwhile is not written back.
fn edited_tool(form: &Params, mut tool: Tool) -> Tool {
    let edited = |name: &str| form.edited(name, &form.text(&format!("was_{name}")));
    tool.command = edited("command").unwrap_or(tool.command);
    tool.description = edited("description").unwrap_or(tool.description);
    if let Some(keywords) = edited("keywords") {
        tool.keywords = keywords.split(',').map(str::trim).filter(|word| !word.is_empty()).map(Into::into).collect();
        tool.keywords_guessed = false;
    }
    tool
}

fn change_tool(app: &App, form: &Params) -> Result<String> {
    let (key, sealed) = (form.get("tool").to_owned(), form.get("seal").to_owned());
    let confirmed = |done: &str| format!("changed?tool={}&done={done}", encode(&key));
    let change = match form.get("change") {
        "edit" => {
            let id = Tool { key: key.clone(), ..Tool::default() }.id();
            let Some(Shown::Tool { tool: known }) = show(app, id.to_string())? else {
                bail!("that tool is gone: reload the page")
            };
            let (is_proposal, tool) = (known.proposed_by.is_some(), edited_tool(form, known.tool.clone()));
            ensure!(
                !is_proposal || known.tool.sealed_key() == sealed,
                "that proposal has changed, so nothing was done: reload the page"
            );
            if tool == known.tool && !is_proposal {
                return Ok(confirmed("nothing"));
            }
            ToolRequest::Put(vec![tool])
        }
        "approve" => ToolRequest::Approve(vec![sealed]),
        "reject" => ToolRequest::Reject(vec![key.clone()]),
        "remove" => ToolRequest::Remove(vec![key.clone()]),
        "undo" => ToolRequest::Undo(vec![key.clone()]),
        other => bail!("a tool has no change {other:?}: reload the page"),
    };
    app.client.call(ChangeTools { change, agent: None })?;
    Ok(confirmed(form.get("change")))
}

fn forget_session(app: &App, form: &Params) -> Result<String> {
    let erased = app.client.call(Forget { selection: Selection::Session(form.get("session").into()), erase: true })?;
    Ok(format!("forget?erased={}", erased.rows))
}

pub async fn submit(State(app): State<Arc<App>>, Form(form): Form<Params>) -> Response {
    if app.agent.is_some() {
        return Page::failure(StatusCode::FORBIDDEN, "Nothing was changed", READ_ONLY).into_response();
    }
    let change = match form.get("change") {
        "forget" => forget_session,
        _ if form.given("tool").is_some() => change_tool,
        _ => change_learning,
    };
    respond(move || Ok(Redirect::to(&change(&app, &form)?))).await
}
