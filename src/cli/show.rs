//! `backstory show`.

use anyhow::{Result, bail};
use backstory_schemas::Id;
use backstory_schemas::search::{Show, Shown};

use super::{Context, Outcome};
use crate::render;

const AROUND_A_HIT: usize = 5;
const PAGE: usize = 200;
/// How many characters of a block are printed, on a page and beside a hit.
const DETAIL: usize = 1200;
const DETAIL_BESIDE_A_HIT: usize = 400;

#[derive(clap::Args)]
pub struct Args {
    /// An id from any listing, or the start of a session's id. ID:N starts at byte N of a long hit
    id: String,
    /// Print a brief for carrying on in a new session
    #[arg(long)]
    handoff: bool,
    /// For a task, print its conversation too
    #[arg(long, short)]
    conversation: bool,
    /// How many blocks of the conversation to print
    #[arg(long, short = 'n', value_name = "N")]
    blocks: Option<usize>,
    /// Start at this block of the task or session
    #[arg(long, default_value_t = 0, value_name = "N")]
    offset: usize,
    /// Do not shorten long blocks
    #[arg(long)]
    full: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    let is_paged = args.conversation || args.id.split(':').next().is_none_or(|id| id.parse::<Id>().is_err());
    let events = args.blocks.unwrap_or(if is_paged { PAGE } else { AROUND_A_HIT });
    let Some(mut shown) =
        context.client.call(Show { id: args.id.clone(), events, offset: args.offset, ..Show::default() })?
    else {
        let is_partial = args.id.len() < Id::DIGITS && args.id.bytes().all(|digit| digit.is_ascii_hexdigit());
        let next = match is_partial {
            true => format!("All {} digits are needed; only a session's id can be cut, to six characters.", Id::DIGITS),
            false => "`search`, `tasks` and `learnings` print ids.".into(),
        };
        return context.nothing(&format!("Nothing has the id {:?}. {next}", args.id));
    };
    if args.handoff {
        let tasks = match shown {
            Shown::Block { task, .. } => Vec::from_iter(task),
            Shown::Task { task, .. } => vec![task],
            Shown::Session { tasks, .. } => tasks,
            Shown::Learning { .. } | Shown::Tool { .. } => {
                bail!("--handoff needs the id of a hit, a task or a session")
            }
        };
        let brief = render::handoff(&tasks);
        return context.report(&serde_json::json!({"handoff": brief, "tasks": tasks}), |_| brief.clone());
    }
    if let (Shown::Task { conversation, .. }, false, None) = (&mut shown, is_paged, args.blocks) {
        conversation.events.clear();
    }
    let detail = match shown {
        _ if args.full => usize::MAX,
        Shown::Block { .. } if !is_paged => DETAIL_BESIDE_A_HIT,
        _ => DETAIL,
    };
    context.report(&shown, |shown| render::shown(shown, detail, "--offset"))
}
