//! The dashboard: a process of its own that asks the service what the CLI asks, and renders the replies as HTML.
//!
//! Every page lies directly under `/TOKEN/`, so links are relative and carry the token along. A cookie would not do:
//! browsers send it to every other port of 127.0.0.1 too.

mod cards;
mod chart;
mod conversation;
mod curate;
mod diff;
mod event;
mod filters;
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
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::Response;
use axum::routing::{MethodRouter, get};
use backstory_hooks::Client;
use backstory_schemas::search::ListProjects;
use backstory_schemas::status::{GetStatus, Status};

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
    ("review", views::review),
    ("changed", views::changed),
    ("forget", views::forget),
    ("tools", views::tools),
    ("injections", views::injections),
    ("usage", views::usage),
    ("team", views::team),
];

const STYLES: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/lists.css"),
    include_str!("assets/cards.css"),
    include_str!("assets/charts.css"),
    include_str!("assets/conversation.css"),
    include_str!("assets/narrow.css"),
);

const SCRIPT: &str = "text/javascript; charset=utf-8";
const ASSETS: &[(&str, &str, &str)] = &[
    ("style.css", "text/css; charset=utf-8", STYLES),
    ("app.js", SCRIPT, include_str!("assets/app.js")),
    ("cards.js", SCRIPT, include_str!("assets/cards.js")),
    ("keys.js", SCRIPT, include_str!("assets/keys.js")),
    ("marks.js", SCRIPT, include_str!("assets/marks.js")),
    ("place.js", SCRIPT, include_str!("assets/place.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

#[derive(Clone)]
struct App {
    client: Client,
    /// The agent whose shell started the dashboard. It knows the address, so nothing can be changed from the page.
    agent: Option<&'static str>,
    port: u16,
    token: String,
    /// Each request has a copy of the whole, and so asks for these anew.
    project_roots: OnceLock<Vec<String>>,
}

impl App {
    /// Empty if the service fails, which the page's own question then reports.
    fn project_roots(&self) -> &[String] {
        self.project_roots.get_or_init(|| {
            self.client.call(ListProjects).into_iter().flatten().map(|project| project.project).collect()
        })
    }

    /// The end of a project's root that tells it from every other: its folder's name, unless another has that too.
    fn project_label<'a>(&self, root: &'a str) -> &'a str {
        let is_own = |ending: &&str| self.project_roots().iter().all(|other| other == root || !other.ends_with(ending));
        let mut endings = root.rmatch_indices('/').map(|(slash, _)| &root[slash..]);
        endings.find(is_own).filter(|ending| ending.len() < root.len()).map_or(root, |ending| &ending[1..])
    }

    fn scope_label<'a>(&self, project: &'a Option<String>) -> &'a str {
        project.as_deref().map_or("global", |root| self.project_label(root))
    }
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
        Ok(Self { app: Arc::new(App { client, agent, port, token, project_roots: OnceLock::new() }), listener })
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
    let show = move |State(app): State<Arc<App>>, Query(params): Query<Params>| {
        page::respond(move || view(&App::clone(&app), &params))
    };
    get(show).post(curate::submit)
}

/// A text that changes whenever history has. An open page asks for it now and then, which must not start a service.
async fn revision(State(app): State<Arc<App>>) -> Response {
    page::respond(move || {
        let status = app.client.call_if_running(GetStatus)?;
        let lag = |status: &Status| status.projections.iter().map(|projection| projection.lag).sum::<u64>();
        Ok(status
            .map(|status| format!("{} {} {}", status.log_bytes, lag(&status), status.problems.len()))
            .unwrap_or_default())
    })
    .await
}

fn router(app: Arc<App>) -> Router {
    let path = |name: &str| format!("/{}/{name}", app.token);
    let mut router = Router::new().fallback(async || Page::missing("There is no such page."));
    router = router.route(&path("revision"), get(revision));
    for &(name, view) in VIEWS {
        router = router.route(&path(name), route(view));
    }
    for &(name, kind, text) in ASSETS {
        router = router.route(&path(name), get(async move || ([(CONTENT_TYPE, kind)], text)));
    }
    router.layer(axum::middleware::from_fn_with_state(app.clone(), guard::admit)).with_state(app)
}
