//! The languages that are mapped, and the grammar and query of each.

use std::sync::OnceLock;

use backstory_schemas::text::file_name;
use tree_sitter::Query;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    TypeScript,
    JavaScript,
    Python,
    Go,
    Java,
}

pub struct Grammar {
    pub language: Language,
    pub extensions: &'static [&'static str],
    load: fn() -> tree_sitter::Language,
    queries: &'static [&'static str],
    compiled: OnceLock<Query>,
}

const SCRIPT: &str = include_str!("queries/script.scm");
const TYPESCRIPT: &[&str] = &[SCRIPT, include_str!("queries/typescript.scm")];
const JAVASCRIPT: &[&str] = &[SCRIPT, include_str!("queries/javascript.scm")];

static GRAMMARS: [Grammar; 7] = [
    Grammar::new(Language::Rust, &["rs"], || tree_sitter_rust::LANGUAGE.into(), &[include_str!("queries/rust.scm")]),
    Grammar::new(
        Language::TypeScript,
        &["ts", "mts", "cts"],
        || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        TYPESCRIPT,
    ),
    Grammar::new(Language::TypeScript, &["tsx"], || tree_sitter_typescript::LANGUAGE_TSX.into(), TYPESCRIPT),
    Grammar::new(
        Language::JavaScript,
        &["js", "jsx", "mjs", "cjs"],
        || tree_sitter_javascript::LANGUAGE.into(),
        JAVASCRIPT,
    ),
    Grammar::new(
        Language::Python,
        &["py", "pyi"],
        || tree_sitter_python::LANGUAGE.into(),
        &[include_str!("queries/python.scm")],
    ),
    Grammar::new(Language::Go, &["go"], || tree_sitter_go::LANGUAGE.into(), &[include_str!("queries/go.scm")]),
    Grammar::new(Language::Java, &["java"], || tree_sitter_java::LANGUAGE.into(), &[include_str!("queries/java.scm")]),
];

impl Grammar {
    const fn new(
        language: Language,
        extensions: &'static [&'static str],
        load: fn() -> tree_sitter::Language,
        queries: &'static [&'static str],
    ) -> Self {
        Self { language, extensions, load, queries, compiled: OnceLock::new() }
    }

    pub fn of(path: &str) -> Option<&'static Self> {
        let (_, extension) = file_name(path).rsplit_once('.')?;
        GRAMMARS.iter().find(|grammar| grammar.extensions.contains(&extension))
    }

    pub fn syntax(&self) -> tree_sitter::Language {
        (self.load)()
    }

    pub fn query(&self) -> &Query {
        self.compiled
            .get_or_init(|| Query::new(&self.syntax(), &self.queries.concat()).expect("a built-in query compiles"))
    }
}

/// Changes whenever a query does, which makes saved maps out of date.
pub fn queries_hash() -> u64 {
    backstory_schemas::hash(GRAMMARS.iter().flat_map(|grammar| grammar.queries))
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Grammar::of(path).map(|grammar| grammar.language)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::TypeScript => "typescript",
            Self::JavaScript => "javascript",
            Self::Python => "python",
            Self::Go => "go",
            Self::Java => "java",
        }
    }

    /// Whether the files of a package see each other's names without an import.
    pub(super) fn shares_package(self) -> bool {
        matches!(self, Self::Go | Self::Java)
    }
}
