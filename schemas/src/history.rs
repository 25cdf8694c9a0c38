//! The history of a file or a folder.

use crate::task::Task;
use crate::{Time, data};

data! {
    pub struct FileHistoryQuery {
        /// Any directory of the project. All projects, if absent.
        pub project: Option<String>,
        /// A file or a folder: its path in the project, its absolute path, or the end of one.
        pub path: String,
        pub offset: usize,
        pub limit: usize,
    }

    pub struct FileHistory {
        /// The files that the path names. Where it is some file's or folder's whole path, it names no other.
        pub files: Vec<ProjectFile>,
        /// The others whose path ends the same.
        pub namesakes: Vec<ProjectFile>,
        /// How many tasks changed the files.
        pub total: usize,
        /// Oldest first.
        pub revisions: Vec<Revision>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    pub struct ProjectFile {
        pub project: String,
        pub path: String,
    }

    /// What one task changed of the files.
    pub struct Revision {
        /// Of its last edit to one of them.
        pub time: Time,
        pub files: Vec<String>,
        pub task: Task,
    }
}
