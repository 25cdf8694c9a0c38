//! `backstory tools`.

mod file;

use anyhow::{Context as _, Result, ensure};
use backstory_schemas::text::{count, file_name, line};
use backstory_schemas::tool::{ChangeTools, ListTools, Tool, ToolReport, ToolRequest};

use super::{Context, Outcome, filters};
use crate::render;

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
    /// Only this project's tools, and the global ones
    #[arg(long, short, value_name = "DIR", value_parser = filters::project)]
    project: Option<String>,
    /// List instead the proposals that wait for you
    #[arg(long)]
    proposed: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the registry, most used first
    List(List),
    /// Show one tool, and how it has been used
    Show {
        /// Its key, as `backstory tools` prints it
        key: String,
    },
    /// Add a tool. It needs --command and --description
    Add(Fields),
    /// Change the fields that are given
    Edit(Fields),
    /// Remove tools
    Remove {
        /// Their keys, as `backstory tools` prints them
        #[arg(required = true)]
        keys: Vec<String>,
    },
    /// Propose the scripts and targets in these folders, and those that agents wrote and reused. Nothing is run
    Scan {
        /// The folders to look in
        #[arg(default_value = ".", value_name = "DIR", value_parser = filters::path)]
        directories: Vec<String>,
    },
    /// Add proposals to the registry
    #[command(alias = "accept")]
    Approve(Choice),
    /// Turn proposals down, so that they do not come again
    Reject(Choice),
    /// Take back the last change to tools: bring back one that was removed or rejected, or its earlier fields
    Undo {
        /// Their keys
        #[arg(required = true)]
        keys: Vec<String>,
    },
    /// Add or replace the tools in a TOML file
    Import {
        /// A file in the form that `backstory tools export` prints
        file: String,
    },
    /// Print the registry as TOML, for a repository. It has the global tools and this project's
    Export,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Choice {
    /// Their keys, as `backstory tools --proposed` prints them
    keys: Vec<String>,
    /// Every proposal
    #[arg(long)]
    all: bool,
}

#[derive(Clone, clap::Args)]
struct Fields {
    /// A short, unique name
    key: String,
    /// How it is run
    #[arg(long)]
    command: Option<String>,
    /// What it does
    #[arg(long)]
    description: Option<String>,
    /// Words that a prompt about it would have
    #[arg(long, num_args = 1.., value_delimiter = ',')]
    keyword: Vec<String>,
    /// A regular expression for prompts that call for it
    #[arg(long)]
    pattern: Vec<String>,
    /// A longer name
    #[arg(long)]
    name: Option<String>,
    /// The file that holds it. It is not suggested while that is gone
    #[arg(long, value_name = "FILE", value_parser = filters::path)]
    location: Option<String>,
    /// An example of its use
    #[arg(long)]
    example: Vec<String>,
    /// A note on the time and money that a run takes
    #[arg(long, value_name = "TEXT")]
    cost: Option<String>,
    /// A host that has it [default: all]
    #[arg(long, value_name = "HOST")]
    machine: Vec<String>,
    /// Only for this project [default: global]
    #[arg(long, value_name = "DIR", value_parser = filters::path, conflicts_with = "global")]
    project: Option<String>,
    /// For every project
    #[arg(long)]
    global: bool,
}

impl Fields {
    fn over(self, tool: Tool) -> Tool {
        let list = |given: Vec<String>, kept| if given.is_empty() { kept } else { given };
        Tool {
            key: self.key,
            name: self.name.unwrap_or(tool.name),
            location: self.location.or(tool.location),
            command: self.command.unwrap_or(tool.command),
            description: self.description.unwrap_or(tool.description),
            keywords_guessed: tool.keywords_guessed && self.keyword.is_empty(),
            keywords: list(self.keyword, tool.keywords),
            patterns: list(self.pattern, tool.patterns),
            examples: list(self.example, tool.examples),
            cost: self.cost.or(tool.cost),
            machines: list(self.machine, tool.machines),
            project: self.project.or(tool.project).filter(|_| !self.global),
        }
    }
}

fn table(tools: &[ToolReport]) -> String {
    let row = |report: &ToolReport| {
        let flags = [(report.missing, "file gone"), (report.unused, "unused for 90 days")]
            .into_iter()
            .filter(|flag| flag.0)
            .map(|flag| format!("[{}] ", flag.1));
        let Tool { key, command, description, project, .. } = &report.tool;
        let followed = if report.suggested == 0 {
            String::new()
        } else {
            format!("{} of {}", report.suggestions_used, report.suggested)
        };
        let (scope, last) = (
            project.as_deref().map_or("global", file_name),
            report.last_used.map(|time| time.day()).unwrap_or_default(),
        );
        vec![
            key.clone(),
            scope.into(),
            report.use_count.to_string(),
            last,
            followed,
            line(command, 40),
            flags.collect::<String>() + &line(description, 60),
        ]
    };
    render::table(
        &["Key", "Scope", ">Runs", "Last run", ">Suggestions run", "Command", "Description"],
        tools.iter().map(row),
    )
}

