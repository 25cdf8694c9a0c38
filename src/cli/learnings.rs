//! `backstory remember` and `backstory learnings`.

use anyhow::{Result, ensure};
use backstory_schemas::Id;
use backstory_schemas::learning::{
    Curate, Curation, Learning, LearningFilter, LearningKind, Lesson, Remember, Standing, Trigger, Voice,
};
use backstory_schemas::search::{Show, Shown};
use backstory_schemas::text::inert;

use super::{Context, Outcome, filters};
use crate::render;

#[derive(clap::Args)]
struct Triggers {
    /// Bring it up at shell commands that match, such as 'npm install*'
    #[arg(long, value_name = "GLOB")]
    command: Vec<String>,
    /// Bring it up at edits of files that match, such as 'migrations/**'
    #[arg(long, value_name = "GLOB")]
    path: Vec<String>,
    /// Bring it up when a prompt or the agent's thinking has these words
    #[arg(long, value_name = "WORDS")]
    phrase: Vec<String>,
}

#[derive(clap::Args)]
pub struct RememberArgs {
    /// The rule, as you would say it
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    triggers: Triggers,
    /// Say it at the start of every session
    #[arg(long)]
    golden: bool,
    /// Deny the calls that match --command or --path
    #[arg(long)]
    guard: bool,
    /// For every project, not only this one
    #[arg(long)]
    global: bool,
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Args)]
struct List {
    /// Only those that have all these words
    words: Vec<String>,
    /// Only this project's, and the global ones
    #[arg(long, short, value_name = "DIR", value_parser = filters::project)]
    project: Option<String>,
    /// rule; endpoint, version, preference, decision, constraint; workaround, mistake, lesson, recommendation, success
    #[arg(long, short)]
    kind: Option<LearningKind>,
    /// Include those that were rejected or superseded
    #[arg(long)]
    all: bool,
    /// The most learnings to print
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

#[derive(clap::Args)]
struct One {
    /// The learning's id, as `backstory learnings` prints it
    id: Id,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List them, pinned ones first
    List(List),
    /// Show where one comes from, and what brings it up
    #[command(alias = "show")]
    Explain(One),
    /// Reword one. Triggers that came from the old words follow, unless you give others
    Edit {
        #[command(flatten)]
        one: One,
        /// The new wording
        #[arg(required_unless_present_any = ["command", "path", "phrase"])]
        text: Vec<String>,
        #[command(flatten)]
        triggers: Triggers,
    },
    /// Make one a golden rule, said at the start of every session
    Pin(One),
    /// Make a golden rule an ordinary one
    Unpin(One),
    /// Accept one that an agent or a colleague suggested, or that you had rejected
    #[command(alias = "accept")]
    Approve(One),
    /// Never use this one again
    #[command(aliases = ["remove", "delete"])]
    Reject(One),
    /// Deny the calls that match its triggers, or the ones given here
    #[command(
        mut_arg("command", |arg| arg.help("Deny shell commands that match, such as 'npm install*'")),
        mut_arg("path", |arg| arg.help("Deny edits of files that match, such as 'migrations/**'"))
    )]
    Guard {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        triggers: Triggers,
    },
    /// Let its calls run again
    Unguard(One),
    /// Take back the last change to one
    Undo(One),
}

impl Triggers {
    fn list(self) -> Vec<Trigger> {
        let paths = self.path.into_iter().map(|glob| Trigger::Path(glob.trim_start_matches("./").into()));
        let phrases = self.phrase.into_iter().map(Trigger::Phrase);
        self.command.into_iter().map(Trigger::Command).chain(paths).chain(phrases).collect()
    }
}

fn stored(learning: &Learning) -> String {
    let waits = learning.standing == Standing::Suggested;
    let approve = format!(
        "It takes effect once the user runs `backstory learnings approve {}` in their own terminal.",
        learning.id
    );
    render::learning(learning) + if waits { &approve } else { "" }
}

pub fn remember(
    context: &Context,
    RememberArgs { text, triggers, golden, guard, global }: RememberArgs,
) -> Result<Outcome> {
    let (cwd, home) = (context.cwd()?, &context.client.home.user);
    ensure!(
        global || home.canonicalize().ok().is_none_or(|home| home != std::path::Path::new(&cwd)),
        "the home folder is not a project: add --global for a rule in every project, or run this in one"
    );
    let (voice, confidence) = if context.agent().is_some() { (Voice::Agent, 0.7) } else { (Voice::User, 1.0) };
    let lesson = Lesson {
        triggers: triggers.list(),
        golden,
        guard,
        global,
        ..Lesson::new(LearningKind::Rule, voice, confidence, text.join(" "))
    };
    context.report(&context.client.call(Remember { cwd, lesson })?, |learning| {
        let scope = learning.project.as_deref().map_or("every project".into(), inert);
        let undo = format!("`backstory learnings reject {}` undoes it.", learning.id);
        format!("Stored this rule for {scope}. {undo}\n{}", stored(learning))
    })
}

fn find(context: &Context, id: Id) -> Result<Option<Learning>> {
    let shown = context.client.call(Show { id: id.to_string(), ..Show::default() })?;
    Ok(if let Some(Shown::Learning { learning }) = shown { Some(learning) } else { None })
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    let (id, change) = match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(List { words, project, kind, all, limit }) => {
            let learnings =
                context.client.call(LearningFilter { project, kind, words: words.join(" "), all, limit })?;
            let any = LearningFilter { all: true, limit: Some(1), ..LearningFilter::default() };
            let none = match learnings.is_empty() && context.client.call(any)?.is_empty() {
                true => "Nothing has been learned yet. `backstory remember` stores a rule.",
                false => "No learning matches. `backstory learnings --all` lists every one.",
            };
            return context
                .report_list(&learnings, none, |learnings| learnings.iter().map(render::learning_line).collect());
        }
        Command::Explain(One { id }) => {
            return match find(context, id)? {
                Some(learning) => context.report(&learning, stored),
                None => context.nothing(&format!("There is no learning {id}. `backstory learnings` lists them.")),
            };
        }
        Command::Edit { one: One { id }, text, triggers } => match (text.join(" "), triggers.list()) {
            (text, triggers) if triggers.is_empty() => (id, Curation::Edit(text)),
            (text, triggers) if text.is_empty() => {
                let text = find(context, id)?.map(|learning| learning.lesson.text).unwrap_or_default();
                (id, Curation::Rewrite { text, triggers })
            }
            (text, triggers) => (id, Curation::Rewrite { text, triggers }),
        },
        Command::Undo(One { id }) => (id, Curation::Undo),
        Command::Pin(One { id }) => (id, Curation::Pin),
        Command::Unpin(One { id }) => (id, Curation::Unpin),
        Command::Approve(One { id }) => (id, Curation::Approve),
        Command::Reject(One { id }) => (id, Curation::Reject),
        Command::Guard { one: One { id }, triggers } => (id, Curation::Guard(triggers.list())),
        Command::Unguard(One { id }) => (id, Curation::Unguard),
    };
    context.ensure_user("change a learning")?;
    context.report(&context.client.call(Curate { id, change, seen: None })?, stored)
}
