//! code_map
