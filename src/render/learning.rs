use backstory_schemas::learning::{Learning, Standing, Voice};
use backstory_schemas::text::{file_name, line};
use backstory_schemas::tool::ToolReport;

use super::{BOLD, DIM, ID, paint};

fn fields(fields: impl IntoIterator<Item = (&'static str, String)>) -> String {
    let given = fields.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| format!("  {} {}\n", paint(DIM, format!("{name}:")), line(&value, usize::MAX))).collect()
}

/// A learning in a list.
pub fn learning_line(learning: &Learning) -> String {
    let Learning { id, lesson, standing, project, author, time, .. } = learning;
    let marks = [
        (lesson.golden, "golden"),
        (lesson.guard, "guard"),
        (lesson.voice == Voice::Agent, "by an agent"),
        (*standing != Standing::Active, standing.as_str()),
    ];
    let marks = marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| format!(", {mark}"));
    let marks: String = marks.chain(author.iter().map(|author| format!(", by {author}"))).collect();
    let marks = marks + &lesson.replaces.map(|id| format!(", would replace {id}")).unwrap_or_default();
    let about = format!(
        "{} {:.2}{marks}, {} {}",
        lesson.kind,
        lesson.confidence,
        time.day(),
        project.as_deref().map_or("global", file_name)
    );
    format!("{}  {}\n  {}\n", paint(ID, id), paint(DIM, line(&about, 200)), line(&lesson.text, usize::MAX))
}

pub fn learning(learning: &Learning) -> String {
    let whose = match learning.lesson.voice {
        Voice::User => "you stored or approved it",
        Voice::Said => "you said it in a conversation",
        Voice::Observed => "it follows from what an agent did or found",
        Voice::Agent => "an agent stored it",
        Voice::Colleague => "a colleague shared it",
    };
    let triggers = learning.lesson.triggers.iter().map(|trigger| ("Trigger", trigger.to_string()));
    let sources = learning.sources.iter().map(|source| {
        let place = source.session.as_ref().map(|session| source.block.map_or(session.clone(), |id| id.to_string()));
        (
            "Source",
            format!("{}{}", source.time.minute(), place.map(|id| format!(", backstory show {id}")).unwrap_or_default()),
        )
    });
    let superseded = learning.superseded_by.map(|id| ("Superseded by", id.to_string()));
    let details = [("Why", whose.into())].into_iter().chain(triggers).chain(sources).chain(superseded);
    learning_line(learning) + &fields(details)
}

pub fn tool(report: &ToolReport) -> String {
    let tool = &report.tool;
    let used = report
        .last_used
        .map(|last| format!("{} times, {} failed, last on {}", report.use_count, report.failures, last.day()));
    let details = [
        ("Name", if tool.name == tool.key { String::new() } else { tool.name.clone() }),
        ("Command", tool.command.clone()),
        ("Description", tool.description.clone()),
        ("Location", tool.location.clone().unwrap_or_default() + if report.missing { " (gone)" } else { "" }),
        ("Scope", tool.project.clone().unwrap_or_else(|| "global".into())),
        ("Machines", tool.machines.join(", ")),
        ("Keywords", tool.keywords.join(", ")),
        ("Patterns", tool.patterns.join("  ")),
        ("Time and cost", tool.cost.clone().unwrap_or_default()),
        ("Proposed by", report.proposed_by.clone().unwrap_or_default()),
        ("Run", used.unwrap_or_else(|| "never".into())),
        (
            "Typically takes",
            report.typical_duration.map(|duration| format!("{:.1} s", duration as f64 / 1000.0)).unwrap_or_default(),
        ),
        ("Usually followed by", report.followed_by.clone().unwrap_or_default()),
        ("Suggested", format!("{} times, then run {} times", report.suggested, report.suggestions_used)),
    ];
    let examples = tool.examples.iter().map(|example| ("Example", example.clone()));
    format!("{}  {}\n{}", paint(BOLD, &tool.key), paint(ID, report.id), fields(details.into_iter().chain(examples)))
}
