//! `backstory forget`, `export`, `import` and `send`.

use std::io::{Read, Write};

use anyhow::{Context as _, Result, bail};
use backstory_schemas::Time;
use backstory_schemas::status::{Export, Forget, Forgotten, ForgottenSession, Import, Selection, Send, Tombstones};
use backstory_schemas::text::{self, count};

use super::indexing::with_progress;
use super::{Context, Outcome, empty, filters};
use crate::render;

const LISTED_SESSIONS: usize = 20;

#[derive(clap::Args)]
pub struct ForgetArgs {
    #[command(flatten)]
    what: What,
    /// Only show what would go
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct What {
    /// One session, with its subagents. Six characters of its id are enough
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// A project's sessions, learnings and tools
    #[arg(long, value_name = "DIR", value_parser = filters::project)]
    project: Option<String>,
    /// All conversation before this time: 2026-02-09, 90d, 3mo, 1y
    #[arg(long, value_name = "DATE", value_parser = Time::start_of)]
    before: Option<Time>,
    /// Every row that says this text, in any letter case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    matching: Option<String>,
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// The output of `backstory export`; `-` for standard input
    file: String,
    /// Erase here, without asking, what was forgotten there
    #[arg(long, short)]
    yes: bool,
    /// Only add rows, and erase nothing
    #[arg(long, conflicts_with = "yes")]
    keep: bool,
}

fn named_projects(found: &Forgotten) -> String {
    let note = |root: &String| {
        format!(
            "The path of the project {} holds the text too, and stays: see `forget --project`.\n",
            text::inert(root)
        )
    };
    found.projects_named.iter().take(LISTED_SESSIONS).map(note).collect()
}

fn plan(found: &Forgotten, before: Option<Time>, verb: &str) -> String {
    let row = |it: &ForgottenSession| {
        let (day, project) = (it.ended.map(Time::day).unwrap_or_default(), text::file_name(&it.project));
        vec![day, project.into(), it.session.clone(), it.rows.to_string(), it.title.clone()]
    };
    let mut table = String::new();
    if !found.sessions.is_empty() {
        let rows = found.sessions.iter().take(LISTED_SESSIONS).map(row);
        table = render::table(&["Last active", "Project", "Session", ">Rows", "First task"], rows);
    }
    if found.sessions.len() > LISTED_SESSIONS {
        table += &format!("and {} more\n", found.sessions.len() - LISTED_SESSIONS);
    }
    if !found.excerpts.is_empty() {
        table += "\nThe text stands in, among other places:\n";
        table.extend(found.excerpts.iter().map(|excerpt| format!("  {}\n", text::inert(excerpt))));
        table += "\n";
    }
    table += &named_projects(found);
    let project = found.project.as_ref().map(|root| format!(" in the project {}", text::inert(root)));
    let scope = project.or(before.map(|time| format!(" from before {}", time.minute()))).unwrap_or_default();
    format!(
        "{table}This {verb} {} of {}{scope}, and all that was derived from them or shared with a team.",
        count(found.rows, "row"),
        count(found.sessions.len(), "session")
    )
}

pub fn forget(context: &Context, ForgetArgs { what, dry_run, yes }: ForgetArgs) -> Result<Outcome> {
    if !dry_run {
        context.ensure_user("erase history")?;
    }
    let What { session, project, before, matching } = what;
    let selection = session
        .clone()
        .map(Selection::Session)
        .or(project.map(Selection::Project))
        .or(before.map(Selection::Before))
        .or(matching.map(Selection::Matching));
    let selection = selection.context("name what to forget")?;
    let found = context.client.call(Forget { selection: selection.clone(), erase: false })?;
    if found.rows == 0 {
        let cause = empty::session(context, session.as_deref());
        let no_match = named_projects(&found) + "Nothing that is stored matches, so nothing was erased.";
        return context.nothing(&cause.unwrap_or(no_match));
    } else if dry_run {
        return context.report(&found, |found| plan(found, before, "would erase"));
    }
    context.confirm(&plan(&found, before, "erases"), "Erase them for good?", yes)?;
    let erased = with_progress(context, Forget { selection, erase: true })?;
    context.report(&erased, |erased| {
        format!(
            "Erased {}. Your agent's own transcripts are as they were, and these rows will not be read again.",
            count(erased.rows, "row")
        )
    })
}

pub fn export(context: &Context) -> Result<Outcome> {
    let mut from = None;
    loop {
        let page = context.client.call(Export { from })?;
        std::io::stdout().write_all(page.lines.as_bytes())?;
        from = page.next;
        if from.is_none() {
            return Ok(Outcome::Done);
        }
    }
}

pub fn import(context: &Context, ImportArgs { file, yes, keep }: ImportArgs) -> Result<Outcome> {
    context.ensure_user("import history")?;
    // The service reads the file twice, tombstones first, so a stream has to be put down somewhere.
    let mut copy = None;
    if file == "-" || std::fs::metadata(&file).is_ok_and(|file| !file.is_file() && !file.is_dir()) {
        let mut input: Box<dyn Read> =
            if file == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(&file)?) };
        std::io::copy(&mut input, copy.insert(tempfile::NamedTempFile::new()?))?;
    }
    let file = copy.as_ref().map_or_else(
        || filters::path(&file).map_err(anyhow::Error::msg),
        |copy| Ok(copy.path().to_string_lossy().into()),
    )?;
    let tombstones = if keep { Tombstones::Ignore } else { Tombstones::Ask };
    let mut imported = with_progress(context, Import { file: file.clone(), tombstones })?;
    if let Some(found) = &imported.would_erase {
        let why = match imported.may_be_expiry {
            true => "They were forgotten where the file was exported, or only expired there: its format does not say.",
            false => "They were forgotten where the file was exported.",
        };
        let plan = format!("{}\n{why} To import without erasing, pass --keep.", plan(found, None, "import erases"));
        context.confirm(&plan, "Erase them here too, for good?", yes)?;
        imported = with_progress(context, Import { file, tombstones: Tombstones::Apply })?;
    }
    context.report(&imported, |imported| {
        let erased = if imported.erased > 0 {
            format!(" Erased {} that had been forgotten there.", count(imported.erased, "row"))
        } else {
            String::new()
        };
        let lost: String = imported.not_upgraded.iter().map(|act| format!("\nNot carried over: {act}")).collect();
        format!(
            "Added {}; {} were already here, forgotten or excluded.{erased}{lost}",
            count(imported.added, "row"),
            imported.left_out
        )
    })?;
    if !imported.bad_lines.is_empty() {
        bail!(
            "the rest was imported, but some lines are not records; export the file again to get them:\n{}",
            imported.bad_lines.join("\n")
        );
    }
    Ok(Outcome::Done)
}

pub fn send(context: &Context) -> Result<Outcome> {
    let input = std::io::read_to_string(std::io::stdin()).context("standard input is not UTF-8")?;
    let (input, mut added) = (text::mend_surrogates(input.trim_start_matches('\u{feff}')), 0);
    for send in serde_json::Deserializer::from_str(&input).into_iter::<Send>() {
        added += context.client.call(send.context("the input does not follow send.schema.json")?)?;
    }
    context.report(&serde_json::json!({"added": added}), |_| format!("Stored {}.", count(added, "new event")))
}
