//! Reads the time that a log gives for a request.

use chrono::{DateTime, Datelike, NaiveDateTime, Utc};

/// The layouts that say their offset from UTC.
const WITH_OFFSET: [&str; 4] = [
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f %#z",
    "%d/%b/%Y:%H:%M:%S%.f %z",
    "%b %d %Y %H:%M:%S%.f %z",
];
/// The layouts that do not, which are taken for UTC.
const WITHOUT_OFFSET: [&str; 10] = [
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y/%m/%d %H:%M:%S%.f",
    // ModSecurity's JSON and Apache's error log.
    "%a %b %e %H:%M:%S%.f %Y",
    // HAProxy.
    "%d/%b/%Y:%H:%M:%S%.f",
    // CEF.
    "%b %d %Y %H:%M:%S%.f",
    // Citrix.
    "%m/%d/%Y:%H:%M:%S",
    // Exports from Azure's portal, and Kibana's.
    "%m/%d/%Y, %I:%M:%S%.f %p",
    "%m/%d/%Y %I:%M:%S%.f %p",
    "%b %d, %Y @ %H:%M:%S%.f",
];
/// The seconds since 1970 at which any count of them has eleven digits, in the year 2286.
const TOO_MANY_SECONDS: f64 = 1e10;

/// The moment that an alert's `time` stands for. One that names no zone is taken for UTC.
pub fn event_time(logged: &str) -> Option<DateTime<Utc>> {
    let time = match logged.trim().parse() {
        Ok(count) => since_1970(count),
        Err(_) => written(logged.trim()),
    };
    time.filter(|time| (2000..2200).contains(&time.year()))
}

/// Logs count in seconds, or in thousandths, millionths or billionths of one.
fn since_1970(count: f64) -> Option<DateTime<Utc>> {
    let readings = [1.0, 1e3, 1e6, 1e9].map(|per_second| count / per_second);
    let seconds = readings.into_iter().find(|it| *it < TOO_MANY_SECONDS)?;
    DateTime::from_timestamp_millis((seconds * 1000.0).round() as i64)
}

fn written(text: &str) -> Option<DateTime<Utc>> {
    // ModSecurity 2 doubles the sign of a western offset.
    let text = text.replace(" --", " -");
    let text = text.trim_end_matches(" GMT").trim_end_matches(" UTC");
    let with_offset = |layout| DateTime::parse_from_str(text, layout).ok();
    let without_offset = |layout| NaiveDateTime::parse_from_str(text, layout).ok();
    match WITH_OFFSET.into_iter().find_map(with_offset) {
        Some(time) => Some(time.to_utc()),
        None => Some(
            WITHOUT_OFFSET
                .into_iter()
                .find_map(without_offset)?
                .and_utc(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_log_s_way_of_writing_one_moment_gives_that_moment() {
        for logged in [
            "2026-03-05T14:07:09Z",
            "2026-03-05T14:07:09.123456789Z",
            "2026-03-05T15:07:09.000+01:00",
            "2026-03-05T14:07:09.000001+0000",
            "2026-03-05T14:07:09",
            "2026-03-05 14:07:09",
            "2026-03-05 06:07:09.250 -0800",
            "2026/03/05 14:07:09",
            "05/Mar/2026:09:07:09 -0500",
            "05/Mar/2026:09:07:09.123456 --0500",
            "05/Mar/2026:14:07:09.655",
            "Thu Mar  5 14:07:09 2026",
            "Thu Mar 05 14:07:09.123456 2026",
            "Mar 05 2026 14:07:09",
            "03/05/2026:14:07:09 GMT",
            "3/5/2026, 2:07:09.100 PM",
            "Mar 5, 2026 @ 14:07:09.000",
            "1772719629",
            "1772719629.25",
            "1772719629250",
            "1772719629250000000",
        ] {
            let seconds = event_time(logged).map(|time| time.timestamp());
            assert_eq!(seconds, Some(1_772_719_629), "{logged}");
        }
    }

    #[test]
    fn what_is_no_moment_gives_none() {
        for logged in ["", "7", "-1", "NaN", "inf", "1e300", "Mar  5 14:07:09"] {
            assert_eq!(event_time(logged), None, "{logged}");
        }
    }
}
