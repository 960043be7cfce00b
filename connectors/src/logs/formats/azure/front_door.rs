//! Front Door's firewall and access logs.

use sentinelsandbox_model::Location;
use serde_json::Value;

use super::row::{self, property};
use crate::logs::entry::LogEntry;
use crate::logs::hit::RuleHit;
use crate::record::JsonFields;
use crate::record::json::{elements, embedded};

/// Front Door's word for each collection of variables, and ModSecurity's.
const COLLECTIONS: [(&str, &str); 10] = [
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
/// The fields that may hold the list of matches.
const MATCHES: [&str; 3] = [
    "properties.details.matches",
    "details.matches",
    "details_matches_s",
];

pub fn read(record: JsonFields) -> Option<LogEntry> {
    let id = property(record, &["trackingReference"]);
    let rule = property(record, &["ruleName"]);
    if id.is_none() && rule.is_none() {
        return None;
    }
    let mut entry = row::entry(record, id, &property(record, &["requestUri"])?);
    // In detection mode the action is only what the rule would have done.
    if let Some(mode) = property(record, &["policyMode"])
        && mode.eq_ignore_ascii_case("detection")
    {
        entry.blocked = Some(false);
    }
    let mut hit = RuleHit::new(rule, property(record, &["details.msg"]), &[]);
    note_matches(&mut hit, &embedded(record, &MATCHES));
    if !hit.id.is_empty() || !hit.locations.is_empty() {
        entry.hits.push(hit);
    }
    Some(entry)
}

/// Notes each variable and value in a list of matches.
pub fn note_matches(hit: &mut RuleHit, matches: &Value) {
    for found in elements(matches) {
        let variable = found.text("matchVariableName").unwrap_or_default();
        hit.note_match(&location(&variable), found.text("matchVariableValue"));
    }
}

/// A variable in the words of `rule.matched`. One that is not in Front Door's words is unchanged.
pub fn location(variable: &str) -> String {
    let location = Location::parse(variable);
    let collection = location.collection();
    match COLLECTIONS.iter().find(|(theirs, _)| *theirs == collection) {
        Some((_, ours)) => variable.replacen(collection, ours, 1),
        None => variable.to_owned(),
    }
}
