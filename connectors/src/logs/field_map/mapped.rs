//! Reads one record by a field map.

use sentinelsandbox_model::{Alert, Fidelity, Part, Request, Rule};
use serde_json::Value;

use super::parts::{FieldMap, SINGLE_HEADERS};
use crate::logs::entry::{http_status, is_blocking};
use crate::logs::{detect, matched, values};
use crate::record::aggregate::forget_outcome;
use crate::record::{Decoder, JsonFields, class, headers, target};

/// The record's alert: its mapped fields, laid over whatever a known log format finds in it.
pub fn read(record: JsonFields, map: &FieldMap, decoder: Decoder) -> Option<Alert> {
    let mapped = MappedRecord { record, map };
    let detected = mapped
        .log(decoder)
        .or_else(|| detect::from_fields(record, decoder));
    if !map.keys().any(|part| mapped.has(part)) {
        return detected;
    }
    let mut alert = detected.unwrap_or_default();
    mapped.describe(&mut alert);
    mapped.describe_rule(&mut alert.rule);
    if finds_request(record, map) || alert.request.is_some() {
        mapped.fill_request(alert.request.get_or_insert_default());
    }
    mapped.keep_unpaired_values(&mut alert);
    Some(alert)
}

/// Whether the record has a field that the map takes for request text.
pub fn finds_request(record: JsonFields, map: &FieldMap) -> bool {
    let mapped = MappedRecord { record, map };
    ["url", "path", "query", "headers", "body"]
        .iter()
        .any(|part| mapped.has(part))
}

/// A record, whose fields are looked up by the part of an alert that they hold.
struct MappedRecord<'a> {
    record: JsonFields<'a>,
    map: &'a FieldMap,
}

