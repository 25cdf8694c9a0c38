//! Reading JSON Lines of any size, and getting whole records out of damaged lines.

use std::io::{self, BufRead};

use serde::de::IgnoredAny;

pub const MAX_LINE_BYTES: u64 = 64 << 20;

/// How many broken objects are tried on one line. Each try can read the rest of the line.
const MAX_FALSE_STARTS: usize = 256;

/// A line, without white space or a byte-order mark around it.
pub enum Line<'a> {
    Whole(&'a [u8]),
    /// The input ended before the line did.
    Unfinished(&'a [u8]),
    TooLong {
        finished: bool,
    },
}

impl Line<'_> {
    pub const TOO_LONG: &'static str = "the line is longer than 64 MB";
}

pub struct Lines<R> {
    input: R,
    /// Holds a line that does not lie whole in the input's own buffer.
    buffer: Vec<u8>,
    /// The length of the last line, if it is still in the input's buffer.
    lent: usize,
    /// Bytes read so far.
    pub consumed: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), lent: 0, consumed: 0 }
    }

    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        self.input.consume(std::mem::take(&mut self.lent));
        self.buffer.clear();
        loop {
            let available = self.input.fill_buf()?;
            let end = memchr::memchr(b'\n', available);
            let length = end.map_or(available.len(), |end| end + 1);
            if (self.buffer.len() + end.unwrap_or(length)) as u64 > MAX_LINE_BYTES {
                self.buffer = Vec::new();
                return Ok(Some(Line::TooLong { finished: self.skip_line()? }));
            }
            self.consumed += length as u64;
            if end.is_some() && self.buffer.is_empty() {
                self.lent = length;
                return Ok(Some(Line::Whole(trimmed(&self.input.fill_buf()?[..length]))));
            }
            self.buffer.extend_from_slice(&available[..length]);
            self.input.consume(length);
            if end.is_some() {
                return Ok(Some(Line::Whole(trimmed(&self.buffer))));
            } else if length == 0 {
                return Ok((!self.buffer.is_empty()).then(|| Line::Unfinished(trimmed(&self.buffer))));
            }
        }
    }

    /// Reads past the next line end. Returns whether there was one.
    pub fn skip_line(&mut self) -> io::Result<bool> {
        self.input.consume(std::mem::take(&mut self.lent));
        loop {
            let available = self.input.fill_buf()?;
            let end = memchr::memchr(b'\n', available);
            let length = end.map_or(available.len(), |end| end + 1);
            self.input.consume(length);
            self.consumed += length as u64;
            if end.is_some() || length == 0 {
                return Ok(end.is_some());
            }
        }
    }
}

fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// The whole objects on a damaged line that stand on their own, and whether anything else was there.
pub fn salvage(line: &str) -> (Vec<&str>, bool) {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}');
    let (mut records, mut lost, mut rest, mut false_starts) = (Vec::new(), false, line, 0);
    while let Some(start) = rest.find('{').filter(|_| false_starts < MAX_FALSE_STARTS) {
        lost |= !rest[..start].chars().all(is_padding);
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        if let Some(Ok(_)) = values.next() {
            let object;
            (object, rest) = rest.split_at(values.byte_offset());
            // What a comma or a bracket follows is a part of a broken record.
            records.extend((!rest.trim_start().starts_with([',', ']', '}'])).then_some(object));
        } else {
            false_starts += usize::from(rest[1..].trim_start().starts_with('"'));
            (lost, rest) = (true, &rest[1..]);
        }
    }
    (records, lost || !rest.chars().all(is_padding))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_records_are_recovered_from_damage() {
        for (line, records, lost) in [
            (r#"{"a":1}{"b":2}"#, &[r#"{"a":1}"#, r#"{"b":2}"#][..], false),
            ("\0\0{\"a\":1}\0\r{\"b\":2}", &[r#"{"a":1}"#, r#"{"b":2}"#], false),
            (r#"{"a":[{"x":1},"cut {\"q\" off{"b":2}"#, &[r#"{"b":2}"#], true),
            (r#"{"a":{"b":2}"#, &[r#"{"b":2}"#], true),
            (r#"{"a":1}{"b":"#, &[r#"{"a":1}"#], true),
            ("not json", &[], true),
        ] {
            assert_eq!(salvage(line), (records.to_vec(), lost), "{line}");
        }
    }
}
