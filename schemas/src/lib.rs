//! The types that backstory's parts exchange. Nothing here does I/O.
//!
//! A [`record::Record`] is what the log stores. Reading it yields [`event::Event`]s, which are the same for every
//! agent. Projections turn events into [`task::Task`]s, [`learning::Learning`]s and the rest, and front ends ask
//! for those with the calls in [`protocol`].

pub mod codemap;
pub mod config;
pub mod event;
pub mod failure;
pub mod guard;
pub mod history;
mod id;
pub mod learning;
pub mod moment;
pub mod protocol;
pub mod recap;
pub mod record;
pub mod review;
pub mod search;
pub mod status;
pub mod task;
pub mod team;
pub mod text;
mod time;
pub mod tool;
pub mod trap;
pub mod usage;

pub use id::{Id, hash};
pub use time::Time;

/// Opens everything that backstory says to an agent, so that memory never indexes or learns from itself.
pub const MARKER: &str = "[backstory memory]";
pub const MARKER_END: &str = "[/backstory memory]";

/// Declares plain data: cloneable, comparable, serializable and described by a JSON Schema.
#[macro_export]
macro_rules! data {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $item
    )*};
}

/// Declares an enum whose variants are fixed words, the same in JSON, on the command line and in messages.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),* $(,)? }) => {
        $crate::data! {
            #[derive(Copy, Eq, Hash, PartialOrd, Ord)]
            $(#[$meta])*
            pub enum $name { $($(#[$doc])* #[serde(rename = $word)] $variant),* }
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|known| known.as_str().eq_ignore_ascii_case(word));
                found.copied().ok_or_else(|| format!("expected one of: {}", [$($word),*].join(", ")))
            }
        }
    };
}

/// Serializes a type through its `Display` and `FromStr`.
macro_rules! as_string {
    ($name:ident, $schema:tt) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use as_string;
