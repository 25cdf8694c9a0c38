//! The worker that acts on the user's typed replies to proposals, once they are in the log.

use anyhow::Result;

use super::projecting::Projecting;
use super::worker::{Turn, UNTIL_WOKEN, Work, Worker};
use super::writer::Writer;
use super::{curation, review};

pub struct Approving {
    pub writer: Writer,
    pub projecting: Worker<Projecting>,
}

impl Approving {
    fn act_on_replies(&self) -> Result<()> {
        let (writer, state) = (&self.writer, self.projecting.state());
        // In a part of the log, a reply can look open though it was acted on, and overruled since.
        if !state.is_whole || state.is_far_behind || writer.memory().projections.prompts.open_replies()?.is_empty() {
            return Ok(());
        }
        self.projecting.catch_up()?;
        for reply in writer.memory().projections.prompts.open_replies()? {
            let changes = writer.memory().changes_of(&reply)?;
            if !changes.is_empty()
                && let Err(error) = curation::curate_all(writer, &changes)
            {
                tracing::warn!("a typed approval was not carried out: {error:#}");
            }
            review::mark(writer, "", vec![reply.id])?;
        }
        Ok(())
    }
}

impl Work for Approving {
    type State = ();

    fn turn(&mut self) -> Turn {
        if let Err(error) = self.act_on_replies() {
            tracing::warn!("cannot act on typed approvals: {error:#}");
        }
        Turn::done(UNTIL_WOKEN)
    }
}
