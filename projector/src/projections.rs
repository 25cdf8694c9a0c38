//! The list of projections, as their readers see them.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::log::{Reader, Snapshot};
use backstory_schemas::status::ProjectionStatus;
use rayon::prelude::*;

use crate::edits::Edits;
use crate::frame::ReadFrame;
use crate::injections::Injections;
use crate::learnings::{Learnings, Rules};
use crate::projection::Projection;
use crate::prompts::Prompts;
use crate::sessions::Sessions;
use crate::tasks::Tasks;
use crate::text::Text;
use crate::tools::Tools;
use crate::traps::Traps;
use crate::usage::Usage;
use crate::vectors::Vectors;

/// Gives a set of projections each of its members.
pub(crate) trait Supplier {
    /// `current` is the projection of this name in the set that is being replaced. `new` makes one for a folder.
    fn supply<P: Projection + 'static>(
        &mut self,
        name: &'static str,
        current: Option<&Arc<P>>,
        new: impl Fn(&Path) -> P,
    ) -> Result<Arc<P>>;
}

macro_rules! projections {
    ($rules:ident => $($name:ident: $kind:ty = $new:expr,)*) => {
        /// Readers only: nothing that is public in a projection writes to its store.
        #[derive(Clone)]
        pub struct Projections {
            $(pub $name: Arc<$kind>,)*
            edition: u64,
        }

        impl Projections {
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];

            pub(crate) fn gather(
                supplier: &mut impl Supplier,
                current: Option<&Self>,
                $rules: &Arc<Rules>,
            ) -> Result<Self> {
                Ok(Self { $($name: supplier.supply(stringify!($name), current.map(|set| &set.$name), $new)?,)* edition: current.map_or(0, |set| set.edition + 1) })
            }

            pub(crate) fn all(&self) -> impl Iterator<Item = (&'static str, &dyn Projection)> {
                [$((stringify!($name), &*self.$name as &dyn Projection)),*].into_iter()
            }
        }
    };
}

// The projector applies `sessions` first, and `text` beside the rest.
projections! { rules =>
    sessions: Sessions = Sessions::new,
    text: Text = Text::new,
    tasks: Tasks = Tasks::new,
    edits: Edits = Edits::new,
    usage: Usage = Usage::new,
    learnings: Learnings = |folder| Learnings::new(folder, rules.clone()),
    tools: Tools = Tools::new,
    injections: Injections = Injections::new,
    traps: Traps = Traps::new,
    prompts: Prompts = Prompts::new,
    vectors: Vectors = Vectors::new,
}

impl Projections {
    /// The offset up to which every projection has applied the log.
    pub fn cursor(&self) -> u64 {
        self.all().map(|(_, projection)| projection.store().cursor()).min().unwrap_or(0)
    }

    /// Rises whenever a projection is replaced.
    pub fn edition(&self) -> u64 {
        self.edition
    }

    pub fn status(&self, log: &Snapshot) -> Vec<ProjectionStatus> {
        let lag = |projection: &dyn Projection| log.head.saturating_sub(projection.store().cursor());
        self.all().map(|(name, projection)| ProjectionStatus { name: name.into(), lag: lag(projection) }).collect()
    }

    /// A session's frames before the offset `before`, as projections see them.
    pub fn frames_of<'a>(
        &'a self,
        log: &Reader,
        snapshot: &'a Snapshot,
        session: &str,
        before: u64,
    ) -> impl IndexedParallelIterator<Item = Option<ReadFrame>> + use<'a> {
        let mut offsets = log.frames_of(session);
        offsets.retain(|&offset| offset < before);
        offsets.into_par_iter().map(|offset| {
            let mut frame = snapshot.frame(offset)?.into();
            self.sessions.mute_echoes(&mut frame);
            Some(frame)
        })
    }
}
