//! Reads the parts of an alert from the fields that a map names.

mod headers;

use std::collections::BTreeMap;

use sentinelsandbox_engine::{Alert, Fidelity, Part, Request};
use serde_json::Value;

use self::headers::collect_headers;
use crate::fields::Fields;
use crate::unreadable::Unreadable;
use crate::{class, logs, target};

/// Each part of an alert, and the dotted name of the field that holds it.
pub type FieldMap = BTreeMap<String, String>;

const LABELS: [&str; 9] = [
    "id",
    "time",
    "source_ip",
    "blocked",
    "status",
    "rule_id",
    "rule_name",
    "class",
    "matched",
];
const REQUEST_PARTS: [&str; 7] = ["log", "method", "url", "path", "query", "headers", "body"];
const SINGLE_HEADERS: [(&str, &str); 5] = [
    ("host", "Host"),
    ("user_agent", "User-Agent"),
    ("referer", "Referer"),
    ("cookie", "Cookie"),
    ("content_type", "Content-Type"),
];

/// Reports every problem in a map at once.
pub fn validate(map: &FieldMap) -> Result<(), Unreadable> {
    let parts: Vec<_> = LABELS
        .into_iter()
        .chain(REQUEST_PARTS)
        .chain(SINGLE_HEADERS.map(|(part, _)| part))
        .collect();
    let problem = |(part, field): (&String, &String)| match parts.contains(&part.as_str()) {
        false => Some(format!("`{part}` is not a part of an alert")),
        true => field
            .trim()
            .is_empty()
            .then(|| format!("`{part}` names no field")),
    };
    let problems: Vec<_> = map.iter().filter_map(problem).collect();
    if problems.is_empty() {
        return Ok(());
    }
    Err(Unreadable(format!(
        "field_map: {}. The parts are: {}",
        problems.join("; "),
        parts.join(", ")
    )))
}

/// The record's alert: the mapped fields that it has, laid over whatever a known log format finds in it.
pub fn read(record: Fields, map: &FieldMap) -> Option<Alert> {
    let mapped = Mapped { record, map };
    let detected = mapped.log().or_else(|| logs::from_fields(record));
    if !map.keys().any(|part| mapped.value(part).is_some()) {
        return detected;
    }
    let has_request = finds_request(record, map);
    let mut alert = detected.unwrap_or_default();
    mapped.label(&mut alert);
    if has_request || alert.request.is_some() {
        mapped.fill(alert.request.get_or_insert_default());
    }
    mapped.keep_unpaired(&mut alert);
    Some(alert)
}

/// Whether the record has a field that the map takes for request text.
pub fn finds_request(record: Fields, map: &FieldMap) -> bool {
    ["url", "path", "query", "headers", "body"]
        .iter()
        .any(|part| Mapped { record, map }.value(part).is_some())
}

struct Mapped<'a> {
    record: Fields<'a>,
    map: &'a FieldMap,
}

