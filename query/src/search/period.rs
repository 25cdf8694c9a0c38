//! A date in a query, as in "the outage on 3 March", favours what was said around then.

use backstory_schemas::Time;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use lazy_regex::regex;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// People talk of a thing for about this many days after it.
const AFTERMATH: f32 = 10.0;

#[derive(Debug, PartialEq)]
pub struct Period {
    year: Option<i16>,
    month: i8,
    day: Option<i8>,
}

impl Period {
    pub fn named_in(text: &str) -> Option<Self> {
        let lower = text.to_lowercase();
        // Most queries name no date, and need not wait for the pattern to be compiled.
        if !text.contains("20") && !MONTHS.iter().any(|month| lower.contains(month)) {
            return None;
        }
        let date = regex!(
            r"(?x-u) \b(?<iso_year>20\d\d)-(?<iso_month>\d\d)(?:-(?<iso_day>\d\d))?\b
            | \b(?: (?<before>\d\d?)(?:st|nd|rd|th)?\ (?:of\ )? | (?<in>in|of|during|last|early|late|mid)[\ -] )?
              (?<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b
              (?:\ (?<after>\d\d?)(?:st|nd|rd|th)?\b)? (?:,?\ ?(?<year>20\d\d)\b)?"
        );
        date.captures_iter(&lower).find_map(|found| {
            let number = |names: &[&str]| names.iter().find_map(|name| found.name(name)?.as_str().parse::<i16>().ok());
            let named = || MONTHS.iter().position(|month| found["month"].starts_with(month)).map(|at| at as i16 + 1);
            let (year, day) = (number(&["year", "iso_year"]), number(&["before", "after", "iso_day"]));
            let month = number(&["iso_month"]).or_else(named)? as i8;
            // By itself, "may" is a verb.
            (year.or(day).is_some() || found.name("in").is_some()).then_some(Self {
                year,
                month,
                day: day.map(|day| day as i8),
            })
        })
    }

    /// 1 within the period, falling to 0 soon before it and some days after.
    pub fn closeness(&self, time: Time) -> f32 {
        let then = time.civil(&TimeZone::system()).date();
        let Ok(first) = Date::new(self.year.unwrap_or(then.year()), self.month, self.day.unwrap_or(1)) else {
            return 0.0;
        };
        let last = if self.day.is_some() { first } else { first.last_of_month() };
        let days = |from: Date, to: Date| to.duration_since(from).as_hours().max(0) as f32 / 24.0;
        (1.0 - days(then, first) / 2.0 - days(last, then) / AFTERMATH).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dates_are_periods() {
        for (text, expected) in [
            ("the outage on 3rd March", Some((None, 3, Some(3)))),
            ("released October 13, 2025", Some((Some(2025), 10, Some(13)))),
            ("what broke in May", Some((None, 5, None))),
            ("logs of 2026-02-09", Some((Some(2026), 2, Some(9)))),
            ("it may fail in the decoder on port 2020", None),
        ] {
            assert_eq!(
                Period::named_in(text),
                expected.map(|(year, month, day)| Period { year, month, day }),
                "{text}"
            );
        }
    }
}
