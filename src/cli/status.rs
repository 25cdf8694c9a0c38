//! `backstory status`.

use anyhow::Result;
use backstory_schemas::status::{GetStatus, Problem, Status};
use backstory_schemas::text::{count, inert};
use indicatif::DecimalBytes;

use super::{Context, Outcome};
use crate::render::{BAD, DIM, number, paint};

pub fn problem(problem: &Problem) -> String {
    format!("{} {}\n  {}\n", paint(BAD, "Problem:"), inert(&problem.what), inert(&problem.mend))
}

/// `3 tasks in 2 sessions of 1 project`.
pub fn holdings(status: &Status) -> String {
    format!(
        "{} in {} of {}",
        count(status.tasks, "task"),
        count(status.sessions, "session"),
        count(status.projects, "project")
    )
}

pub fn vectors(status: &Status) -> String {
    let vectors = &status.vectors;
    match vectors.usable {
        true => format!("{} of {} windows embedded", number(vectors.embedded as u64), number(vectors.windows as u64)),
        false => vectors.model.clone(),
    }
}

/// Each part that has not caught up, and by how much.
pub fn lags(status: &Status) -> Vec<String> {
    let lags = status.projections.iter().map(|projection| (projection.name.as_str(), projection.lag));
    let lags = lags.chain([("capture", status.capture.bytes_waiting)]).filter(|(_, lag)| *lag > 0);
    lags.map(|(name, lag)| format!("{name} is {} behind", DecimalBytes(lag))).collect()
}

fn render(status: &Status) -> String {
    let (capture, lagging) = (&status.capture, lags(status));
    let mut lines = vec![
        ("Service", format!("backstory {}, process {}", status.version, status.pid)),
        ("Home", status.home.clone()),
        ("Stored", format!("{}; the log takes {}", holdings(status), DecimalBytes(status.log_bytes))),
        ("Latest", status.last_captured.map_or_else(|| "nothing captured yet".into(), |time| time.minute())),
    ];
    lines.extend(capture.roots.iter().map(|root| ("Following", format!("{} ({})", root.path, root.agent))));
    lines.push((
        "Index",
        if lagging.is_empty() {
            format!("up to date with {}", count(capture.files, "transcript"))
        } else {
            lagging.join(", ")
        },
    ));
    lines.push(("Vectors", vectors(status)));
    lines.push(("Skipped", count(capture.skipped_lines as usize, "bad line")));
    lines.extend(capture.skipped.iter().take(3).map(|example| ("", example.clone())));
    let empty_registry = "none yet: `backstory tools scan` proposes yours, and `backstory tools add` adds one";
    lines.push(("Tools", if status.tools == 0 { empty_registry.into() } else { status.tools.to_string() }));
    let lines = lines.iter().map(|(label, text)| format!("{} {}\n", paint(DIM, format!("{label:<9}")), inert(text)));
    lines.chain(status.problems.iter().map(problem)).collect()
}

pub fn run(context: &Context) -> Result<Outcome> {
    context.report(&context.client.call(GetStatus)?, render)
}
