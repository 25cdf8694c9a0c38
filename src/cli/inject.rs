//! `backstory inject` and `backstory backtest`: what memory says, open to inspection.

use anyhow::Result;
use backstory_schemas::moment::{
    Answer, Backtest, BacktestReport, Injection, InjectionItem, Injections, Moment, Rehearse, Stage, Tally,
};
use backstory_schemas::text::{self, count, inert};
use serde_json::json;

use super::{Context, Outcome, empty, filters};
use crate::render::{BOLD, DIM, paint, table};

#[derive(clap::Args)]
pub struct Args {
    /// Also what would be said at this prompt
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Also what would be said before this shell command
    #[arg(long, value_name = "TEXT")]
    command: Option<String>,
    /// Also what would be said before an edit of this file
    #[arg(long, value_parser = filters::path)]
    file: Option<String>,
    /// Also what this thinking would bring to mind, by its words
    #[arg(long, value_name = "TEXT")]
    thinking: Option<String>,
    /// Use this agent's settings
    #[arg(long, default_value = "claude", value_name = "NAME")]
    agent: String,
    /// List instead what was injected into this session, and its cost in tokens. Six characters of its id are enough
    #[arg(long, value_name = "ID", conflicts_with_all = ["prompt", "command", "file", "thinking"])]
    session: Option<String>,
}

#[derive(clap::Args)]
pub struct BacktestArgs {
    /// Only this project
    #[arg(long, short, value_name = "DIR", value_parser = filters::project)]
    project: Option<String>,
    /// Also print all that would have been said
    #[arg(long)]
    verbose: bool,
}

fn reasons(items: &[InjectionItem]) -> String {
    items.iter().map(|item| paint(DIM, format!("  {} {:.2}: {}", item.id, item.score, item.reason)) + "\n").collect()
}

fn said(answer: &Answer) -> String {
    let said = answer.deny.as_ref().or(answer.context.as_ref());
    said.map_or_else(
        || "nothing\n".into(),
        |said| format!("about {} tokens\n{}\n{}", text::tokens(said.len()), inert(said), reasons(&answer.items)),
    )
}

fn history(injections: &[Injection]) -> String {
    let one = |Injection { time, record, .. }: &Injection| {
        let what = if record.denied { "denied a call".into() } else { record.occasion.to_string() };
        let text = crate::render::indent(&inert(&record.text));
        format!("{} {what}, {} tokens\n{text}{}", time.minute(), record.tokens, reasons(&record.items))
    };
    let tokens: usize = injections.iter().map(|injection| injection.record.tokens).sum();
    format!(
        "{}{}, about {tokens} tokens in all.",
        injections.iter().map(one).collect::<String>(),
        count(injections.len(), "injection")
    )
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    if args.session.is_some() {
        let injections = context.client.call(Injections { session: args.session.clone() })?;
        let cause = empty::session(context, args.session.as_deref().filter(|_| injections.is_empty()));
        let none = cause.as_deref().unwrap_or("Nothing was injected into that session.");
        return context.report_list(&injections, none, history);
    }
    let before = |tool: &str, input, thinking| Stage::BeforeTool { tool: tool.into(), input, thinking };
    let stages = [
        ("At session start", Some(Stage::SessionStart { resumed: false })),
        ("At the prompt", args.prompt.map(|prompt| Stage::Prompt { prompt })),
        ("After the thinking", args.thinking.map(|thinking| before("Read", json!({}), Some(thinking)))),
        ("At the command", args.command.map(|command| before("Bash", json!({"command": command}), None))),
        ("At the edit", args.file.map(|file| before("Edit", json!({"file_path": file}), None))),
    ];
    let cwd = context.cwd()?;
    let (labels, moments): (Vec<&str>, Vec<Moment>) = stages
        .into_iter()
        .filter_map(|(label, stage)| Some((label, Moment::new(&args.agent, "", &cwd, stage?))))
        .unzip();
    let answers = context.client.call(Rehearse { moments: moments.clone() })?;
    let by_moment: serde_json::Map<_, _> = labels
        .iter()
        .zip(&answers)
        .map(|(label, answer)| (label.rsplit(' ').next().unwrap_or(label).to_owned(), json!(answer)))
        .collect();
    context.report(&by_moment, |_| {
        labels
            .iter()
            .zip(&answers)
            .map(|(label, answer)| format!("{} {}\n", paint(BOLD, format!("{label}:")), said(answer)))
            .collect()
    })?;
    Ok(if answers.iter().all(|answer| answer.items.is_empty()) { Outcome::Nothing } else { Outcome::Done })
}

fn report(report: &BacktestReport) -> String {
    let row = |label: &str, tally: Tally| {
        vec![
            label.into(),
            tally.hits.to_string(),
            tally.of.to_string(),
            format!("{:.1}%", 100.0 * tally.hits as f64 / tally.of.max(1) as f64),
        ]
    };
    let rows = [
        row("Session starts at which it spoke", report.starts),
        row("Prompts at which it spoke", report.prompts),
        row("Tool calls at which it spoke", report.tool_steps),
        row("Prompts of your other projects at which it spoke", report.foreign_prompts),
        row("Known traps met, and warned of at the start", report.traps_warned),
        row("Known traps met, and answered at the error", report.traps_answered),
        row("Warnings of a trap that the session did meet", report.warnings_met),
        row("Errors that came back, at which it spoke", report.errors_back),
        row("New errors at which it spoke", report.new_errors),
        row("Openings that named a file then edited", report.files_named),
        row("Edited files that the opening named", report.files_found),
    ];
    let all = report.said.iter().map(|one| {
        format!("{} {} {}\n{}\n", paint(BOLD, one.time.minute()), one.occasion, paint(DIM, &one.cue), said(&one.answer))
    });
    let (sessions, each) = (count(report.sessions, "session"), report.tokens / report.sessions.max(1));
    format!(
        "{}Replayed {sessions}. Memory would have added about {each} tokens to each.\n\n{}\nIt said {} that a failing test had been failing already.",
        all.collect::<String>(),
        table(&["", ">Times", ">Of", ">Share"], rows),
        count(report.red_tests, "time")
    )
}

pub fn backtest(context: &Context, BacktestArgs { project, verbose }: BacktestArgs) -> Result<Outcome> {
    context.report(&context.client.call(Backtest { project, transcript: verbose })?, report)
}
