//! The dashboard: a process of its own that asks the service what the CLI asks, and renders the replies as HTML.
//!
//! Every page lies directly under `/TOKEN/`, so links are relative and carry the token along. A cookie would not do:
//! browsers send it to every other port of 127.0.0.1 too.

mod chart;
mod conversation;
mod curate;
mod diff;
mod format;
mod guard;
mod highlight;
mod html;
mod injection;
mod markdown;
mod page;
mod params;
mod parts;
mod views;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};
use backstory_hooks::Client;

use self::page::Page;
use self::params::Params;

type View = fn(&App, &Params) -> Result<Page>;

const VIEWS: &[(&str, View)] = &[
    ("", views::home),
    ("search", views::search),
    ("tasks", views::tasks),
    ("show", views::show),
    ("block", views::block),
    ("file", views::file),
    ("learnings", views::learnings),
    ("tools", views::tools),
    ("injections", views::injections),
    ("usage", views::usage),
    ("team", views::team),
];

const STYLES: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/lists.css"),
    include_str!("assets/charts.css"),
    include_str!("assets/conversation.css"),
    include_str!("assets/narrow.css"),
);

const ASSETS: &[(&str, &str, &str)] = &[
    ("style.css", "text/css; charset=utf-8", STYLES),
    ("app.js", "text/javascript; charset=utf-8", include_str!("assets/app.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

struct App {
    client: Client,
    /// The agent whose shell started the dashboard. It knows the address, so nothing can be changed from the page.
    agent: Option<&'static str>,
    port: u16,
    token: String,
}

pub struct Dashboard {
    app: Arc<App>,
    listener: TcpListener,
}

impl Dashboard {
    /// Port 0 is any free one.
    pub fn bind(client: Client, agent: Option<&'static str>, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}: choose another, or leave out --port"))?;
        listener.set_nonblocking(true)?;
        let (port, token) = (listener.local_addr()?.port(), uuid::Uuid::new_v4().simple().to_string());
        Ok(Self { app: Arc::new(App { client, agent, port, token }), listener })
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.app.port, self.app.token)
    }

    /// Runs until the process is ended.
    pub fn serve(self) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            Ok(axum::serve(tokio::net::TcpListener::from_std(self.listener)?, router(self.app)).await?)
        })
    }
}

/// A form posts to the page that it is on.
fn route(view: View) -> MethodRouter<Arc<App>> {
    let show =
        move |State(app): State<Arc<App>>, Query(params): Query<Params>| page::respond(move || view(&app, &params));
    get(show).post(curate::submit)
}

fn router(app: Arc<App>) -> Router {
    let path = |name: &str| format!("/{}/{name}", app.token);
    let mut router = Router::new().fallback(async || Page::missing("There is no such page."));
    for &(name, view) in VIEWS {
        router = router.route(&path(name), route(view));
    }
    for &(name, kind, text) in ASSETS {
        router = router.route(&path(name), get(async move || ([(CONTENT_TYPE, kind)], text)));
    }
    router.layer(axum::middleware::from_fn_with_state(app.clone(), guard::admit)).with_state(app)
}
