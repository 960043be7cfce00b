//! Front Door's firewall and access logs.

use serde_json::Value;

use super::{property, row};
use crate::fields::Fields;
use crate::logs::entry::{Entry, Hit};
use crate::logs::json::{elements, embedded};

/// Front Door's words for a place, and ours.
const PLACES: [(&str, &str); 10] = [
    ("QueryParamValue", "ARGS_GET"),
    ("QueryParamName", "ARGS_GET_NAMES"),
    ("CookieValue", "REQUEST_COOKIES"),
    ("CookieName", "REQUEST_COOKIES_NAMES"),
    ("HeaderValue", "REQUEST_HEADERS"),
    ("PostParamValue", "ARGS_POST"),
    ("PostParamName", "ARGS_POST_NAMES"),
    ("MultipartParamValue", "ARGS_POST"),
    ("JsonValue", "JSON"),
    ("InitialBodyContents", "REQUEST_BODY"),
];

pub fn read(record: Fields) -> Option<Entry> {
    let (id, rule) = (
        property(record, &["trackingReference"]),
        property(record, &["ruleName"]),
    );
    id.as_ref().or(rule.as_ref())?;
    let mut entry = row(record, id, &property(record, &["requestUri"])?);
    // In detection mode the action is only what the rule would have done.
    if property(record, &["policyMode"]).is_some_and(|mode| mode.eq_ignore_ascii_case("detection"))
    {
        entry.blocked = Some(false);
    }
    let matches = embedded(
        record,
        &[
            "properties.details.matches",
            "details.matches",
            "details_matches_s",
        ],
    );
    let mut hit = Hit::new(rule, property(record, &["details.msg"]), &[]);
    note_matches(&mut hit, &matches);
    entry
        .hits
        .extend((!hit.id.is_empty() || !hit.places.is_empty()).then_some(hit));
    Some(entry)
}

/// Notes each variable and value in a list of matches.
pub fn note_matches(hit: &mut Hit, matches: &Value) {
    for found in elements(matches) {
        hit.found(
            &place(&found.text("matchVariableName").unwrap_or_default()),
            found.text("matchVariableValue"),
        );
    }
}

/// A variable in the words of `rule.matched`. One that is not in Front Door's words stays as it is.
pub fn place(variable: &str) -> String {
    let (kind, name) = variable.split_at(variable.find(':').unwrap_or(variable.len()));
    let kind = PLACES
        .iter()
        .find(|(theirs, _)| *theirs == kind)
        .map_or(kind, |(_, ours)| ours);
    format!("{kind}{name}")
}
