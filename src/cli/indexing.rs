//! `backstory index` and `backstory rebuild`.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use backstory_schemas::protocol::Call;
use backstory_schemas::status::{GetStatus, Index, Rebuild, Status};
use backstory_schemas::text::{count, inert};
use indicatif::{ProgressBar, ProgressStyle};

use super::{Context, Outcome, status};

const REDRAW: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct IndexArgs {
    /// Do not wait for vectors. They follow in the background
    #[arg(long)]
    no_vectors: bool,
}

#[derive(clap::Args)]
pub struct RebuildArgs {
    /// sessions, text, tasks, edits, usage, learnings, tools, injections, traps, prompts or vectors [default: all]
    projection: Option<String>,
}

/// What the service is busy with, and how much of it is done.
fn progress(status: &Status) -> (&'static str, u64, u64) {
    let (capture, lag) =
        (&status.capture, status.projections.iter().map(|projection| projection.lag).max().unwrap_or(0));
    match () {
        () if capture.bytes_waiting > 0 => {
            ("Reading transcripts", capture.bytes_read, capture.bytes_read + capture.bytes_waiting)
        }
        () if lag > 0 => ("Indexing", status.log_bytes - lag, status.log_bytes),
        () if status.vectors.usable => {
            ("Embedding (search already works)", status.vectors.embedded as u64, status.vectors.windows as u64)
        }
        () => ("Finishing", 1, 1),
    }
}

/// Makes a long call, with a progress bar if a terminal shows it.
pub fn with_progress<C: Call>(context: &Context, call: C) -> Result<C::Reply> {
    if !std::io::stderr().is_terminal() {
        return context.client.call(call);
    }
    let (done, running) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let bar = ProgressBar::no_length().with_style(
                ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta}").expect("the template is valid"),
            );
            while running.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                let Ok(Some(status)) = context.client.call_if_running(GetStatus) else { continue };
                let (label, position, length) = progress(&status);
                if bar.message() != label {
                    bar.set_message(label);
                    bar.reset_eta();
                }
                bar.set_length(length);
                bar.set_position(position);
            }
            bar.finish_and_clear();
        });
        let reply = context.client.call(call);
        drop(done);
        reply
    })
}

fn summary(status: &Status) -> String {
    let skipped = status.capture.skipped_lines as usize;
    let skipped = if skipped > 0 {
        format!(" Skipped {}: see `backstory status`.", count(skipped, "bad line"))
    } else {
        String::new()
    };
    let problems: String = status.problems.iter().map(status::problem).collect();
    format!("Indexed {}.{skipped}\nVectors: {}.\n{problems}", status::holdings(status), inert(&status::vectors(status)))
}

pub fn index(context: &Context, args: IndexArgs) -> Result<Outcome> {
    let roots = crate::service::roots_here(&context.client.home);
    context.report(&with_progress(context, Index { vectors: !args.no_vectors, roots })?, summary)
}

pub fn rebuild(context: &Context, RebuildArgs { projection }: RebuildArgs) -> Result<Outcome> {
    context.report(&with_progress(context, Rebuild { projection })?, summary)
}
