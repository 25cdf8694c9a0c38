//! `backstory mcp`, spoken to in JSON-RPC. `.ci/mcp` does the same with real clients.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use backstory_schemas::{MARKER, MARKER_END};
use serde_json::{Value, json};

use crate::code_map::shop;
use crate::support::{Sandbox, Transcript};

struct Mcp {
    server: Child,
    output: BufReader<ChildStdout>,
    notifications: Vec<Value>,
}

impl Mcp {
    fn new(sandbox: &Sandbox) -> Self {
        let mut server = sandbox.backstory(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        let mut mcp = Self { server, output, notifications: Vec::new() };
        let client = json!({"name": "test", "version": "1"});
        mcp.request("initialize", &json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        mcp.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn request(&mut self, method: &str, params: &Value) -> Value {
        self.send(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        loop {
            match self.receive() {
                reply if reply["id"] == 1 => return reply,
                notification => self.notifications.push(notification),
            }
        }
    }

    fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", &json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    fn description(&mut self) -> String {
        self.tools().pop().unwrap()["description"].as_str().unwrap().into()
    }

    /// The answer without its markers, or the error.
    fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let reply = self.request("tools/call", &json!({"name": name, "arguments": arguments}));
        let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"));
        let text = text.strip_prefix(MARKER).unwrap().strip_suffix(MARKER_END).unwrap().trim().to_owned();
        if reply["result"]["isError"] == true { Err(text) } else { Ok(text) }
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        // Waiting closes its input, at which it must end by itself.
        let status = self.server.wait().unwrap();
        assert!(status.success() || std::thread::panicking());
    }
}

#[test]
fn the_tools_and_their_schemas() {
    let sandbox = shop();
    sandbox.configure("[map]\ndescribe = false");
    let tools: Vec<String> = Mcp::new(&sandbox).tools().iter().map(Value::to_string).collect();
    insta::assert_snapshot!(tools.join("\n\n"));
    assert!(!sandbox.state.join("maps").exists());
}

#[test]
fn an_agent_follows_ids_from_search_and_why() {
    let sandbox = shop();
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    let mut mcp = Mcp::new(&sandbox);
    let hits = mcp.call("search", json!({"query": "stampede", "kind": null})).unwrap();
    let why = mcp.call("why", json!({"target": "src/payments.rs:3"})).unwrap();
    let ids = [hits.lines().nth(1).unwrap().trim(), &why].map(|line| &line[..12]);
    let shown = ids.map(|id| mcp.call("show", json!({"id": id})).unwrap());
    let lines = mcp.call("search", json!({"query": "max_retries|three times", "regex": true})).unwrap();
    let recap = mcp.call("recap", json!({})).unwrap();
    let found = mcp.call("discover", json!({"expression": "(graph-search \"bank\")"})).unwrap();
    insta::assert_snapshot!(sandbox.stable(&[hits, why, shown.join("\n---\n"), lines, recap, found].join("\n---\n")));
}

#[test]
fn nothing_is_said_of_another_project() {
    let sandbox = shop();
    let other = sandbox.repository("other");
    sandbox.write(other.join("src/payments.rs"), Transcript::PAYMENTS);
    sandbox.index(&[&Transcript::new(1, &other).retry_task()]);
    let target = "../other/src/payments.rs:2";
    let task = &sandbox.column(&["why", target], "task")[0];
    let mut mcp = Mcp::new(&sandbox);
    assert!(mcp.call("search", json!({"query": "stampede"})).unwrap().starts_with("Nothing"));
    assert!(mcp.call("search", json!({"query": "stamp.de", "regex": true})).unwrap().starts_with("Nothing"));
    assert!(mcp.call("recap", json!({})).unwrap().starts_with("No task"));
    assert!(mcp.call("why", json!({"target": target})).unwrap().starts_with("No recorded task"));
    assert!(mcp.call("show", json!({"id": task})).unwrap_err().starts_with("nothing in this project"));
}

#[test]
fn a_long_block_comes_in_parts() {
    let sandbox = shop();
    sandbox.index(&[&sandbox.session(1).user("Read it").reply(&format!("{}quokka", "filler ".repeat(700)))]);
    let (mut mcp, id) = (Mcp::new(&sandbox), &sandbox.column(&["search", "quokka"], "id")[0]);
    let first = mcp.call("show", json!({"id": id})).unwrap();
    let (_, next) = first.rsplit_once("bytes more: show ").unwrap();
    assert!(!first.contains("quokka") && mcp.call("show", json!({"id": next})).unwrap().contains("bytes before"));
    assert!(mcp.call("show", json!({"id": id, "offset": 3500})).unwrap().ends_with("quokka"));
    let list = mcp.call("discover", json!({"expression": "(range 0 50000)"})).unwrap();
    assert!(list.len() < 10_000 && list.contains("more left out"), "{}", list.len());
}

#[test]
fn what_an_agent_stores_is_the_agents() {
    let sandbox = shop();
    let mut mcp = Mcp::new(&sandbox);
    mcp.call("add_fact", json!({"text": "The gateway listens on port 8443", "kind": "endpoint"})).unwrap();
    mcp.call("add_episode", json!({"text": "Linking ran out of memory; -j2 helped", "command": "cargo *"})).unwrap();
    let mut analyze = |mut arguments: Value| {
        arguments["user_message"] = "We decided to use PostgreSQL for the ledger.".into();
        serde_json::from_str::<Value>(&mcp.call("analyze_conversation", arguments).unwrap()).unwrap()
    };
    for arguments in [json!({"return_only": true}), json!({"auto_store": false, "extraction_mode": "hybrid"})] {
        let analysis = analyze(arguments);
        assert_eq!((&analysis["facts"][0]["kind"], &analysis["stored"]), (&json!("decision"), &json!(0)));
    }
    assert_eq!(sandbox.column(&["learnings"], "voice"), ["agent"; 2]);
    assert_eq!(analyze(json!({"project": "shop"}))["stored"], 1);
    assert_eq!(sandbox.column(&["learnings"], "voice"), ["agent"; 3]);
    assert_eq!(sandbox.column(&["learnings"], "golden"), ["false"; 3]);
}

#[test]
fn a_wrong_call_is_told_what_to_send() {
    let sandbox = shop();
    let mut mcp = Mcp::new(&sandbox);
    for (tool, arguments, expected) in [
        ("search", json!({}), "search takes query (string, required), regex (boolean)"),
        ("search", json!({"query": " "}), "query is empty"),
        ("search", json!({"query": "a", "limit": "many"}), "limit (integer)"),
        ("search", json!({"query": "a", "since": "soon"}), "an age such as 12h, 3d"),
        ("add_fact", json!({"text": "Never push", "golden": true}), "unknown field `golden`"),
        ("add_fact", json!({"text": "Never push", "kind": "rule"}), "kind must be one of [\"endpoint\""),
        ("add_episode", json!({"text": "long ".repeat(500)}), "at most 2000 characters"),
        ("analyze_conversation", json!({"user_message": "a", "extraction_mode": "x"}), "`heuristic`, `llm`, `hybrid`"),
        ("analyze_conversation", json!({"user_message": "a", "extraction_mode": "llm"}), "llm.url"),
        ("analyze_conversation", json!({"user_message": "a", "project": "nowhere"}), "is not a folder"),
        ("discover", json!({"expression": 1}), r#"as in {"expression""#),
        ("discover", json!({"expression": "(@ project"}), "closing )"),
    ] {
        let error = mcp.call(tool, arguments).unwrap_err();
        assert!(error.contains(expected), "{tool}: {error}");
    }
    let unknown = mcp.request("tools/call", &json!({"name": "recall"}));
    assert!(unknown["error"]["message"].as_str().unwrap().contains("only: search, show"));
    assert_eq!(sandbox.json(&["learnings"]), json!([]));
}

#[test]
fn the_description_is_made_anew_at_each_listing() {
    let sandbox = shop();
    let mut mcp = Mcp::new(&sandbox);
    if mcp.description().contains("being made") {
        let news = mcp.notifications.pop().unwrap_or_else(|| mcp.receive());
        assert_eq!(news["method"], "notifications/tools/list_changed");
    }
    assert!(mcp.description().contains("Most imported: src/gateway.rs (2)"));
    sandbox.ok(&["remember", "--golden", "Amounts are in cents"]);
    assert!(mcp.description().contains("Pinned patterns: \"Amounts are in cents\""));
}
