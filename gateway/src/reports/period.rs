//! The report on a period: one HTML file that loads nothing and runs no script.

use std::cmp::Reverse;

use anyhow::Result;
use askama::Template;
use chrono::{DateTime, Utc};
use indicatif::HumanCount;
use sentinelsandbox_engine::{LIMITATION, Priority};

use super::bar::Bar;
use crate::domain::{ByPriority, PeriodCounts, RuleCounts};
use crate::support::values::DayOrMoment;

const MOST_BARS: i64 = 48;
/// How many hours one bar may cover. A period that is too long for the last gets a multiple of it.
const BAR_HOURS: [i64; 6] = [1, 3, 6, 12, 24, 7 * 24];
const TIMES_SHOWN: usize = 6;
const CLASSES_SHOWN: usize = 12;
const FINDINGS_SHOWN: usize = 50;

fn bar_by_priority(label: String, counts: &ByPriority, scale: i64) -> Bar {
    let parts = counts
        .iter()
        .rev()
        .map(|(priority, count)| (priority.code(), *count));
    Bar::new(label, parts, scale)
}

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    period: String,
    made_at: DateTime<Utc>,
    counts: &'a PeriodCounts,
    over_time: Vec<Bar>,
    by_class: Vec<Bar>,
    rules: Vec<(Bar, &'a RuleCounts)>,
}

/// The report on a period with these counts. An end that is not given is the first or last alert's.
pub fn period_report(
    counts: &PeriodCounts,
    from: Option<DayOrMoment>,
    to: Option<DayOrMoment>,
) -> Result<String> {
    let day_of = |hour: &i64| DayOrMoment::Day(start_of(*hour).date_naive());
    let from = from.or(counts.by_hour.keys().next().map(day_of));
    let to = to.or(counts.by_hour.keys().next_back().map(day_of));
    let report = Report {
        period: match (from, to) {
            (Some(from), Some(to)) => format!("{from} to {to}"),
            (Some(from), None) => format!("From {from}"),
            (None, Some(to)) => format!("Up to {to}"),
            (None, None) => "All alerts".to_owned(),
        },
        made_at: Utc::now(),
        counts,
        over_time: over_time(counts),
        by_class: by_class(counts),
        rules: rules(counts),
    };
    Ok(report.render()?)
}

impl Report<'_> {
    fn count(&self, priority: &Priority) -> i64 {
        self.counts
            .by_priority
            .get(priority)
            .copied()
            .unwrap_or_default()
    }

    fn share(&self, count: i64) -> String {
        match self.counts.total() {
            0 => "–".to_owned(),
            total => format!("{:.1}%", count as f64 * 100.0 / total as f64),
        }
    }

    fn number(&self, count: i64) -> HumanCount {
        HumanCount(count.unsigned_abs())
    }

    fn highest_bar(&self) -> i64 {
        self.over_time
            .iter()
            .map(|bar| bar.total)
            .max()
            .unwrap_or_default()
    }

    fn bars_per_time(&self) -> usize {
        self.over_time.len().div_ceil(TIMES_SHOWN)
    }
}

fn start_of(hour: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(hour * 3600, 0).unwrap_or_default()
}

fn over_time(counts: &PeriodCounts) -> Vec<Bar> {
    let mut hours = counts.by_hour.keys().copied();
    let Some(first) = hours.next() else {
        return Vec::new();
    };
    let last = hours.next_back().unwrap_or(first);
    let needed = (last - first) / MOST_BARS + 1;
    let week = 7 * 24;
    let fitting = BAR_HOURS.into_iter().find(|width| *width >= needed);
    let width = fitting.unwrap_or((needed / week + 1) * week);

    let mut buckets = Vec::new();
    for start in (first / width..=last / width).map(|bar| bar * width) {
        let mut sums = ByPriority::new();
        for (priority, count) in counts
            .by_hour
            .range(start..start + width)
            .flat_map(|(_, it)| it)
        {
            *sums.entry(*priority).or_default() += count;
        }
        buckets.push((start, sums));
    }
    let totals = buckets.iter().map(|(_, sums)| sums.values().sum());
    let scale = totals.max().unwrap_or_default();
    let layout = if width < 24 {
        "%b %-d %H:%M"
    } else {
        "%Y-%m-%d"
    };
    let bar = |(start, sums): &(i64, ByPriority)| {
        bar_by_priority(start_of(*start).format(layout).to_string(), sums, scale)
    };
    buckets.iter().map(bar).collect()
}

fn by_class(counts: &PeriodCounts) -> Vec<Bar> {
    let total = |counts: &ByPriority| counts.values().sum::<i64>();
    let mut classes = Vec::from_iter(&counts.by_class);
    classes.sort_by_key(|(_, counts)| Reverse(total(counts)));
    classes.truncate(CLASSES_SHOWN);
    let scale = classes.first().map_or(0, |(_, counts)| total(counts));
    let bar = |(class, counts): (&String, _)| bar_by_priority(class.clone(), counts, scale);
    classes.into_iter().map(bar).collect()
}

fn rules(counts: &PeriodCounts) -> Vec<(Bar, &RuleCounts)> {
    let noisiest = counts.noisiest_rules();
    let scale = noisiest
        .iter()
        .map(|(_, it)| it.total())
        .max()
        .unwrap_or_default();
    let mut rows = Vec::new();
    for (id, it) in noisiest {
        let parts = [
            ("harmless", it.harmless),
            ("undecided", it.undecided),
            ("attack", it.attacks),
        ];
        rows.push((Bar::new(id.clone(), parts, scale), it));
    }
    rows
}
