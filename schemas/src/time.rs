use std::fmt;
use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

/// Milliseconds since 1970, written as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time(pub i64);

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
        self.civil(&TimeZone::system()).date().to_string()
    }

    /// The user's local date and time, as `2026-02-09 14:05`.
    pub fn minute(self) -> String {
        self.civil(&TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
    }

    /// Reads a time as people type it: an instant, a local date or month, `today`, `yesterday`, or an age like `3d`.
    pub fn typed(text: &str, now: Self, zone: &TimeZone) -> Result<Self, String> {
        let spelled = text.trim().replace('/', "-");
        let local = now.timestamp().to_zoned_datetime(zone.clone());
        let in_zone = |civil: DateTime| zone.to_timestamp(civil).ok();
        let midnight = |date: Date| in_zone(date.into());
        let written_out = || {
            let formats = ["%Y-%m-%d", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y", "%B %d %Y", "%b %d %Y"];
            let year_first = spelled.split('-').next().is_some_and(|year| year.len() >= 4);
            let mut dates = formats.iter().filter(|_| year_first).map(|format| Date::strptime(format, &spelled));
            dates.find_map(Result::ok).or_else(|| format!("{spelled}-01").parse().ok())
        };
        let found = match spelled.to_ascii_lowercase().as_str() {
            "today" => midnight(local.date()),
            "yesterday" => local.date().yesterday().ok().and_then(midnight),
            age => (spelled.parse::<Timestamp>().ok())
                .or_else(|| in_zone(spelled.parse().ok()?))
                .or_else(|| midnight(written_out()?))
                .or_else(|| Some(local.checked_sub(age.parse::<Span>().ok()?.abs()).ok()?.timestamp())),
        };
        found.map(Self::from).ok_or_else(|| {
            format!(
                "cannot read {text:?} as a time: write the year first, as in 2026-02-09, or an age such as 3d or 2w"
            )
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
            ("01/02/2026", None),
            ("01/02/26", None),
            ("soon", None),
        ] {
            let read = Time::typed(typed, now, &zone).ok().map(|time| time.to_string());
            assert_eq!(read.as_deref(), expected, "{typed}");
        }
    }
}
