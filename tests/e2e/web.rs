//! The dashboard, over HTTP. `.ci/web` drives it in a browser.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::Sandbox;

struct Dashboard {
    process: Child,
    host: String,
    token: String,
}

struct Reply {
    status: u16,
    /// With the headers.
    text: String,
}

impl Dashboard {
    fn start(sandbox: &Sandbox) -> Self {
        Self::start_with(sandbox.backstory(&["--json", "web", "--no-open"]))
    }

    fn start_with(mut command: Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let printed: Value = serde_json::from_str(&line).unwrap();
        let parts: Vec<&str> = printed["address"].as_str().unwrap().split('/').collect();
        assert!(parts[2].starts_with("127.0.0.1:"), "{line}");
        Self { process, host: parts[2].into(), token: parts[3].into() }
    }

    fn send(&self, request: &str, headers: &str, body: &str) -> Reply {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let form = format!("Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}", body.len());
        let whole = format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n{form}\r\n\r\n{body}");
        stream.write_all(whole.as_bytes()).unwrap();
        let text = std::io::read_to_string(stream).unwrap();
        Reply { status: text[9..12].parse().unwrap(), text }
    }

    fn get(&self, page: &str) -> Reply {
        self.send(&format!("GET /{}/{page}", self.token), &format!("Host: {}", self.host), "")
    }

    fn post(&self, page: &str, form: &str) -> Reply {
        self.send(&format!("POST /{}/{page}", self.token), &format!("Host: {0}\r\nOrigin: http://{0}", self.host), form)
    }

    /// Asserts that the page has these texts, in this order.
    #[track_caller]
    fn shows(&self, page: &str, texts: &[&str]) -> String {
        let reply = self.get(page);
        assert_eq!(reply.status, 200, "{page}: {}", reply.text);
        texts.iter().fold(reply.text.as_str(), |rest, text| {
            rest.split_once(text).unwrap_or_else(|| panic!("{page} lacks {text:?} after the last match: {rest}")).1
        });
        reply.text
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        drop(self.process.kill().and_then(|()| self.process.wait()));
    }
}

#[test]
fn every_view_shows_the_history() {
    let sandbox = Sandbox::new();
    let later = sandbox.session(2).user("Log every declined charge").edit("src/payments.rs", "backoff", "logged");
    sandbox.index(&[&sandbox.session(1).retry_task(), &later]);
    let (dashboard, task) = (Dashboard::start(&sandbox), sandbox.column(&["tasks"], "id").remove(1));
    dashboard.shows("", &["Log every declined", "Make the payment client retry", "Capture"]);
    dashboard.shows("tasks?status=complete", &["Monday, 2 March 2026", "Make the payment client retry"]);
    dashboard.shows("search?q=stampede&kind=thinking", &[">stampede</mark>"]);
    dashboard.shows("search?q=stampede&kind=reply", &["Nothing matches"]);
    dashboard.shows(&format!("show?id={task}"), &["Request", "Outcome", "payments.rs", "Thinking", "+4", "4 passed"]);
    dashboard.shows("file?path=payments.rs", &["2 tasks", "Make the payment client retry", "Log every declined"]);
    dashboard.shows("usage", &["<svg role=\"group\"", "claude-sonnet-4-5", "shop", "Bash"]);
    dashboard.shows("team", &["not in a team", "2 tasks in shop"]);
}

#[test]
fn a_request_needs_the_token_our_host_and_our_origin() {
    let sandbox = Sandbox::new();
    let dashboard = Dashboard::start(&sandbox);
    let Dashboard { host, token, .. } = &dashboard;
    let ours = format!("Host: {host}");
    for (request, headers, status) in [
        (format!("GET /{token}/"), ours.clone(), 200),
        (format!("GET /{token}/"), ours.replace("127.0.0.1", "localhost"), 200),
        (format!("GET /{token}/nowhere"), ours.clone(), 404),
        ("GET /".into(), ours.clone(), 403),
        ("GET /style.css".into(), ours.clone(), 403),
        (format!("GET /{}/", "0".repeat(token.len())), ours.clone(), 403),
        (format!("GET /{token}/"), ours.replace("127.0.0.1", "other.invalid"), 403),
        (format!("GET /{token}/"), format!("{ours}\r\nOrigin: http://other.invalid"), 403),
        (format!("POST /{token}/learnings"), format!("{ours}\r\nOrigin: null"), 403),
        (format!("POST /{token}/learnings"), ours.clone(), 403),
    ] {
        let reply = dashboard.send(&request, &headers, "");
        assert_eq!(reply.status, status, "{request} {headers}");
        assert!(reply.text.contains("content-security-policy: default-src 'none'"), "{request}");
    }
}

