//! The map of a working tree.
