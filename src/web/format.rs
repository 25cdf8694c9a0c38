//! Numbers, times and names as a page shows them.

use backstory_schemas::Time;
use backstory_schemas::text::{file_name, inert, line};
use jiff::tz::TimeZone;

use super::html::Html;
use super::markdown;

/// `950`, `12.3k`, `450M`.
pub fn compact(value: f64) -> String {
    let units = [(1e9, "B"), (1e6, "M"), (1e3, "k")];
    let (size, unit) = units.into_iter().find(|(size, _)| value >= size * 0.9995).unwrap_or((1.0, ""));
    let scaled = value / size;
    let digits = format!("{scaled:.*}", usize::from(scaled < 100.0));
    format!("{}{unit}", digits.trim_end_matches(".0"))
}

/// Cents matter only in small sums.
pub fn money(dollars: f64) -> String {
    if dollars < 100.0 { format!("${dollars:.2}") } else { format!("${}", (dollars.round() as u64).grouped()) }
}

pub fn duration(milliseconds: i64) -> String {
    match milliseconds {
        ..1000 => format!("{milliseconds} ms"),
        1000..Time::MINUTE => format!("{} s", milliseconds / 1000),
        Time::MINUTE..Time::HOUR => format!("{} min", milliseconds / Time::MINUTE),
        Time::HOUR..Time::DAY => format!("{} h {} min", milliseconds / Time::HOUR, milliseconds / Time::MINUTE % 60),
        _ => format!("{} d {} h", milliseconds / Time::DAY, milliseconds / Time::HOUR % 24),
    }
}

/// `2026-03` as `March 2026`.
pub fn month(key: &str) -> String {
    format!("{key}-01").parse::<jiff::civil::Date>().map_or(key.into(), |first| first.strftime("%B %Y").to_string())
}

pub trait Number: Copy + TryInto<u64> {
    fn grouped(self) -> String {
        crate::render::number(self.try_into().unwrap_or_default())
    }

    fn compact(self) -> String {
        compact(self.try_into().unwrap_or_default() as f64)
    }

    /// `1 task`, `1,200 tasks`.
    fn of(self, noun: &str) -> String {
        format!("{} {}", self.grouped(), self.plural(noun))
    }

    /// The noun alone, for a number that stands apart from it.
    fn plural(self, noun: &str) -> String {
        format!("{noun}{}", if self.try_into().is_ok_and(|number| number == 1) { "" } else { "s" })
    }
}

impl Number for u64 {}
impl Number for usize {}

pub trait When: Copy + Into<Time> {
    fn written(self, pattern: &str) -> String {
        self.into().civil(&TimeZone::system()).strftime(pattern).to_string()
    }

    fn date(self) -> String {
        self.written("%-d %b %Y")
    }

    fn clock(self) -> String {
        self.written("%H:%M")
    }

    /// An age within the last week and a date before that, with the exact time on hover.
    fn ago(self) -> Html {
        let time: Time = self.into();
        let label = match Time::now().since(time) {
            // Another machine's clock may be a little ahead.
            age if (-Time::HOUR..Time::MINUTE).contains(&age) => "just now".into(),
            age @ Time::MINUTE..Time::HOUR => format!("{} min ago", age / Time::MINUTE),
            age @ Time::HOUR..Time::DAY => format!("{} h ago", age / Time::HOUR),
            age if (0..7 * Time::DAY).contains(&age) => format!("{} ago", ((age / Time::DAY) as u64).of("day")),
            _ => self.date(),
        };
        Html(format!("<time datetime=\"{time}\" title=\"{}\">{label}</time>", time.minute()))
    }
}

impl When for Time {}

pub trait Text: AsRef<str> {
    /// The last part of a path.
    fn name(&self) -> &str {
        file_name(self.as_ref())
    }

    fn brief(&self, characters: usize) -> String {
        line(self.as_ref(), characters)
    }

    /// `tool_input` as `tool input`.
    fn spaced(&self) -> String {
        self.as_ref().replace('_', " ")
    }

    fn markdown(&self) -> Html {
        markdown::render(self.as_ref())
    }

    /// With every character and line as it is.
    fn as_typed(&self) -> Html {
        let mut html = Html::default();
        html.element("div", "typed", inert(self.as_ref()).trim_end());
        html
    }

    /// One line in which only backticks are markup.
    fn inline(&self) -> Html {
        markdown::inline(self.as_ref())
    }
}

impl Text for str {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short() {
        for (value, shown) in [(0.0, "0"), (950.0, "950"), (12_340.0, "12.3k"), (999_999.0, "1M"), (4.5e11, "450B")] {
            assert_eq!(compact(value), shown);
        }
        assert_eq!([money(0.256), money(1234.5678)], ["$0.26", "$1,235"]);
        assert_eq!([duration(5400), duration(95 * Time::MINUTE)], ["5 s", "1 h 35 min"]);
    }
}
