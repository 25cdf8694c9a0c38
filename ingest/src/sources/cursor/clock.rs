//! The times of Cursor's rows, which it does not record.

use std::path::Path;

use backstory_schemas::Time;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// A file that was written this recently is being followed as it grows.
const LIVE: i64 = Time::MINUTE;

/// The time of the row after the one at `previous`. A prompt may have `stated` its minute. Any other row is from just
/// now if the file is live, and else is known only to follow the one before. Times always rise, to keep the order.
pub fn next(previous: Option<Time>, stated: Option<&str>, transcript: &Path) -> Time {
    let file = transcript.metadata().ok();
    let modified = file.as_ref().and_then(|file| file.modified().ok()).map(Time::from).unwrap_or_default();
    let created = file.and_then(|file| file.created().ok()).map_or(modified, |created| modified.min(created.into()));
    let follows_closely = |previous: &Time| Time::now().since(modified) < LIVE && modified.since(*previous) < LIVE;
    let known = match (stated.and_then(parse), previous) {
        (Some(stated), _) => stated,
        (None, None) => created,
        (None, Some(previous)) => Some(previous).filter(follows_closely).map_or(previous, |_| modified),
    };
    known.max(previous.map_or(known, |previous| previous.plus(1)))
}

/// Such as `Monday, Aug 24, 2026, 3:01 PM (UTC-5)`.
fn parse(stated: &str) -> Option<Time> {
    let (local, zone) = stated.trim().split_once(", ")?.1.strip_suffix(')')?.split_once(" (UTC")?;
    let local = local.replace('\u{202f}', " ");
    let local =
        ["%b %d, %Y, %I:%M %p", "%B %d, %Y, %I:%M %p"].iter().find_map(|form| DateTime::strptime(form, &local).ok())?;
    let (hours, minutes) = zone.split_once(':').unwrap_or((zone, "0"));
    let hours: i8 = if hours.is_empty() { 0 } else { hours.parse().ok()? };
    let minutes = i32::from(minutes.parse::<u8>().ok()?) * if zone.starts_with('-') { -1 } else { 1 };
    let offset = Offset::from_seconds((i32::from(hours) * 60 + minutes) * 60).ok()?;
    Some(Time(offset.to_timestamp(local).ok()?.as_millisecond()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_prompts_time_is_read_in_its_zone() {
        for (stated, time) in [
            ("Monday, Aug 24, 2026, 3:01 PM (UTC-5)", Some("2026-08-24T20:01:00Z")),
            ("Friday, May 1, 2026, 12:10 AM (UTC+5:30)", Some("2026-04-30T18:40:00Z")),
            ("Monday, August 24, 2026, 3:01\u{202f}PM (UTC)", Some("2026-08-24T15:01:00Z")),
            ("yesterday", None),
        ] {
            assert_eq!(super::parse(stated), time.map(|time| time.parse().unwrap()), "{stated}");
        }
    }
}
