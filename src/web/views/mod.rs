//! One function for each address: it asks the service, and fills a template.

mod changed;
mod file;
mod forget;
mod home;
mod injections;
mod learnings;
mod review;
mod search;
mod show;
mod tasks;
mod team;
mod tools;
mod usage;

pub(super) use self::changed::changed;
pub(super) use self::file::file;
pub(super) use self::forget::forget;
pub(super) use self::home::home;
pub(super) use self::injections::injections;
pub(super) use self::learnings::learnings;
pub(super) use self::review::review;
pub(super) use self::search::search;
pub(super) use self::show::{block, show};
pub(super) use self::tasks::tasks;
pub(super) use self::team::team;
pub(super) use self::tools::tools;
pub(super) use self::usage::usage;
