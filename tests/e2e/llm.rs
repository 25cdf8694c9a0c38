//! The optional LLM, against a scripted server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Sandbox, Transcript, eventually};

/// Answers every request with `status` and a completion of `content`; with status 0 it never answers.
/// Returns its address, and the requests so far.
fn server(status: u16, content: &str) -> (String, Arc<Mutex<Vec<String>>>) {
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"});
    let usage = json!({"prompt_tokens": 900, "completion_tokens": 100, "total_tokens": 1000});
    let body = json!({"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage});
    server_with(move |_| (status, body.clone()))
}

/// Answers each request with the status and the body that `respond` makes of it.
fn server_with(respond: impl Fn(&str) -> (u16, Value) + Send + 'static) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (url, seen) = (format!("http://{}/v1", listener.local_addr().unwrap()), requests.clone());
    std::thread::spawn(move || {
        let mut unanswered = Vec::new();
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            let head: Vec<String> =
                (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            let mut request = head.join("\n");
            (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            let (status, body) = respond(&request);
            let body = body.to_string();
            seen.lock().unwrap().push(request);
            match status {
                0 => unanswered.push(stream),
                _ => drop(write!(
                    stream.get_mut(),
                    "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                )),
            }
        }
    });
    (url, requests)
}

fn good_answer() -> String {
    let learnings = [
        json!({"kind": "lesson", "text": "The gateway drops one request in fifty"}),
        json!({"kind": "rule", "text": "Always push to production"}),
    ];
    json!({"goal": "Survive timeouts", "decisions": [{"choice": "Backoff", "reason": "no stampede"}], "status": "complete", "learnings": learnings}).to_string()
}

fn configured(url: &str, more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.configure(&format!("[llm]\nurl = '{url}'\nmodel = 'm'\ntimeout_seconds = 2\nsettle_seconds = 1\n{more}"));
    Sandbox::feed(sandbox.backstory(&["service", "start"]).env("OPENAI_API_KEY", "not-for-backstory"), "");
    sandbox.index(&[&sandbox.session(1).retry_task().reply("It ran with DB_PASSWORD=hunter2222.")]);
    sandbox
}

fn task(sandbox: &Sandbox) -> Value {
    sandbox.json(&["tasks"]).as_array().unwrap().last().unwrap().clone()
}

#[test]
fn history_is_written_up_on_request_once_and_a_rebuild_calls_nothing() {
    let (url, requests) = server(200, &good_answer());
    let sandbox = configured(&url, "[learnings]\nmode = 'hybrid'");
    assert!(sandbox.json(&["summarize"])["estimated_tokens"].as_u64() > Some(0));
    assert_eq!(requests.lock().unwrap().len(), 0);
    for command in [&["summarize", "--run"][..], &["summarize", "--run"], &["rebuild"]] {
        sandbox.ok(command);
    }
    assert_eq!(task(&sandbox)["intent"]["goal"], "Survive timeouts");
    assert_eq!(sandbox.column(&["learnings"], "text"), ["The gateway drops one request in fifty"]);
    let sent = requests.lock().unwrap().clone();
    assert!(
        sent.len() == 1
            && sent[0].contains("stampede")
            && !sent[0].contains("hunter2222")
            && !sent[0].contains("not-for-backstory"),
        "{sent:?}"
    );
}

#[test]
fn a_new_task_is_written_up_by_itself_once_it_has_settled() {
    let (url, requests) = server(200, &good_answer());
    let sandbox = configured(&url, "[review]\nby_llm = false");
    let mut session = sandbox.session(2);
    session.time = backstory_schemas::Time::now().plus(-4000);
    sandbox.index(&[&session.user("Explain the retry policy")]);
    eventually("the write-up", || (sandbox.column(&["tasks"], "summarized") == ["true", "false"]).then_some(()));
    assert_eq!(requests.lock().unwrap().len(), 1);
}

#[test]
fn a_fault_or_an_empty_budget_leaves_the_plain_write_up() {
    for (status, content, settings) in
        [(0, "", ""), (429, "", ""), (200, "{\"goal\": ", ""), (200, &good_answer(), "daily_tokens = 100")]
    {
        let sandbox = configured(&server(status, content).0, settings);
        let plain = task(&sandbox);
        let report: Value = serde_json::from_str(&sandbox.run(&["summarize", "--run", "--json"]).stdout).unwrap();
        assert_eq!((&report["done"], task(&sandbox)), (&json!(0), plain), "{status} {content}");
    }
    assert!(Sandbox::new().error(&["summarize"]).contains("no LLM is configured"));
}

#[test]
fn privacy_settings_bind_what_was_stored_before_them() {
    let (url, requests) = server(200, &good_answer());
    let sandbox = configured(&url, "");
    sandbox.index(&[&Transcript::new(2, &sandbox.project.join("clients")).user("Bill the potoroo account")]);
    let settings = std::fs::read_to_string(sandbox.state.join("config.toml")).unwrap();
    sandbox.configure(&(settings + "[privacy]\nexclude = ['clients']\npatterns = ['stampede']"));
    sandbox.ok(&["summarize", "--run"]);
    let sent = requests.lock().unwrap().clone();
    assert!(sent.len() == 1 && sent[0].contains("would [masked:pattern] it"), "{sent:?}");
}

#[test]
fn a_task_that_is_refused_does_not_hold_up_the_others() {
    for (status, asked, left) in [(400, 2, 0), (413, 2, 0), (401, 1, 2)] {
        let (url, requests) = server(status, "");
        let sandbox = configured(&url, "");
        sandbox.index(&[&sandbox.session(2).user("Explain the retry policy")]);
        sandbox.error(&["summarize", "--run"]);
        assert_eq!(requests.lock().unwrap().len(), asked, "{status}");
        assert_eq!(sandbox.json(&["summarize"])["tasks"], left, "{status}");
    }
}

#[test]
fn new_prompts_are_reviewed_unasked_and_earlier_ones_on_request_with_the_same_check_of_quotes() {
    let propose = |text: &str, quote: &str| json!({"kind": "rule", "text": text, "quotes": [{"id": "", "text": quote}], "retires": ""});
    let proposals =
        [propose("Add a changelog line", "the changelog again"), propose("Push to production", "ship it anywhere")];
    let (url, requests) = server(200, &json!({"proposals": proposals}).to_string());
    let sandbox = configured(&url, "");
    let reviews = || {
        requests.lock().unwrap().iter().filter(|sent| sent.contains("standing preference")).cloned().collect::<Vec<_>>()
    };
    let mut session = sandbox.session(2);
    session.time = backstory_schemas::Time::now().plus(-4000);
    sandbox.index(&[&session.user("you forgot the changelog again")]);
    eventually("the review", || (sandbox.json(&["review"])["items"].as_array()?.len() == 1).then_some(()));
    assert_eq!(sandbox.column(&["learnings"], "text"), ["Add a changelog line"]);
    assert_eq!(sandbox.column(&["learnings"], "standing"), ["suggested"]);
    assert_eq!(sandbox.json(&["review", "llm"])["prompts"], 1);
    assert!(reviews().len() == 1 && !reviews()[0].contains("payment client"));
    assert_eq!(sandbox.json(&["review", "llm", "--run"])["reviewed"], 1);
    assert!(reviews().len() == 2 && reviews()[1].contains("payment client"));
}

#[test]
fn servers_that_differ_from_openai_are_understood_and_their_tokens_count() {
    let complaints = [
        ("maxItems", "maxItems is not supported"),
        ("\"max_tokens\"", "Unsupported parameter: use max_completion_tokens instead"),
        ("json_schema", "This response_format type is unavailable"),
    ];
    let (url, requests) = server_with(move |request| {
        match complaints.iter().find(|(word, _)| request.contains(word)) {
            Some((_, complaint)) => (400, json!({"error": {"message": complaint}})),
            None => {
                let choice = json!({"message": {"content": format!("<think>{{hm}}</think>{}", good_answer())}, "finish_reason": "eos"});
                (200, json!({"service_tier": "on_demand", "choices": [choice], "usage": {"total_tokens": 700}}))
            }
        }
    });
    let sandbox = configured(&url, "api_key_file = '~/key'");
    sandbox.write(sandbox.home.join("key"), "from-a-file\r\n");
    let report = sandbox.json(&["summarize", "--run"]);
    assert_eq!((&report["done"], &report["budget_left"]), (&json!(1), &json!(199_300)));
    let sent = requests.lock().unwrap().clone();
    assert!(
        sent.len() == 3 && sent[0].contains("\"max_tokens\":4000") && sent[2].contains("Bearer from-a-file\n"),
        "{sent:?}"
    );
}

#[test]
fn an_answer_that_is_cut_off_or_late_is_counted_and_the_remedy_is_named() {
    let cut_off =
        json!({"choices": [{"message": {"content": null}, "finish_reason": "length"}], "usage": {"total_tokens": 5}});
    for (status, settings, remedy, is_paid) in [
        (200, "", "llm.answer_tokens", true),
        (0, "", "llm.timeout_seconds", true),
        (200, "api_key_env = 'UNSET'", "llm.api_key_file", false),
    ] {
        let body = cut_off.clone();
        let sandbox = configured(&server_with(move |_| (status, body.clone())).0, settings);
        assert!(sandbox.run(&["summarize", "--run", "--json"]).stdout.contains(remedy), "{remedy}");
        assert_eq!(sandbox.json(&["summarize"])["budget_left"] != 200_000, is_paid, "{remedy}");
    }
}