fn proposals(tools: &[ToolReport]) -> String {
    let row = |report: &ToolReport| {
        vec![
            report.tool.key.clone(),
            report.use_count.to_string(),
            line(&report.tool.command, 50),
            line(&report.tool.description, 70),
        ]
    };
    let table = render::table(&["Key", ">Runs", "Command", "Description"], tools.iter().map(row));
    format!(
        "{table}\nThese wait for the user: `backstory tools approve KEY…` or `backstory tools reject KEY…`, or either with --all."
    )
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    let list = |project, proposals| context.client.call(ListTools { project, proposals, rejected: false });
    let find = |key: &str| {
        Ok::<_, anyhow::Error>(
            [list(None, false)?, list(None, true)?].concat().into_iter().find(|report| report.tool.key == key),
        )
    };
    let chosen = |choice: Choice, name: fn(&Tool) -> String| {
        Ok::<_, anyhow::Error>(if choice.all {
            list(None, true)?.into_iter().map(|report| name(&report.tool)).collect()
        } else {
            choice.keys
        })
    };
    let no_such = |key: &str| format!("There is no tool {key:?}. `backstory tools` lists them.");
    let (change, done) = match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(List { project, proposed: true }) => {
            return context.report_list(
                &list(project, true)?,
                "No proposal waits. `backstory tools scan` makes them.",
                proposals,
            );
        }
        Command::List(List { project, .. }) => {
            let (tools, waiting) = (list(project.clone(), false)?, list(project, true)?.len());
            let waiting = (waiting > 0)
                .then(|| format!("`backstory tools --proposed` lists {} to decide on.", count(waiting, "proposal")));
            let next = waiting.as_deref().unwrap_or("`backstory tools scan` proposes your tools.");
            return context.report_list(&tools, &format!("The registry is empty. {next}"), |tools| {
                format!("{}\n{}", table(tools), waiting.as_deref().unwrap_or_default())
            });
        }
        Command::Show { key } => {
            return find(&key)?
                .map_or_else(|| context.nothing(&no_such(&key)), |report| context.report(&report, render::tool));
        }
        Command::Export => {
            let (cwd, home) = (context.cwd()?, &context.client.home.user);
            let file = file::export(list(Some(cwd.clone()), false)?.into_iter().map(|report| report.tool), &cwd, home);
            let text =
                if context.json { serde_json::to_string(&file.tool)? + "\n" } else { toml::to_string_pretty(&file)? };
            return Ok(std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes()).map(|()| Outcome::Done)?);
        }
        Command::Add(fields) => (ToolRequest::Add(vec![fields.over(Tool::default())]), "Added"),
        Command::Edit(fields) => {
            let known = find(&fields.key)?.with_context(|| no_such(&fields.key))?;
            let bare = Tool { key: fields.key.clone(), ..Tool::default() };
            ensure!(
                fields.global || fields.clone().over(Tool::default()) != bare,
                "give a field to change, such as --description: `backstory tools edit --help` lists them"
            );
            (ToolRequest::Put(vec![fields.over(known.tool)]), "Changed")
        }
        Command::Remove { keys } => (ToolRequest::Remove(keys), "Removed"),
        Command::Undo { keys } => (ToolRequest::Undo(keys), "Undid the last change to"),
        Command::Scan { directories } => (ToolRequest::Scan(directories), ""),
        Command::Approve(choice) => (ToolRequest::Approve(chosen(choice, Tool::sealed_key)?), "Added"),
        Command::Reject(choice) => (ToolRequest::Reject(chosen(choice, |tool| tool.key.clone())?), "Rejected"),
        Command::Import { file } => {
            let tools = file::import(&file, &context.cwd()?, &context.client.home.user);
            (ToolRequest::Import(tools.with_context(|| format!("cannot import {file}"))?), "Imported")
        }
    };
    let only_proposes = matches!(change, ToolRequest::Scan(_)) || context.agent().is_some();
    let tools = context.client.call(ChangeTools { change, agent: context.agent().map(Into::into) })?;
    let keys: Vec<&str> = tools.iter().map(|report| report.tool.key.as_str()).collect();
    context.report_list(&tools, "There is no new tool.", |tools| {
        if only_proposes {
            proposals(tools)
        } else {
            format!("{done} {}: {}", count(tools.len(), "tool"), line(&keys.join(", "), 400))
        }
    })
}
