//! The review's skill, in the form that each agent loads.

use std::path::{Path, PathBuf};

use super::Agent;

/// The plugin has the same file.
const SKILL: &str = include_str!("../../claude-plugin/skills/backstory-review/SKILL.md");
const NAME: &str = "backstory-review";
const SUMMARY: &str = "Find your standing rules in past prompts, for your approval";

fn body() -> &'static str {
    SKILL.splitn(3, "---\n").last().unwrap_or(SKILL).trim_start()
}

/// The part that says what a standing preference is, which a configured LLM is given too.
pub fn criteria() -> &'static str {
    SKILL.split("\n## ").find_map(|section| section.strip_prefix("What to look for")).unwrap_or(SKILL).trim()
}

/// `folder` is the agent's own. Gemini CLI and OpenCode make no slash command of a skill, so they get a command.
pub(super) fn path(agent: Agent, folder: &Path) -> PathBuf {
    folder.join(match agent {
        Agent::Gemini => format!("commands/{NAME}.toml"),
        Agent::OpenCode => format!("commands/{NAME}.md"),
        _ => format!("skills/{NAME}/SKILL.md"),
    })
}

pub(super) fn text(agent: Agent) -> String {
    match agent {
        Agent::Gemini => format!("description = \"{SUMMARY}\"\nprompt = '''\n{}'''\n", body()),
        Agent::OpenCode => format!("---\ndescription: {SUMMARY}\n---\n\n{}\n$ARGUMENTS\n", body()),
        Agent::Claude => SKILL.into(),
        _ => SKILL.lines().filter(|line| !line.starts_with("allowed-tools:")).flat_map(|line| [line, "\n"]).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_holds_the_whole_text_and_can_be_told_from_a_file_of_the_users() {
        assert!(criteria().starts_with("A standing preference") && !criteria().contains("backstory review"));
        for &agent in Agent::ALL {
            assert!(text(agent).contains(criteria()) && text(agent).contains(super::super::SIGNATURE), "{agent:?}");
        }
        let command: toml_edit::DocumentMut = text(Agent::Gemini).parse().unwrap();
        assert_eq!(command["prompt"].as_str(), Some(body()));
    }
}
