//! The review: the digest of the user's own words that a model reads, the check of what it proposes, and the user's
//! replies. The user's own agent and a configured LLM go through the same code.

mod digest;
mod instructions;
mod proposals;
mod replies;

use anyhow::Result;
use backstory_projector::prompts::Prompt;
use backstory_projector::sessions::Project;

pub use self::digest::Reading;
pub use self::proposals::Checked;
pub use self::replies::decide;
use crate::Memory;

impl Memory {
    /// The sessions in which a person spoke. A program's run has a prompt too, and nobody's preferences.
    fn spoken_sessions<'a>(&self, project: &'a Project) -> Result<Vec<&'a String>> {
        let by_programs = self.projections.tasks.program_runs()?;
        Ok(project.sessions.iter().filter(|session| !by_programs.contains(*session)).collect())
    }

    /// Oldest first.
    fn prompts_of(&self, project: &Project) -> Result<Vec<Prompt>> {
        self.projections.prompts.of_sessions(&self.spoken_sessions(project)?)
    }

    /// How many differently worded prompts have not been reviewed, counted up to `enough`.
    pub fn count_unreviewed(&self, project: &Project, enough: usize) -> Result<usize> {
        self.projections.prompts.count_unreviewed(&self.spoken_sessions(project)?, enough)
    }
}
