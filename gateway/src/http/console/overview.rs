//! The overview, with its charts, and the tuning page.

use std::cmp::Reverse;

use actix_web::HttpRequest;
use askama::Template;
use chrono::{Days, NaiveDate, Utc};

use super::frame::Frame;
use super::page::render;
use super::show::{Show, Tone};
use crate::domain::Counts;
use crate::http::access::Viewer;
use crate::http::problem::HttpResult;
use crate::http::query::{Filter, Period};
use crate::http::state::State;
use crate::reports::{Bar, Overview, Tuning};

const CLASSES_SHOWN: usize = 10;
const TIMES_SHOWN: usize = 6;
const REPORT_REACHES_BACK: Days = Days::new(29);

/// A bar, with the counts that it shows.
fn bar_of(label: String, counts: Counts, scale: i64) -> (Bar, Counts) {
    let parts = [
        ("reproduced", counts.reproduced),
        ("undecided", counts.undecided),
        ("cleared", counts.cleared),
    ];
    (Bar::new(label, parts, scale), counts)
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    frame: Frame,
    period: String,
    overview: Overview,
    cleared_share: String,
    scale: i64,
    over_time: Vec<(Bar, Counts)>,
    bars_per_time: usize,
    by_class: Vec<(Bar, Counts)>,
    /// The first and last days that the report's form starts with.
    report_days: (NaiveDate, NaiveDate),
}

/// The overview page.
pub async fn overview(
    caller: Viewer,
    request: HttpRequest,
    period: Filter<Period>,
    app: State,
) -> HttpResult {
    let period = period.0.for_overview();
    let overview = Overview::of(&app.store, period).await?;
    let totals = overview
        .over_time
        .iter()
        .map(|bucket| bucket.counts.total());
    let scale = round_up(totals.max().unwrap_or(0));
    let format = if period.0.as_secs() > 24 * 3600 {
        "%b %-d %H:%M"
    } else {
        "%H:%M"
    };
    let over_time: Vec<_> = overview
        .over_time
        .iter()
        .map(|bucket| {
            bar_of(
                bucket.start.format(format).to_string(),
                bucket.counts,
                scale,
            )
        })
        .collect();

    let mut classes: Vec<_> = overview.by_class.clone().into_iter().collect();
    classes.sort_by_key(|(_, counts)| Reverse(counts.total()));
    let widest = classes.first().map_or(0, |(_, counts)| counts.total());
    let by_class = classes
        .into_iter()
        .take(CLASSES_SHOWN)
        .map(|(class, counts)| bar_of(class, counts, widest))
        .collect();

    let today = Utc::now().date_naive();
    let share = (overview.totals.cleared * 100).checked_div(overview.totals.total());
    render(&OverviewPage {
        frame: Frame::new(&caller, &request),
        period: period.to_string(),
        cleared_share: share.map(|share| format!("{share}%")).shown(),
        bars_per_time: over_time.len().div_ceil(TIMES_SHOWN),
        overview,
        scale,
        over_time,
        by_class,
        report_days: (today - REPORT_REACHES_BACK, today),
    })
}

/// The next number that makes a tidy top for an axis, and has a whole half.
fn round_up(count: i64) -> i64 {
    let power = 10_i64.pow(count.max(1).ilog10());
    [1, 2, 3, 4, 6, 8, 10]
        .into_iter()
        .map(|digit| digit * power)
        .find(|top| *top >= count && top % 2 == 0)
        .unwrap_or(count)
}

#[derive(Template)]
#[template(path = "tuning.html")]
struct TuningPage {
    frame: Frame,
    period: String,
    tuning: Tuning,
}

/// The tuning page.
pub async fn tuning(
    caller: Viewer,
    request: HttpRequest,
    period: Filter<Period>,
    app: State,
) -> HttpResult {
    let frame = Frame::new(&caller, &request);
    let period = period.0.for_tuning();
    render(&TuningPage {
        frame,
        period: period.to_string(),
        tuning: Tuning::of(&app.store, period).await?,
    })
}
