//! The frame around every view.

use anyhow::Result;
use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use backstory_schemas::failure::{Failure, FailureKind};

use super::html::Html;
use super::parts;

/// The navigation: each section's name, its address, and the strokes of its icon.
const SECTIONS: &[(&str, &str, &str)] = &[
    ("Home", "./", "M3 9l7-6 7 6v8h-5v-5H8v5H3z"),
    ("Search", "search", "M9 3a6 6 0 100 12A6 6 0 009 3zM13.5 13.5L17 17"),
    ("Tasks", "tasks", "M3 5.5l1.5 1.5L7 4M3 13.5l1.5 1.5L7 12M10 6h7M10 14h7"),
    ("Files", "file", "M5 3h6l4 4v10H5zM11 3v4h4"),
    ("Review", "review", "M10 3a7 7 0 100 14 7 7 0 000-14zM7 10l2 2 4-4"),
    ("Learnings", "learnings", "M5 3h10v14l-5-4-5 4z"),
    ("Tools", "tools", "M4 5l5 5-5 5M11 15h6"),
    ("Injections", "injections", "M10 2l2 6 6 2-6 2-2 6-2-6-6-2 6-2z"),
    ("Usage", "usage", "M4 17v-6M10 17V3M16 17V8"),
    ("Team", "team", "M8 3a3 3 0 100 6 3 3 0 000-6zM2 17a6 5 0 0112 0M14 4a3 3 0 010 5M16 13a5 5 0 012 4"),
];

#[derive(Template)]
#[template(path = "page.html")]
pub struct Page {
    section: &'static str,
    title: String,
    content: Html,
    status: StatusCode,
    /// Whether it is brought up to date as history grows.
    is_live: bool,
}

impl Page {
    pub fn new(section: &'static str, content: impl Template) -> Self {
        Self { section, title: section.into(), content: Html::of(content), status: StatusCode::OK, is_live: false }
    }

    pub fn titled(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    pub fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    pub fn failure(status: StatusCode, title: &str, why: &str) -> Self {
        Self { section: "", title: title.into(), content: parts::empty(title, why), status, is_live: false }
    }

    pub fn missing(why: &str) -> Self {
        Self::failure(StatusCode::NOT_FOUND, "Not found", why)
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.status, axum::response::Html(self.to_string())).into_response()
    }
}

/// Does `work` off the server's thread, since calls to the service block. An error becomes a page.
pub async fn respond<T: IntoResponse>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Response {
    let failed = |status, why: String| Page::failure(status, "That did not work", &why).into_response();
    match tokio::task::spawn_blocking(|| work().map(IntoResponse::into_response)).await {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => {
            let Failure { kind, cause, hint } = Failure::of(&*error);
            let status =
                if kind == FailureKind::Refused { StatusCode::BAD_REQUEST } else { StatusCode::SERVICE_UNAVAILABLE };
            failed(status, if hint.is_empty() { cause } else { format!("{cause}: {hint}") })
        }
        Err(crash) => failed(StatusCode::INTERNAL_SERVER_ERROR, format!("The dashboard hit a bug: {crash}")),
    }
}
