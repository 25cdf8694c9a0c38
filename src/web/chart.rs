//! Charts as inline SVG. Positions are percentages, so a chart fits any width and its text keeps its size.

use askama::Template;
use backstory_schemas::usage::UsageRow;
use jiff::civil::Date;

use super::Params;
use super::html::Html;

/// With more bars than this, a bar stands for several days.
const MAX_BARS: i64 = 120;

/// A name, and how to read its value from a row.
pub type Series = (&'static str, fn(&UsageRow) -> f64);

struct Column {
    label: String,
    link: String,
    /// The top and the height of each series' part.
    parts: Vec<(f64, f64)>,
}

#[derive(Template)]
#[template(path = "timeline.html")]
struct Timeline<'a> {
    title: &'a str,
    series: &'a [Series],
    columns: Vec<Column>,
    width: f64,
    /// From the top down.
    scale: [String; 3],
    dates: Vec<String>,
    /// What a bar stands for, if not a day.
    period: Option<String>,
}

/// The least round number from `value` up.
fn ceiling(value: f64) -> f64 {
    let power = 10_f64.powf(value.max(0.01).log10().floor());
    [1.0, 2.0, 3.0, 4.0, 6.0, 8.0]
        .into_iter()
        .map(|step| step * power)
        .find(|top| *top >= value)
        .unwrap_or(10.0 * power)
}

/// Stacked bars over time, from a daily report. Days without a row keep their place. A day's bar leads to its tasks, and
/// a longer one to its days, both within `filters`.
pub fn timeline(title: &str, daily: &[UsageRow], series: &[Series], unit: fn(f64) -> String, filters: &Params) -> Html {
    const SECONDS_A_DAY: i64 = 86_400;
    let days: Vec<(Date, &UsageRow)> = daily.iter().filter_map(|row| Some((row.key.parse().ok()?, row))).collect();
    let (Some(&(first, _)), Some(&(last, _))) = (days.first(), days.last()) else { return Html::default() };
    let span = last.duration_since(first).as_secs() / SECONDS_A_DAY;
    let days_a_bar = if span < MAX_BARS { 1 } else { 7 * (span / (7 * MAX_BARS) + 1) };
    let since_monday = if days_a_bar == 1 { 0 } else { first.weekday().to_monday_zero_offset() };
    let first = first.saturating_sub(jiff::Span::new().days(since_monday));
    let number = |day: Date| day.duration_since(first).as_secs() / SECONDS_A_DAY;
    let weeks = if days_a_bar == 7 { "week".into() } else { format!("{} weeks", days_a_bar / 7) };
    let start = |bar: usize| first.saturating_add(jiff::SignedDuration::from_hours(24 * days_a_bar * bar as i64));
    let mut bars = vec![vec![0.0; series.len()]; (number(last) / days_a_bar) as usize + 1];
    for (day, row) in days {
        let sums = bars[(number(day) / days_a_bar) as usize].iter_mut();
        sums.zip(series).for_each(|(sum, (_, value))| *sum += value(row));
    }
    let top = ceiling(bars.iter().map(|bar| bar.iter().sum()).fold(0.0, f64::max));
    let date = |bar: usize| start(bar).strftime("%-d %b %Y").to_string();
    let column = |(index, values): (usize, &Vec<f64>)| {
        let period = if days_a_bar == 1 { date(index) } else { format!("The {weeks} from {}", date(index)) };
        let figures = series.iter().zip(values).map(|((name, _), value)| format!("\n{name}: {}", unit(*value)));
        let parts = values.iter().map(|value| 100.0 * value / top).scan(100.0, |y, height| {
            *y -= height;
            Some((*y, height))
        });
        let (since, until) = (start(index).to_string(), start(index + 1).yesterday().unwrap_or(last).to_string());
        let days = filters.with_all(&[("since", &since), ("until", &until), ("period", "")]);
        let link = format!("{}{days}", if days_a_bar == 1 { "tasks" } else { "usage" });
        Column { label: period + &figures.collect::<String>(), link, parts: parts.collect() }
    };
    let mut dates = vec![date(0), date(bars.len() / 2), date(bars.len() - 1)];
    dates.dedup();
    let (columns, width) = (bars.iter().enumerate().map(column).collect(), 100.0 / bars.len() as f64);
    let scale = [top, top / 2.0, 0.0].map(|value| unit(value).trim_end_matches(".00").to_owned());
    let period = (days_a_bar > 1).then(|| if days_a_bar == 7 { "a week".into() } else { weeks.clone() });
    Html::of(Timeline { title, series, columns, width, scale, dates, period })
}

#[derive(Default)]
pub struct Bar {
    pub label: String,
    pub link: Option<String>,
    pub value: f64,
    /// The part of `value` that went wrong.
    pub failed: f64,
    pub figure: String,
    pub note: String,
}

#[derive(Template)]
#[template(path = "ranking.html")]
struct Ranking {
    bars: Vec<Bar>,
    /// The width of one unit.
    scale: f64,
    left_out: usize,
}

/// The first `most` of some horizontal bars, in the order given.
pub fn ranking(all: impl ExactSizeIterator<Item = Bar>, most: usize) -> Html {
    ranking_against(0.0, all, most)
}

/// The same, on a scale that reaches at least `top`, so that rankings side by side can share it.
pub fn ranking_against(top: f64, all: impl ExactSizeIterator<Item = Bar>, most: usize) -> Html {
    let (left_out, bars) = (all.len().saturating_sub(most), Vec::from_iter(all.take(most)));
    let top = bars.iter().map(|bar| bar.value).fold(top.max(1e-9), f64::max);
    Html::of(Ranking { scale: 100.0 / top, bars, left_out })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quiet_days_keep_their_place_and_long_spans_are_grouped() {
        for (last, bars) in [("2026-01-01", 1), ("2026-01-10", 10), ("2026-12-31", 53), ("2046-01-01", 117)] {
            let rows = ["2026-01-01", last].map(|day| UsageRow { key: day.into(), calls: 3, ..UsageRow::default() });
            let chart = timeline(
                "Calls",
                &rows,
                &[("Calls", |row| row.calls as f64)],
                |value| value.to_string(),
                &Params::default(),
            );
            assert_eq!(chart.0.matches("<title>").count(), bars, "{last}");
        }
    }
}
