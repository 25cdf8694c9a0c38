//! The live code maps.

use std::sync::Arc;

use anyhow::Result;
use backstory_schemas::codemap::{MapAnswer, MapQuery};

use super::Service;

#[derive(Default)]
pub struct Maps {}

pub fn answer(service: &Arc<Service>, _query: MapQuery) -> Result<MapAnswer> {
    let _ = &service.maps;
    anyhow::bail!("the code map is not part of this build")
}

/// Called about once a second.
pub fn tend(_service: &Arc<Service>) {}