impl Mapped<'_> {
    /// Splunk and Shuffle both write a missing field as an empty one.
    fn value(&self, part: &str) -> Option<&Value> {
        self.record
            .get(self.map.get(part)?)
            .filter(|value| *value != "")
    }

    fn texts(&self, part: &str) -> Vec<String> {
        let texts = self
            .map
            .get(part)
            .map(|field| self.record.texts(field))
            .unwrap_or_default();
        texts.into_iter().filter(|text| !text.is_empty()).collect()
    }

    fn text(&self, part: &str) -> Option<String> {
        self.record.first(&[self.map.get(part)?])
    }

    fn is_blank(&self, part: &str) -> bool {
        self.map
            .get(part)
            .and_then(|field| self.record.get(field))
            .is_some_and(|value| value == "")
    }

    fn log(&self) -> Option<Alert> {
        let log = self.value("log")?;
        log.as_str()
            .map_or_else(|| logs::from_fields(Fields(log)), logs::from_text)
    }

    fn label(&self, alert: &mut Alert) {
        alert.id = self.text("id").unwrap_or_else(|| alert.id.clone());
        alert.time = self.text("time").or(alert.time.take());
        alert.source_ip = self.text("source_ip").or(alert.source_ip.take());
        alert.blocked = self
            .text("blocked")
            .and_then(|word| is_blocked(&word))
            .or(alert.blocked);
        let status = self.text("status").and_then(|status| status.parse().ok());
        alert.status = status
            .filter(|status| (100..600).contains(status))
            .or(alert.status);

        let rule = &mut alert.rule;
        rule.id = self.text("rule_id").unwrap_or_else(|| rule.id.clone());
        rule.name = self.text("rule_name").or(rule.name.take());
        let stated = self
            .text("class")
            .map(|words| class::of_words(&words).map_or(words, str::to_owned));
        let implied =
            class::of_rule_id(&rule.id).or_else(|| class::of_words(rule.name.as_deref()?));
        rule.class = stated.or(rule.class.take()).or(implied.map(str::to_owned));
        if self.value("matched").is_some() {
            rule.matched = self.texts("matched");
        }
    }

    fn fill(&self, request: &mut Request) {
        request.method = self.text("method").or(request.method.take());
        self.fill_headers(request);
        if let Some(url) = self.text("url") {
            let target = target::request_for(&url);
            target::add_header(
                request,
                "Host",
                target.header_values("host").next().map(str::to_owned),
            );
            request.path = target.path;
            // Some logs keep the query in a field of its own, beside a URL that lacks it.
            if url.contains('?') || request.query.is_none() {
                request.query = target.query;
            }
        }
        request.path = self.text("path").or(request.path.take());
        if let Some(query) = self.text("query") {
            request.query = Some(query.strip_prefix('?').unwrap_or(&query).to_owned());
        } else if self.is_blank("query") && request.path.is_some() {
            request.query.get_or_insert_default();
        }
        self.fill_body(request);
    }

    fn fill_headers(&self, request: &mut Request) {
        if let Some(logged) = self.value("headers") {
            if request.fidelity.get(&Part::Headers) == Some(&Fidelity::Partial) {
                request.fidelity.remove(&Part::Headers);
            }
            let headers = request.headers.insert(Vec::new());
            if !collect_headers(logged, headers) {
                request.mark(Part::Headers, Fidelity::Altered);
            }
        }
        for (part, header) in SINGLE_HEADERS {
            target::add_header(request, header, self.text(part));
        }
    }

    fn fill_body(&self, request: &mut Request) {
        if let Some(body) = self.text("body") {
            request.body = Some(body);
        } else if let Some(parsed) = self.value("body") {
            // Whatever parsed it has dropped repeated keys, where an attack may have been.
            request.body = Some(parsed.to_string());
            request.mark(Part::Body, Fidelity::Altered);
        } else if self.is_blank("body") && request.method.is_some() && !request.announces_body() {
            request.body.get_or_insert_default();
        }
    }

    /// Several values where a request has one cannot be paired up. They are replayed, but clear nothing.
    fn keep_unpaired(&self, alert: &mut Alert) {
        let parts = ["method", "url", "path", "query"]
            .into_iter()
            .chain(SINGLE_HEADERS.map(|(part, _)| part));
        for part in parts.filter(|part| self.value(part).is_some() && self.text(part).is_none()) {
            let values = self
                .texts(part)
                .into_iter()
                .flat_map(|text| logs::values_of(&request_of(part, text)));
            alert
                .rule
                .fragments
                .extend(values.filter(|(_, value)| !value.is_empty()));
            let request = alert.request.get_or_insert_default();
            Part::ALL
                .into_iter()
                .for_each(|part| request.mark(part, Fidelity::Altered));
        }
    }
}

/// A request that has only this one part.
fn request_of(part: &str, text: String) -> Request {
    let mut request = Request::default();
    match (
        part,
        SINGLE_HEADERS.iter().find(|(known, _)| *known == part),
    ) {
        (_, Some((_, header))) => target::add_header(&mut request, header, Some(text)),
        ("query", _) => request.query = Some(text),
        _ => request = target::request_for(&text),
    }
    request
}

fn is_blocked(word: &str) -> Option<bool> {
    word.to_lowercase()
        .parse()
        .ok()
        .or_else(|| logs::is_blocking(Some(word.to_owned())))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn map(parts: Value) -> FieldMap {
        serde_json::from_value(parts).unwrap()
    }

    fn alert(parts: Value, record: Value) -> Alert {
        read(Fields(&record), &map(parts)).unwrap()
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
