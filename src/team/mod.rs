//! Team memory.

use std::sync::Arc;

use anyhow::Result;
use backstory_schemas::team::{TeamReply, TeamRequest};

use crate::service::Service;

#[derive(Default)]
pub struct Team {}

pub fn answer(service: &Arc<Service>, _request: TeamRequest) -> Result<TeamReply> {
    let _ = &service.team;
    anyhow::bail!("teams are not part of this build")
}

/// Runs on a thread of its own for as long as the service lives.
pub fn follow(_service: &Arc<Service>) {}

pub fn after_forgetting(_service: &Service) {}
