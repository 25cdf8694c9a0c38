//! One occasion on which something was said, found or stored.

use backstory_schemas::Id;
use backstory_schemas::learning::{Lesson, Source};
use serde::{Deserialize, Serialize};

use crate::words::{self, Term};

/// Whose a statement is, which decides its project.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Home {
    /// A session, or a [`crate::sessions::shared_owner`].
    Owner(String),
    Directory(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub source: Source,
    pub home: Home,
    pub author: Option<String>,
    pub lesson: Lesson,
    /// Sorted.
    pub terms: Vec<Term>,
}

impl Statement {
    pub fn new(source: Source, home: Home, author: Option<String>, lesson: Lesson) -> Self {
        Self { source, home, author, terms: words::term_set(&lesson.text), lesson }
    }

    /// What it is stored under. A new edition of a colleague's item takes the place of the last.
    pub fn key(&self) -> Id {
        self.source.shared_item().unwrap_or(self.source.id)
    }
}
