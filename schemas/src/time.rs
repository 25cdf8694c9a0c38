use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};

const DAY_FORMATS: [&str; 7] = ["%Y-%m-%d", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y", "%B %d %Y", "%b %d %Y"];

/// Milliseconds since 1970, written as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time(pub i64);

/// To find the system's zone by its name, jiff first lists every zone there is, which takes a fifth of a search's time.
fn local_zone() -> TimeZone {
    let file = std::env::var_os("TZ").is_none().then(|| std::fs::read("/etc/localtime").ok()).flatten();
    file.and_then(|rules| TimeZone::tzif("local", &rules).ok()).unwrap_or_else(TimeZone::system)
}

impl Time {
    pub const MINUTE: i64 = 60_000;
    pub const HOUR: i64 = 60 * Self::MINUTE;
    pub const DAY: i64 = 24 * Self::HOUR;

    pub fn now() -> Self {
        Timestamp::now().into()
    }

    pub fn plus(self, milliseconds: i64) -> Self {
        Self(self.0.saturating_add(milliseconds))
    }

    /// Milliseconds from `earlier` to this time.
    pub fn since(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    pub fn civil(self, zone: &TimeZone) -> DateTime {
        zone.to_datetime(self.timestamp())
    }

    /// The user's local date, as `2026-02-09`.
    pub fn day(self) -> String {
        self.civil(&local_zone()).date().to_string()
    }

    /// The user's local date and time, as `2026-02-09 14:05`.
    pub fn minute(self) -> String {
        self.civil(&local_zone()).strftime("%Y-%m-%d %H:%M").to_string()
    }

    /// Where a time that a person typed begins: an instant, a local day, month or year, or an age like `3d`.
    pub fn start_of(text: &str) -> Result<Self, String> {
        Ok(Self::typed(text, Self::now(), &local_zone())?.start)
    }

    /// Where it ends, which for a day, month or year is the start of the next.
    pub fn end_of(text: &str) -> Result<Self, String> {
        Ok(Self::typed(text, Self::now(), &local_zone())?.end)
    }

    fn typed(text: &str, now: Self, zone: &TimeZone) -> Result<Range<Self>, String> {
        let spelled = text.trim().replace('/', "-");
        let (word, local) = (spelled.to_ascii_lowercase(), now.timestamp().to_zoned_datetime(zone.clone()));
        let in_zone = |civil: DateTime| zone.to_timestamp(civil).ok();
        let period = |first: Date, length: Span| {
            Some(in_zone(first.into())?.into()..in_zone(first.checked_add(length).ok()?.into())?.into())
        };
        let opening = spelled.split('-').next().unwrap_or_default();
        let is_year = opening.len() == 4 && opening.bytes().all(|byte| byte.is_ascii_digit());
        let formats = DAY_FORMATS.iter().filter(|_| opening.len() >= 4);
        let day = match word.as_str() {
            "today" => Some(local.date()),
            "yesterday" => local.date().yesterday().ok(),
            _ => (formats.clone().find_map(|format| Date::strptime(format, &spelled).ok()))
                .or_else(|| spelled.parse().ok().filter(|_| !spelled.contains(['t', 'T', ' ']))),
        };
        let completed = |rest: &str| Date::strptime(DAY_FORMATS[0], spelled.clone() + rest).ok().filter(|_| is_year);
        let instant = || spelled.parse::<Timestamp>().ok().or_else(|| in_zone(spelled.parse().ok()?));
        let age = word.parse::<Span>().ok();
        let has_unit = |unit| word.split(|c: char| !c.is_ascii_alphabetic()).any(|letters| letters == unit);
        if age.is_some() && has_unit("m") && !has_unit("h") && !word.starts_with('p') {
            return Err(format!("{text:?} could be minutes or months: write 3min or 3mo"));
        }
        let found = (day.and_then(|day| period(day, 1.day())))
            .or_else(|| period(completed("-01")?, 1.month()))
            .or_else(|| period(completed("-01-01")?, 1.year()))
            .or_else(|| {
                let moment = instant().or_else(|| Some(local.checked_sub(age?.abs()).ok()?.timestamp()))?.into();
                Some(moment..moment)
            });
        found.ok_or_else(|| {
            let cause = if is_year || formats.clone().any(|format| strtime::parse(format, &spelled).is_ok()) {
                "there is no such date or time of day"
            } else {
                "write the year first, as in 2026-02-09, or an age such as 12h, 3d, 2w, 3mo or 1y"
            };
            format!("cannot read {text:?} as a time: {cause}")
        })
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl From<std::time::SystemTime> for Time {
    fn from(time: std::time::SystemTime) -> Self {
        Timestamp::try_from(time).map(Self::from).unwrap_or_default()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        text.parse::<Timestamp>().map(Self::from)
    }
}

crate::as_string!(Time, {"type": "string", "format": "date-time"});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_times_are_local_and_never_guessed() {
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        let now: Time = "2026-03-10T12:00:00Z".parse().unwrap();
        for (typed, expected) in [
            ("2026-02-09", Some("2026-02-08T22:00:00.000Z")),
            ("2026/2/9", Some("2026-02-08T22:00:00.000Z")),
            ("9 Feb 2026", Some("2026-02-08T22:00:00.000Z")),
            ("February 9, 2026", Some("2026-02-08T22:00:00.000Z")),
            ("2026-02", Some("2026-01-31T22:00:00.000Z")),
            ("2026-02-09 14:30", Some("2026-02-09T12:30:00.000Z")),
            ("2026-02-09T14:30:00Z", Some("2026-02-09T14:30:00.000Z")),
            ("Yesterday", Some("2026-03-08T22:00:00.000Z")),
            ("3d", Some("2026-03-07T12:00:00.000Z")),
            ("2 weeks ago", Some("2026-02-24T12:00:00.000Z")),
            ("2026", Some("2025-12-31T22:00:00.000Z")),
            ("3min", Some("2026-03-10T11:57:00.000Z")),
            ("1h30m", Some("2026-03-10T10:30:00.000Z")),
            ("3mo", Some("2025-12-10T12:00:00.000Z")),
            ("1y", Some("2025-03-10T12:00:00.000Z")),
            ("01/02/2026", None),
            ("01/02/26", None),
            ("soon", None),
        ] {
            let read = Time::typed(typed, now, &zone).ok().map(|time| time.start.to_string());
            assert_eq!(read.as_deref(), expected, "{typed}");
        }
        for (typed, hours) in [
            ("today", 24),
            ("9 Feb 2026", 24),
            ("20260209", 24),
            ("2026-02", 28 * 24),
            ("2026", 365 * 24),
            ("2026-02-09 00:00", 0),
            ("3d", 0),
        ] {
            let Range { start, end } = Time::typed(typed, now, &zone).unwrap();
            assert_eq!(end.since(start), hours * Time::HOUR, "{typed}");
        }
        for (typed, cause) in [
            ("3m", "minutes or months"),
            ("1y 3 M ago", "minutes or months"),
            ("2026-02-30", "no such date"),
            ("30 Feb 2026", "no such date"),
            ("2026-13", "no such date"),
            ("01/02/2026", "year first"),
        ] {
            assert!(Time::typed(typed, now, &zone).unwrap_err().contains(cause), "{typed}");
        }
    }
}
