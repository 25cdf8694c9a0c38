//! Tasks: a story's turns are grouped into tasks, and each is written up from what it did and from quotations.

mod boundaries;
mod notes;
mod outcome;
mod plan;
mod request;
mod status;
mod store;
mod stored;
#[cfg(test)]
mod tests;
mod title;
mod topics;
mod work;
mod write_up;

pub use self::boundaries::{Evidence, evidence};
pub use self::request::tickets;
pub use self::store::{Listing, Tasks};
pub use self::stored::{ChangeKind, FileChange, StoredTask};
pub use self::write_up::derive;
