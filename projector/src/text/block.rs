//! What the index knows of a block besides its terms.

use backstory_schemas::search::Kind;

use super::role::Role;

/// Numbers a block within one [`super::View`].
pub type Doc = u32;

/// What ranking needs of every block that matches.
#[derive(Clone, Copy)]
pub struct Block {
    /// The hash of its session.
    pub owner: u64,
    /// In bytes.
    pub length: u32,
    pub kind: Kind,
    pub role: Role,
    /// Whether it is a subagent's.
    pub delegated: bool,
    /// Whether an earlier block has the same text. That block's terms then stand for this one's.
    pub is_copy: bool,
}

impl Block {
    /// Agents read the same files again and again. Shorter output is not worth remembering.
    const MIN_COPIED_BYTES: u32 = 600;

    /// Whether the index looks for copies of it.
    pub(super) fn may_be_copied(self) -> bool {
        self.kind == Kind::ToolResult && self.length >= Self::MIN_COPIED_BYTES
    }

    /// All but the owner and the length, as one number.
    pub(super) fn class(self) -> u64 {
        self.kind as u64 | (self.role as u64) << 3 | u64::from(self.delegated) << 8 | u64::from(self.is_copy) << 9
    }

    pub(super) fn with_class(class: u64, owner: u64, length: u64) -> Self {
        Self {
            owner,
            length: length as u32,
            kind: Kind::ALL[class as usize & 7],
            role: Role::ALL[(class as usize >> 3) & 31],
            delegated: (class >> 8) & 1 == 1,
            is_copy: (class >> 9) & 1 == 1,
        }
    }
}
