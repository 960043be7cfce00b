//! One Sentinel alert, and the requests that it carries in its compressed row or its Custom Details.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::ZlibDecoder;
use sentinelsandbox_engine::{Alert, Fidelity};
use serde_json::Value;

use super::details::Details;
use crate::fields::Fields;
use crate::intake::{self, Reading};
use crate::{class, logs, target};

/// Sentinel keeps 10 KB of compressed row, and zlib can inflate that a thousandfold.
const LARGEST_ROW: u64 = 256 * 1024;
/// Sentinel drops what takes Custom Details over 2 KB, and does not say so. This near to it, something may be gone.
const NEARLY_FULL_DETAILS: usize = 1_800;

pub struct SecurityAlert<'a> {
    /// An incident's alert has its fields under `properties`; an alert trigger has them at the top.
    whole: Fields<'a>,
    properties: Fields<'a>,
    extended: Value,
}

pub struct Recovered {
    pub alerts: Vec<Alert>,
    /// There is one alert, and its request is all that Sentinel's alert was raised on.
    pub is_whole: bool,
}

impl<'a> SecurityAlert<'a> {
    pub fn new(whole: Fields<'a>) -> Self {
        let properties = whole.get("properties").map_or(whole, Fields);
        Self {
            whole,
            properties,
            extended: logs::embedded(properties, &["additionalData", "ExtendedProperties"]),
        }
    }

    pub fn id(&self) -> String {
        let given = self
            .properties
            .first(&["systemAlertId"])
            .or_else(|| self.whole.first(&["name"]));
        given.map_or_else(
            || intake::digest_id(&self.whole.0.to_string()),
            |id| id.to_lowercase(),
        )
    }

    pub fn raised_at(&self) -> Option<String> {
        self.properties.first(&["timeGenerated"])
    }

    /// Names an alert, and fills in from Sentinel's rule what the log did not say.
    pub fn described(&self, mut alert: Alert, id: String) -> Alert {
        alert.id = id;
        alert.time = alert.time.or_else(|| {
            self.properties
                .first(&["startTimeUtc", "firstActivityTimeUtc"])
        });
        class::fall_back_on(
            &mut alert.rule,
            self.properties
                .first(&["alertDisplayName", "AlertName", "title"]),
        );
        alert
    }

    /// What the best source that holds a request gives, or else the pieces that the best of them quotes.
    pub fn recover(&self, reading: &Reading) -> Recovered {
        let extended = Fields(&self.extended);
        let is_one_event = extended
            .text("Event Grouping")
            .is_some_and(|grouping| grouping == "AlertPerEvent")
            || extended
                .text("Search Query Results Overall Count")
                .is_some_and(|count| count == "1");
        let row = extended
            .text("Query")
            .and_then(|query| compressed_row(&query))
            .unwrap_or_default();
        let details = logs::embedded(extended, &["Custom Details"]);

        let from_row = self.read(Fields(&row), is_one_event, reading);
        if has_request(&from_row.alerts) {
            return from_row;
        }
        let has_room = details.to_string().len() < NEARLY_FULL_DETAILS;
        let from_details = self.read(Fields(&details), is_one_event && has_room, reading);
        if has_request(&from_details.alerts) || from_row.alerts.is_empty() {
            from_details
        } else {
            from_row
        }
    }

    /// `is_complete`: the record is of one event, and has lost nothing.
    fn read(&self, record: Fields, is_complete: bool, reading: &Reading) -> Recovered {
        let details = Details(record);
        let is_complete = is_complete && details.line_up();
        let may_be_a_log = !(details.have_names_of_their_own() && reading.field_map.is_empty());
        // A record that cannot be read leaves the next source to try.
        let logged = may_be_a_log
            .then(|| intake::alert_in(record, reading))
            .flatten();
        let mut logged =
            logged.filter(|alert| alert.request.is_some() || !alert.rule.fragments.is_empty());
        if let Some(request) = logged
            .as_mut()
            .and_then(|alert| alert.request.as_mut())
            .filter(|_| !is_complete)
        {
            target::mark_all(request, Fidelity::Cut);
        }
        let detailed = details.alerts(is_complete);
        let alerts = match logged {
            Some(logged) if logged.request.is_some() || !has_request(&detailed) => vec![logged],
            _ => detailed,
        };

        let (id, is_alone) = (self.id(), alerts.len() == 1);
        let named = |alert: Alert| {
            let id = if is_alone {
                id.clone()
            } else {
                format!("{id}/{}", alert.id)
            };
            self.described(alert, id)
        };
        let is_whole = is_complete && is_alone && has_request(&alerts);
        Recovered {
            alerts: alerts.into_iter().map(named).collect(),
            is_whole,
        }
    }
}

fn has_request(alerts: &[Alert]) -> bool {
    alerts.iter().any(|alert| alert.request.is_some())
}

/// A rule that raises an alert per event replaces the alert's query with one that unpacks the event's row.
fn compressed_row(query: &str) -> Option<Value> {
    let (_, table) = query.split_once("datatable(compressedRec: string)")?;
    let (packed, _) = table.trim_start().strip_prefix("['")?.split_once('\'')?;
    let packed = BASE64_STANDARD.decode(packed).ok()?;
    let mut row = Vec::new();
    // A row that the cap cuts is not JSON.
    ZlibDecoder::new(packed.as_slice())
        .take(LARGEST_ROW)
        .read_to_end(&mut row)
        .ok()?;
    logs::parse_json(&row).ok()
}