#[test]
fn stored_markup_stays_text_in_every_view() {
    let (sandbox, markup) = (Sandbox::new(), "wombat <blink>\"quoted\"</blink> ![logo](logo.png)");
    let mut session = sandbox.session(1);
    session.branch = "<blink>".into();
    let session = session.user(markup).think(markup).edit("<blink>.rs", "a", markup).fail(markup, markup).reply(markup);
    sandbox.index(&[&session]);
    sandbox.ok(&["remember", markup]);
    sandbox.ok(&["tools", "add", "wombat", "--command", markup, "--description", markup]);
    let (dashboard, task) = (Dashboard::start(&sandbox), sandbox.column(&["tasks"], "id").remove(0));
    let (task, session) = (format!("show?id={task}"), format!("show?id={}", session.id));
    for page in
        ["", "search?q=wombat+%22%3E%3Cblink%3E", "tasks", &task, &session, "file", "learnings", "tools", "team"]
    {
        let text = dashboard.shows(page, &["blink"]);
        assert!(!text.contains("<blink") && !text.contains("src=\"logo"), "{page}: {text}");
    }
}

#[test]
fn a_long_session_is_paged_and_a_long_output_is_cut() {
    let sandbox = Sandbox::new();
    let begun = sandbox.session(1).user("Check the invoices").run("list", &format!("{}the end", "line\n".repeat(1000)));
    let session = (1..=150).fold(begun, |session, number| session.run(&format!("check-{number}."), "fine"));
    sandbox.index(&[&session]);
    let (dashboard, address) = (Dashboard::start(&sandbox), format!("show?id={}", session.id));
    let first = dashboard.shows(&address, &["1–200 of 303 blocks", "offset=200", "check-1."]);
    assert!(!first.contains("check-150.") && !first.contains("the end"));
    dashboard.shows(&format!("{address}&offset=200"), &["201–303", "Earlier", "check-150."]);
    dashboard.shows(&first[first.find("block?id=").unwrap()..][..21], &["the end"]);
}

#[test]
fn an_injection_is_shown_with_its_text_and_reason() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["remember", "--command", "npm install*", "Use pnpm in this repository"]);
    let moment = json!({"moment": "before_tool", "tool": "Bash", "input": {"command": "npm install left-pad"}});
    let answer = sandbox.ask("live", &moment);
    assert_eq!(answer["items"].as_array().map(Vec::len), Some(1), "{answer}");
    Dashboard::start(&sandbox).shows("injections", &["before a tool call", "Use pnpm", "Why: ", "npm install"]);
}

#[test]
fn only_the_users_own_dashboard_changes_anything() {
    let sandbox = Sandbox::new();
    let id = sandbox.json(&["remember", "Keep amounts in cents"])["id"].as_str().unwrap().to_owned();
    let edit = format!("learning={id}&change=edit&text=Keep+amounts+in+minor+units");

    let mut command = sandbox.backstory(&["--json", "web", "--no-open"]);
    command.env("CLAUDECODE", "1");
    let agents = Dashboard::start_with(command);
    assert!(!agents.shows("learnings", &["read-only", "in cents"]).contains("method=\"post\""));
    assert_eq!(agents.post("learnings", &edit).status, 403);
    assert_eq!(sandbox.column(&["learnings"], "text"), ["Keep amounts in cents"]);

    let users = Dashboard::start(&sandbox);
    assert_eq!(users.post("learnings", &format!("learning={id}&change=edit&text=+")).status, 400);
    assert_eq!(users.post("learnings", &edit).status, 303);
    assert_eq!(sandbox.column(&["learnings"], "text"), ["Keep amounts in minor units"]);
}

#[test]
fn a_secret_that_a_write_removes_is_masked_in_its_diff() {
    let (sandbox, body) = (Sandbox::new(), "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7quokka");
    let key = ["-----BEGIN PRIVATE KEY-----", body, "-----END PRIVATE KEY-----"].map(|line| format!("-{line}"));
    let write = json!({"file_path": sandbox.project.join("key.txt"), "content": ""});
    let mut session = sandbox.session(1).user("Take the key out").tool("Write", &write, "It has been updated.", false);
    session.rows[2]["toolUseResult"] = json!({"type": "update", "structuredPatch": [{"lines": key}]});
    sandbox.index(&[&session]);
    Dashboard::start(&sandbox).shows(&format!("show?id={}", session.id), &["class=\"removed\"", "masked"]);
    assert!(!sandbox.ok(&["export"]).contains("quokka"));
}

#[test]
fn a_service_that_cannot_work_says_where_and_what_to_do() {
    let sandbox = Sandbox::new();
    let dashboard = Dashboard::start(&sandbox);
    sandbox.ok(&["service", "stop"]);
    std::fs::remove_dir_all(sandbox.state.join("log")).unwrap();
    sandbox.write(sandbox.state.join("log"), "");
    let reply = dashboard.get("tasks");
    assert!(reply.status == 503 && reply.text.contains("state/log") && reply.text.contains("doctor"), "{}", reply.text);
}

#[test]
fn bad_input_is_explained() {
    let sandbox = Sandbox::new();
    let dashboard = Dashboard::start(&sandbox);
    for (page, status, cause) in [
        ("show?id=0123456789ab", 404, "Nothing has this id"),
        ("tasks?since=soon", 400, "as a time"),
        ("tasks?offset=-1", 400, "offset"),
        ("search?q=a&kind=poem", 400, "expected one of: prompt"),
        ("usage?project=nowhere", 400, "no directory or project"),
    ] {
        let reply = dashboard.get(page);
        assert!(reply.status == status && reply.text.contains(cause), "{page}: {}", reply.text);
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert!(sandbox.error(&["web", "--no-open", "--port", &port]).contains("choose another"));
}
