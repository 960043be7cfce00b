//! One Sentinel alert, and the requests that it carries in its compressed row or its Custom
//! Details.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::ZlibDecoder;
use sentinelsandbox_model::{Alert, Fidelity};
use serde_json::Value;

use super::details::Details;
use crate::intake::Intake;
use crate::record::limits::shared;
use crate::record::{Decoder, JsonFields, class, digest_id, json, target};

/// The most bytes that a row is unpacked to.
/// Sentinel keeps 10 KB of compressed row, and zlib can inflate that a thousandfold.
const LARGEST_ROW: u64 = 256 * 1024;
/// The length from which Custom Details may have lost something.
/// Sentinel drops whatever takes them over 2 KB, and does not say so.
const NEARLY_FULL_DETAILS: usize = 1_800;

/// One of Sentinel's alerts. It may have been raised on any number of requests.
pub struct SecurityAlert<'a> {
    /// Its id in lower case, or one made from its text if it has none.
    id: String,
    started_at: Option<String>,
    rule_name: Option<String>,
    /// Its fields, which an incident nests under `properties` and an alert trigger has at the top.
    properties: JsonFields<'a>,
}

/// Our alerts for the requests that one of Sentinel's carries.
pub struct Recovered {
    pub alerts: Vec<Alert>,
    /// Whether there is one alert, whose request is all that Sentinel's alert was raised on.
    pub is_whole: bool,
}

impl<'a> SecurityAlert<'a> {
    pub fn new(whole: JsonFields<'a>) -> Self {
        let properties = whole.get("properties").map_or(whole, JsonFields);
        let field = |names| properties.first(names).as_deref().map(shared);
        let id = match field(&["systemAlertId"]).or_else(|| whole.first(&["name"])) {
            Some(id) => shared(&id).to_lowercase(),
            None => digest_id(&whole.0.to_string()),
        };
        Self {
            id,
            started_at: field(&["startTimeUtc", "firstActivityTimeUtc"]),
            rule_name: field(&["alertDisplayName", "AlertName", "title"]),
            properties,
        }
    }

    pub fn id(&self) -> String {
        self.id.clone()
    }

    pub fn raised_at(&self) -> Option<String> {
        self.properties.first(&["timeGenerated"])
    }

    /// An alert of ours under this id, with what Sentinel's rule knows and the log did not say.
    pub fn described(&self, mut alert: Alert, id: String) -> Alert {
        alert.id = id;
        if alert.time.is_none() {
            alert.time.clone_from(&self.started_at);
        }
        class::fall_back_on(&mut alert.rule, self.rule_name.clone());
        alert
    }

    /// The requests in its row, or else in its Custom Details.
    ///
    /// If neither holds a request, this gives the pieces that the first of them quotes.
    pub fn recover(&self, intake: Intake) -> Recovered {
        // What its analytics rule added: the query, the grouping and the Custom Details.
        let extended = json::embedded(self.properties, &["additionalData", "ExtendedProperties"]);
        let extended = JsonFields(&extended);
        let is_one_event = extended.is("Event Grouping", "AlertPerEvent")
            || extended.is("Search Query Results Overall Count", "1");

        let query = extended.text("Query").unwrap_or_default();
        let row = compressed_row(&query, intake.decoder).unwrap_or_default();
        let from_row = self.read(JsonFields(&row), is_one_event, intake);
        if has_request(&from_row.alerts) {
            return from_row;
        }

        let details = json::embedded(extended, &["Custom Details"]);
        let has_room = details.to_string().len() < NEARLY_FULL_DETAILS;
        let from_details = self.read(JsonFields(&details), is_one_event && has_room, intake);
        if has_request(&from_details.alerts) || from_row.alerts.is_empty() {
            from_details
        } else {
            from_row
        }
    }

    /// Reads the row or the Custom Details. `is_complete` says that they hold one event, uncut.
    fn read(&self, record: JsonFields, is_complete: bool, intake: Intake) -> Recovered {
        let details = Details(record);
        let is_complete = is_complete && details.may_be_one_request();
        let detailed = details.alerts(is_complete);
        let found = match logged_alert(&details, is_complete, intake) {
            Some(logged) if logged.request.is_some() || !has_request(&detailed) => vec![logged],
            _ => detailed,
        };

        let own_id = self.id();
        let is_alone = found.len() == 1;
        let is_whole = is_complete && is_alone && has_request(&found);
        let mut alerts = Vec::new();
        for alert in found {
            let id = if is_alone {
                own_id.clone()
            } else {
                format!("{own_id}/{}", alert.id)
            };
            alerts.push(self.described(alert, id));
        }
        Recovered { alerts, is_whole }
    }
}

/// The alert that a log format or the field map finds in a record, if it has anything to replay.
fn logged_alert(details: &Details, is_complete: bool, intake: Intake) -> Option<Alert> {
    if details.have_names_of_their_own() && intake.reading.field_map.is_empty() {
        return None;
    }
    let mut alert = intake.alert_in(details.0)?;
    if alert.request.is_none() && alert.rule.fragments.is_empty() {
        return None;
    }
    if !is_complete && let Some(request) = &mut alert.request {
        target::mark_all(request, Fidelity::Cut);
    }
    Some(alert)
}

fn has_request(alerts: &[Alert]) -> bool {
    alerts.iter().any(|alert| alert.request.is_some())
}

/// The event's row in an alert's query.
///
/// A rule that raises an alert for each event replaces the query with one that unpacks that row.
fn compressed_row(query: &str, decoder: Decoder) -> Option<Value> {
    let (_, table) = query.split_once("datatable(compressedRec: string)")?;
    let (encoded, _) = table.trim_start().strip_prefix("['")?.split_once('\'')?;
    let packed = BASE64_STANDARD.decode(encoded).ok()?;
    let mut row = Vec::new();
    // A row that the limit cuts is not JSON, so none is read in part.
    ZlibDecoder::new(packed.as_slice())
        .take(LARGEST_ROW)
        .read_to_end(&mut row)
        .ok()?;
    json::parse(&decoder.text(&row)).ok()
}
