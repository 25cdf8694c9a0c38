//! The blocks whose vectors are near the query's.

use std::sync::Arc;

use anyhow::{Result, bail};
use backstory_projector::vectors::{Space, Vector, Window};
use backstory_schemas::Id;
use backstory_schemas::search::Mode;
use backstory_schemas::text::head;

use super::scope::Scope;
use crate::Memory;

/// The model reads this much of a query.
const EMBEDDED_BYTES: usize = 1000;
/// Below this cosine, a block that shares no word with the query is not about it.
const RELATED: f32 = 0.35;
/// How many of the nearest windows are ranked with all the evidence.
pub const NEAREST: usize = 100;

pub struct Meaning {
    space: Arc<Space>,
    vector: Vector,
    /// Each with its cosine, closest first.
    pub nearest: Vec<(f32, Window)>,
    /// The least cosine that makes a hit by itself.
    pub floor: f32,
}

impl Meaning {
    pub fn of(memory: &Memory, scope: &Scope) -> Result<Self> {
        let (settings, search) = (memory.settings(), scope.search);
        let Some(vectors) = &settings.vectors else {
            bail!("vectors are turned off: set vectors.enabled, or use `--mode text`")
        };
        let Some(space) = memory.projections.vectors.space(vectors)? else {
            bail!("the model is not downloaded: `backstory status` says why, and `--mode text` works without it")
        };
        let vector = space.embed(head(&search.query, EMBEDDED_BYTES))?;
        let owners = scope.owners.hashes.as_ref().map(|owners| Vec::from_iter(owners.iter().copied()));
        let accepts = |window: &Window| scope.has(window.owner, window.kind, || window.time);
        let (further, floor) = match search.mode {
            Mode::Semantic => (search.offset.saturating_add(search.limit).saturating_mul(2), RELATED / 2.0),
            _ => (0, RELATED),
        };
        let count = NEAREST.max(further);
        let nearest = space.nearest(&vector, count, owners.as_deref(), scope.is_narrowed().then_some(&accepts));
        Ok(Self { space, vector, nearest, floor })
    }

    /// None for a block without vectors.
    pub fn cosine(&self, block: Id) -> Option<f32> {
        self.space.similarity(block, &self.vector)
    }
}
