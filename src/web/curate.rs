//! The changes that a user can make from a page.

use std::sync::Arc;

use anyhow::{Result, bail};
use axum::extract::{Form, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use backstory_schemas::Id;
use backstory_schemas::learning::{Curate, Curation};
use backstory_schemas::search::{Show, Shown};
use backstory_schemas::tool::{ChangeTools, Tool, ToolRequest};

use super::page::{Page, respond};
use super::parts::READ_ONLY;
use super::{App, Params};

fn curation(form: &Params) -> Result<Curation> {
    Ok(match form.get("change") {
        "edit" => Curation::Edit(form.get("text").replace("\r\n", "\n")),
        "pin" => Curation::Pin,
        "unpin" => Curation::Unpin,
        "approve" => Curation::Approve,
        "reject" => Curation::Reject,
        "guard" => Curation::Guard(Vec::new()),
        "unguard" => Curation::Unguard,
        other => bail!("a learning has no change {other:?}: reload the page"),
    })
}

fn tool_request(form: &Params, tool: Tool) -> Result<ToolRequest> {
    Ok(match form.get("change") {
        "edit" => {
            let keywords = form.get("keywords").split(',').map(str::trim).filter(|word| !word.is_empty());
            let (command, description) = (form.get("command").replace("\r\n", "\n"), form.get("description").into());
            ToolRequest::Put(vec![Tool {
                command,
                description,
                keywords: keywords.map(Into::into).collect(),
                keywords_guessed: false,
                ..tool
            }])
        }
        "approve" => ToolRequest::Approve(vec![tool.key]),
        "reject" => ToolRequest::Reject(vec![tool.key]),
        "remove" => ToolRequest::Remove(vec![tool.key]),
        other => bail!("a tool has no change {other:?}: reload the page"),
    })
}

/// Returns the address to go on to.
fn apply(app: &App, page: &Params, form: &Params) -> Result<String> {
    match app.client.call(Show { id: form.get("id").into(), ..Show::default() })? {
        Some(Shown::Learning { learning }) => {
            let id: Id = app.client.call(Curate { id: learning.id, change: curation(form)?, seen: None })?.id;
            Ok(format!("{}#{id}", page.with("changed", id)))
        }
        Some(Shown::Tool { tool }) => {
            app.client.call(ChangeTools { change: tool_request(form, tool.tool)?, agent: None })?;
            Ok(format!("tools{}#{}", page.with("id", ""), tool.id))
        }
        _ => bail!("that learning or tool is gone: reload the page"),
    }
}

pub async fn submit(State(app): State<Arc<App>>, Query(page): Query<Params>, Form(form): Form<Params>) -> Response {
    if app.agent.is_some() {
        return Page::failure(StatusCode::FORBIDDEN, "Nothing was changed", READ_ONLY).into_response();
    }
    respond(move || Ok(Redirect::to(&apply(&app, &page, &form)?))).await
}
