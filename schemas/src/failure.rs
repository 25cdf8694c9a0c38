//! Why a request failed.

use std::fmt;

use crate::{data, words};

words! {
    pub enum FailureKind {
        /// The request cannot be granted as it was made. Any error that is given no other kind is this.
        Refused = "refused",
        /// A projection could not be read. The service checks them, rebuilds what it must, and asks again.
        Damaged = "damaged",
        /// Something that the work needs is not there now, such as room on the disk.
        Unavailable = "unavailable",
        /// The code panicked. Libraries do on damaged files, so the projections are checked after this too.
        Bug = "bug",
    }
}

data! {
    pub struct Failure {
        pub kind: FailureKind,
        pub cause: String,
        /// The next step; empty if the cause names it.
        pub hint: String,
    }
}

impl Failure {
    pub fn new(kind: FailureKind, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), hint: hint.into() }
    }

    /// The kind and hint of the first `Failure` among `error` and its sources, with all their causes.
    pub fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        let chain = || std::iter::successors(Some(error), |error| error.source());
        let cause = |error: &(dyn std::error::Error + 'static)| {
            error.downcast_ref::<Self>().map_or_else(|| error.to_string(), |failure| failure.cause.clone())
        };
        let cause = chain().map(cause).collect::<Vec<_>>().join(": ");
        match chain().find_map(|error| error.downcast_ref::<Self>()) {
            Some(failure) => Self { cause, ..failure.clone() },
            None => Self::new(FailureKind::Refused, cause, ""),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.hint.as_str() {
            "" => formatter.write_str(&self.cause),
            hint => write!(formatter, "{}: {hint}", self.cause),
        }
    }
}

impl std::error::Error for Failure {}
