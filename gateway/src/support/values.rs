//! Times and ranges of addresses, as settings and filters of every kind write them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// A length of time, written like `30m`, `24h` or `90d`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct Span(pub Duration);

impl Span {
    /// A whole number of hours.
    pub const fn hours(hours: u64) -> Self {
        Self(Duration::from_hours(hours))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        humantime::parse_duration(text)
            .map(Self)
            .map_err(|error| format!("write a time like 30m, 24h or 7d: {error}"))
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let hours = self.0.as_secs() / 3600;
        if hours == 0 || *self != Self::hours(hours) {
            humantime::format_duration(self.0).fmt(out)
        } else if hours > 48 && hours.is_multiple_of(24) {
            write!(out, "{}d", hours / 24)
        } else {
            write!(out, "{hours}h")
        }
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

/// One end of a period: a whole day in UTC, or a moment.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub enum DayOrMoment {
    Day(NaiveDate),
    Moment(DateTime<Utc>),
}

impl DayOrMoment {
    /// The first moment of a period that starts here.
    pub fn start(self) -> DateTime<Utc> {
        match self {
            Self::Day(day) => day.and_time(NaiveTime::MIN).and_utc(),
            Self::Moment(moment) => moment,
        }
    }

    /// The first moment after a period that ends here. Such a period has all of its last day.
    pub fn end(self) -> DateTime<Utc> {
        let next_day = self.start().checked_add_signed(TimeDelta::days(1));
        match self {
            Self::Day(_) => next_day.unwrap_or(DateTime::<Utc>::MAX_UTC),
            Self::Moment(moment) => moment,
        }
    }
}

impl fmt::Display for DayOrMoment {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Day(day) => day.fmt(out),
            Self::Moment(moment) => moment.format("%Y-%m-%d %H:%M:%S").fmt(out),
        }
    }
}

impl FromStr for DayOrMoment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let day = text.parse().map(Self::Day);
        day.or_else(|_| text.parse().map(Self::Moment))
            .map_err(|_| "write a day like 2026-03-05, or a moment like 2026-03-05T14:00:00Z")
    }
}

impl TryFrom<String> for DayOrMoment {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// A range of addresses in CIDR form, or one address.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String)]
pub struct Network(pub IpNet);

impl Network {
    /// Whether one of the networks holds this address.
    pub fn any_contains(networks: &[Self], address: IpAddr) -> bool {
        networks
            .iter()
            .any(|network| network.0.contains(&address.to_canonical()))
    }
}

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let network = text
            .parse()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network
            .map(Self)
            .map_err(|_| "write an address like 192.0.2.7, or a range like 192.0.2.0/24")
    }
}
