//! Lines of source as hashes, which survive commits made by hand, rebases, squashes and reformatting.

/// The hash of a line without what formatters change: white space, the kind of quote, and closing punctuation.
/// A blank line has none.
pub fn line_hash(line: &str) -> Option<u32> {
    let line = line.trim_ascii();
    let kept = line.trim_end_matches([',', ';']).bytes().filter(|byte| !byte.is_ascii_whitespace());
    (!line.is_empty()).then(|| fnv(kept.map(|byte| if byte == b'\'' { b'"' } else { byte })))
}

/// FNV-1a, since it needs no buffer.
pub(crate) fn fnv(bytes: impl Iterator<Item = u8>) -> u32 {
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

pub fn line_hashes(text: &str) -> Vec<u32> {
    text.lines().filter_map(line_hash).collect()
}

/// Whether a line has enough in it that two equal ones are probably the same line.
pub fn is_telling(line: &str) -> bool {
    line.chars().filter(|c| c.is_alphanumeric()).nth(13).is_some()
}
