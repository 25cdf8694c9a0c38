//! Scheme queries over the code map.
