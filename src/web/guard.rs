//! Who may ask, and what a page may do in the browser.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::App;

const HEADERS: &[(&str, &str)] = &[
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // With `no-referrer`, a browser would send our own forms with the origin `null`.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    // What the user forgets must not live on in the browser's cache.
    ("cache-control", "no-store"),
];

/// Takes as long wherever the two differ.
fn is_same_secret(given: &str, secret: &str) -> bool {
    given.len() == secret.len() && given.bytes().zip(secret.bytes()).fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
}

fn refusal(app: &App, request: &Request) -> Option<&'static str> {
    let value = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = value(header::HOST).unwrap_or_default();
    let (name, port) = host.split_once(':').unwrap_or((host, "80"));
    if !["127.0.0.1", "localhost"].contains(&name) || port.parse() != Ok(app.port) {
        return Some("This dashboard answers only at the address that `backstory web` printed.\n");
    }
    let from_here = |origin: &str| origin.strip_prefix("http://") == Some(host);
    if !value(header::ORIGIN).map_or(request.method().is_safe(), from_here) {
        return Some("This request did not come from the dashboard's own pages.\n");
    }
    let token = request.uri().path().get(1..).and_then(|path| path.split_once('/')).unwrap_or_default().0;
    (!is_same_secret(token, &app.token))
        .then_some("Open the whole address that `backstory web` printed. It is new at every start.\n")
}

pub async fn admit(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&app, &request) {
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    for &(name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
