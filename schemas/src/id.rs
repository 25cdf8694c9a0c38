use std::fmt;
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A stable hash of several parts. Stored data depends on it, so it must never change.
pub fn hash<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> u64 {
    parts.into_iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_ref(), seed))
}

/// Names a block, a task or a learning. It derives from the source, so a rebuild or another machine gives the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(u64);

impl Id {
    /// Short enough to type, and to spend an agent's tokens on.
    pub const DIGITS: usize = 12;

    pub fn from_bits(bits: u64) -> Self {
        Self(bits & ((1 << (4 * Self::DIGITS)) - 1))
    }

    pub fn of<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        Self::from_bits(hash(parts))
    }

    /// The id of something made from this, such as the task that a prompt opens.
    pub fn derive(self, label: &str) -> Self {
        Self::of([&self.0.to_le_bytes(), label.as_bytes()])
    }

    pub fn bits(self) -> u64 {
        self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:0width$x}", self.0, width = Self::DIGITS)
    }
}

impl FromStr for Id {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bits = u64::from_str_radix(text, 16).ok().filter(|_| text.len() == Self::DIGITS);
        bits.map(Self).ok_or_else(|| format!("{text:?} is not an id: an id is {} hexadecimal digits", Self::DIGITS))
    }
}

crate::as_string!(Id, {"type": "string", "pattern": "^[0-9a-f]{12}$"});