impl MappedRecord<'_> {
    /// A part's field, even if it is empty.
    fn field(&self, part: &str) -> Option<&Value> {
        self.record.get(self.map.get(part)?)
    }

    /// A part's field, unless it is empty. Splunk and Shuffle write a missing field as an empty
    /// one.
    fn value(&self, part: &str) -> Option<&Value> {
        self.field(part).filter(|value| *value != "")
    }

    fn has(&self, part: &str) -> bool {
        self.value(part).is_some()
    }

    fn is_blank(&self, part: &str) -> bool {
        self.field(part).is_some_and(|value| value == "")
    }

    /// A part's one value, unless it is empty.
    fn text(&self, part: &str) -> Option<String> {
        self.record.first(&[self.map.get(part)?])
    }

    /// All of a part's values that are not empty.
    fn texts(&self, part: &str) -> Vec<String> {
        let Some(field) = self.map.get(part) else {
            return Vec::new();
        };
        let mut texts = self.record.texts(field);
        texts.retain(|text| !text.is_empty());
        texts
    }

    /// The alert in the field that is mapped as a whole log record.
    fn log(&self, decoder: Decoder) -> Option<Alert> {
        match self.value("log")? {
            Value::String(text) => Some(detect::from_text(text, decoder)?.alert),
            fields => detect::from_fields(JsonFields(fields), decoder),
        }
    }

    /// Replaces a value with a part's text, if the record has that part.
    fn overwrite(&self, value: &mut Option<String>, part: &str) {
        if let Some(text) = self.text(part) {
            *value = Some(text);
        }
    }

    fn describe(&self, alert: &mut Alert) {
        if let Some(id) = self.text("id") {
            alert.id = id;
        }
        self.overwrite(&mut alert.time, "time");
        self.overwrite(&mut alert.source_ip, "source_ip");
        if let Some(blocked) = self.text("blocked").and_then(is_blocked) {
            alert.blocked = Some(blocked);
        }
        if let Some(status) = self.text("status").as_deref().and_then(http_status) {
            alert.status = Some(status);
        }
    }

    fn describe_rule(&self, rule: &mut Rule) {
        if let Some(id) = self.text("rule_id") {
            if !rule.fired.iter().any(|fired| fired.id == id) {
                rule.fired.clear();
            }
            rule.id = id;
        }
        self.overwrite(&mut rule.name, "rule_name");
        if let Some(stated) = self.text("class") {
            // Words that name no class of ours are kept as they are.
            rule.class = Some(class::of_words(&stated).unwrap_or(&stated).to_owned());
        } else if rule.class.is_none() {
            let implied =
                class::of_rule_id(&rule.id).or_else(|| class::of_words(rule.name.as_deref()?));
            rule.class = implied.map(str::to_owned);
        }
        if self.has("matched") {
            rule.matched = self.texts("matched");
        }
    }

    fn fill_request(&self, request: &mut Request) {
        self.overwrite(&mut request.method, "method");
        self.fill_headers(request);
        self.fill_target(request);
        self.fill_body(request);
    }

    fn fill_headers(&self, request: &mut Request) {
        if let Some(field) = self.value("headers") {
            if target::has_partial_headers(request) {
                request.fidelity.remove(&Part::Headers);
            }
            let found = headers::in_any_shape(field);
            request.headers = Some(found.headers);
            if !found.is_understood {
                request.mark(Part::Headers, Fidelity::Altered);
            }
        }
        for (part, header) in SINGLE_HEADERS {
            target::add_header(request, header, self.text(part));
        }
    }

    fn fill_target(&self, request: &mut Request) {
        if let Some(url) = self.text("url") {
            let from_url = target::request_for(&url);
            let host = from_url.header_values("host").next().map(str::to_owned);
            target::add_header(request, "Host", host);
            request.path = from_url.path;
            // Some logs keep the query in a field of its own, beside a URL that lacks it.
            if url.contains('?') || request.query.is_none() {
                request.query = from_url.query;
            }
        }
        self.overwrite(&mut request.path, "path");
        if let Some(query) = self.text("query") {
            request.query = Some(query.strip_prefix('?').unwrap_or(&query).to_owned());
        } else if self.is_blank("query") && request.path.is_some() {
            request.query.get_or_insert_default();
        }
    }

    fn fill_body(&self, request: &mut Request) {
        if let Some(body) = self.text("body") {
            request.body = Some(body);
            matched::doubt_body_of_unknown_length(request);
        } else if let Some(parsed) = self.value("body") {
            // Whatever parsed it has dropped repeated keys, where an attack may have been.
            request.body = Some(parsed.to_string());
            request.mark(Part::Body, Fidelity::Altered);
        } else if self.is_blank("body") && request.method.is_some() && !request.announces_body() {
            request.body.get_or_insert_default();
        }
    }

    /// Keeps, as loose values, the several values of a part of which a request has one.
    ///
    /// They cannot be paired up into requests. So they are replayed, but clear nothing.
    fn keep_unpaired_values(&self, alert: &mut Alert) {
        let header_parts = SINGLE_HEADERS.map(|(part, _)| part);
        for part in ["method", "url", "path", "query"]
            .into_iter()
            .chain(header_parts)
        {
            if !self.has(part) || self.text(part).is_some() {
                continue;
            }
            forget_outcome(alert);
            for text in self.texts(part) {
                let mut loose = values::of_request(&request_with_only(part, text));
                loose.retain(|(_, value)| !value.is_empty());
                alert.rule.fragments.extend(loose);
            }
            let request = alert.request.get_or_insert_default();
            for any_part in Part::ALL {
                request.mark(any_part, Fidelity::Altered);
            }
        }
    }
}

/// A request that has only this one part.
fn request_with_only(part: &str, text: String) -> Request {
    let mut request = Request::default();
    if let Some((_, header)) = SINGLE_HEADERS.iter().find(|(known, _)| *known == part) {
        target::add_header(&mut request, header, Some(text));
    } else if part == "query" {
        request.query = Some(text);
    } else {
        request = target::request_for(&text);
    }
    request
}

/// Whether the request was stopped, by a field that holds `true`, `false` or a WAF's action.
fn is_blocked(word: String) -> Option<bool> {
    match word.to_lowercase().parse() {
        Ok(flag) => Some(flag),
        Err(_) => is_blocking(Some(word)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::logs::field_map::validate;

    fn map(parts: Value) -> FieldMap {
        serde_json::from_value(parts).unwrap()
    }

    fn alert(parts: Value, record: Value) -> Alert {
        read(JsonFields(&record), &map(parts), Decoder::Lossy).unwrap()
    }

    #[test]
    fn a_bad_map_is_told_all_its_problems() {
        let message = validate(&map(json!({"uri": "a", "body": " ", "url": "b"})))
            .unwrap_err()
            .0;
        assert!(
            message.contains("`body` names no field; `uri` is not a part"),
            "{message}"
        );
    }

    #[test]
    fn mapped_fields_make_an_alert() {
        let parts = json!({"id": "n", "url": "r.u", "query": "r.q", "rule_id": "sig", "blocked": "act", "status": "code"});
        let record = json!({"n": 7, "r": {"u": "https://h/p", "q": "?a=%27"}, "sig": "942100", "act": "Deny", "code": "403"});
        let expected = json!({
            "id": "7", "blocked": true, "status": 403, "rule": {"id": "942100", "class": "sqli"},
            "request": {"path": "/p", "query": "a=%27", "headers": [["Host", "h"]], "fidelity": {"headers": "partial"}},
        });
        assert_eq!(alert(parts, record), Alert::from_json(expected).unwrap());
    }

    #[test]
    fn a_mapped_field_outranks_a_detected_one_and_leaves_the_rest() {
        let record =
            json!({"http_method": "GET", "uri_path": "/p", "uri_query": "a=1", "wire": "a=2"});
        let request = alert(json!({"query": "wire"}), record).request.unwrap();
        assert_eq!(
            (request.path.as_deref(), request.query.as_deref()),
            (Some("/p"), Some("a=2"))
        );
    }

    #[test]
    fn headers_read_alike_in_every_shape() {
        for shape in [
            json!({"A": "1", "B": ["x: y"]}),
            json!([["A", 1], ["B", "x: y"]]),
            json!([{"name": "A", "value": "1"}, {"B": "x: y"}]),
            json!(["A: 1", "B: x: y"]),
            json!("A: 1\r\nB: x: y\r\n"),
            json!(r#"{"A": "1", "B": "x: y"}"#),
        ] {
            let request = alert(json!({"headers": "h"}), json!({"h": shape}))
                .request
                .unwrap();
            assert_eq!(
                json!(request.headers),
                json!([["A", "1"], ["B", "x: y"]]),
                "{shape}"
            );
            assert_eq!(request.fidelity_of(Part::Headers), Fidelity::Exact);
        }
    }

    #[test]
    fn a_header_that_repeats_in_json_text_keeps_every_value() {
        let request = alert(
            json!({"headers": "h"}),
            json!({"h": r#"{"A": "1", "A": "2"}"#}),
        )
        .request
        .unwrap();
        assert_eq!(request.header_values("a").collect::<Vec<_>>(), ["1", "2"]);
    }

    #[test]
    fn several_urls_are_replayed_by_their_values_and_not_as_addresses() {
        let alert = alert(
            json!({"url": "u"}),
            json!({"u": ["http://10.0.0.1/?a=1%27", "/p"]}),
        );
        assert_eq!(
            json!(alert.rule.fragments),
            json!([["value:a", "1'"], ["value:path", "p"]])
        );
    }

    #[test]
    fn a_mapped_body_is_whole_only_if_its_length_is_known() {
        let parts = json!({"method": "m", "body": "b", "content_length": "n", "matched": "at"});
        for (length, missing) in [
            (json!(3), &[][..]),
            (json!(4), &[Part::Body]),
            (json!(""), &[Part::Body]),
        ] {
            let record = json!({"m": "POST", "b": "a=1", "n": length, "at": "body"});
            assert_eq!(alert(parts.clone(), record).missing_parts(), missing);
        }
    }

    #[test]
    fn a_doubtful_field_cannot_clear_an_alert() {
        let missing = |field: &str, value: Value| {
            let mut record = json!({"m": "GET", "u": "/", "h": {}, "b": ""});
            record[field] = value;
            alert(
                json!({"method": "m", "url": "u", "headers": "h", "body": "b"}),
                record,
            )
            .missing_parts()
        };
        assert_eq!(missing("m", json!("GET")), []);
        assert_eq!(missing("m", json!("POST")), [Part::Body]);
        assert_eq!(missing("b", json!({"parsed": 1})), [Part::Body]);
        assert_eq!(missing("h", json!("no header")), [Part::Headers]);
        assert_eq!(missing("u", json!(["/a", "/b"])), Part::ALL);
    }
}
