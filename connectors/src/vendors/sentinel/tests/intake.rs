//! The alerts in the bodies that Sentinel sends.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::ZlibEncoder;
use sentinelsandbox_model::{Alert, Part};
use serde_json::{Value, json};

use crate::intake::{Reading, Received};
use crate::testing::{only_alert, receive, refusal, sample};
use crate::vendors::sentinel::VENDOR;

const EXTENDED: &str = "/object/properties/alerts/0/properties/additionalData";

fn document(number: &str) -> Value {
    serde_json::from_str(&sample("sentinel", number)).unwrap()
}

fn alerts(body: impl ToString) -> Vec<Alert> {
    receive("sentinel", body)
        .into_iter()
        .map(|received| received.alert)
        .collect()
}

fn target(alert: &Alert) -> Option<String> {
    let request = alert.request.as_ref()?;
    Some(format!(
        "{}?{}",
        request.path.as_ref()?,
        request.query.as_ref()?
    ))
}

/// An incident with no entities, and one alert that has these properties.
fn incident_with(extended: Value) -> Value {
    let mut incident = document("05");
    *incident.pointer_mut(EXTENDED).unwrap() = extended;
    incident
}

fn with_details(details: &Value) -> Value {
    incident_with(json!({"Event Grouping": "AlertPerEvent", "Custom Details": details.to_string()}))
}

fn packed(row: &Value) -> String {
    let mut bytes = Vec::new();
    ZlibEncoder::new(row.to_string().as_bytes(), Compression::fast())
        .read_to_end(&mut bytes)
        .unwrap();
    format!(
        "let alertedEvent = datatable(compressedRec: string)\n['{}']\n| extend",
        BASE64_STANDARD.encode(bytes)
    )
}

/// What our own analytics rule sends for a harmless search.
fn harmless() -> Value {
    json!({
        "RequestUri": ["/search?q=O%27Brien"], "HttpMethod": ["GET"], "Hostname": ["shop.example.com"],
        "RuleId": ["942100"], "MatchedVariable": ["ARGS:q"], "TransactionId": ["t1"], "Action": ["Blocked"],
        "MatchedData": ["Matched Data: s&sos found within ARGS:q: O'Brien"], "ClientIp": ["203.0.113.9"],
    })
}

#[test]
fn a_stock_rule_s_request_is_its_url_entity() {
    let [Received { alert, origin }] = &receive("sentinel", sample("sentinel", "01"))[..] else {
        panic!()
    };
    assert_eq!(
        target(alert).unwrap(),
        "/products?id=1%27%20OR%20%271%27%3D%271"
    );
    assert_eq!(alert.rule.class.as_deref(), Some("sqli"));
    assert_eq!(alert.missing_parts(), [Part::Headers, Part::Body]);
    assert_eq!(
        json!(origin),
        json!({"incident": document("01")["object"]["id"]})
    );
    assert_eq!(
        alerts(&document("01")["object"]),
        std::slice::from_ref(alert)
    );
}

#[test]
fn the_compressed_row_comes_first_and_the_details_stand_in_for_a_broken_one() {
    let [Received { alert, origin }] = &receive("sentinel", sample("sentinel", "02"))[..] else {
        panic!()
    };
    assert_eq!(
        (alert.id.as_str(), &origin["whole_alert"]),
        ("2e57c215-e1ba-57ae-a323-22bd9775d26e", &alert.id)
    );
    assert_eq!(target(alert).unwrap(), "/download?file=../../etc/passwd");
    assert_eq!(
        (alert.rule.id.as_str(), &alert.rule.matched[..]),
        ("930110", &["ARGS:file".to_owned()][..])
    );

    let too_large = packed(&json!({"RequestUri": "/large", "MatchedData": "a".repeat(300_000)}));
    for query in [
        too_large,
        packed(&harmless())[..90].to_owned(),
        "datatable(compressedRec: string)['AAAA']".into(),
    ] {
        let mut incident = document("02");
        incident.pointer_mut(EXTENDED).unwrap()["Query"] = json!(query);
        let [fallback] = &alerts(incident)[..] else {
            panic!()
        };
        assert_eq!(
            (&fallback.id, target(fallback), fallback.rule.matched.len()),
            (&alert.id, target(alert), 0)
        );
    }
}

#[test]
fn an_alert_trigger_gives_an_alert_with_no_incident() {
    let [Received { alert, origin }] = &receive("sentinel", sample("sentinel", "03"))[..] else {
        panic!()
    };
    assert_eq!(alert.id, "c5fdee3c-ce7a-5f9e-a68c-1c1eac8f4cfe");
    assert_eq!(
        target(alert).unwrap(),
        "/search?q=%3Cscript%3Ealert(1)%3C%2Fscript%3E"
    );
    assert_eq!(
        (alert.rule.class.as_deref(), &alert.rule.matched[..]),
        (Some("xss"), &["ARGS_GET:q".to_owned()][..])
    );
    assert_eq!(
        (alert.source_ip.as_deref(), origin.get("incident")),
        (Some("203.0.113.88"), None)
    );
}

#[test]
fn uneven_details_are_all_replayed_and_none_can_be_cleared() {
    let all = alerts(sample("sentinel", "04"));
    let targets: Vec<_> = all
        .iter()
        .map(|alert| target(alert).unwrap_or_default())
        .collect();
    let from_details = [
        "/products?id=1' OR '1'='1",
        "/login?",
        "/download?file=..%2F..%2Fetc%2Fpasswd",
        "",
    ];
    assert_eq!(targets[..4], from_details);
    assert_eq!(targets[4..], ["/items?id=1%27%20OR%20%271%27%3D%271"]);
    assert_eq!(
        all[3].rule.fragments,
        [("ARGS:username".to_owned(), "' OR '1'='1".to_owned())]
    );
    assert!(all.iter().all(|alert| !alert.missing_parts().is_empty()));
    assert!(
        all.iter()
            .flat_map(|alert| &alert.request)
            .all(|request| request.method.is_none())
    );
    assert_eq!(
        all.iter()
            .map(|alert| &alert.id)
            .collect::<std::collections::HashSet<_>>()
            .len(),
        all.len()
    );
}

#[test]
fn an_incident_with_no_request_is_an_ordinary_alert() {
    let alert = only_alert("sentinel", sample("sentinel", "05"));
    assert_eq!(
        (&alert["id"], &alert["request"]),
        (&json!("e6371f14-93d8-5b7b-a4cd-1a7aad41c8c3"), &Value::Null)
    );

    let mut made_by_hand = document("05");
    made_by_hand["object"]["properties"]["alerts"] = json!([]);
    assert_eq!(
        only_alert("sentinel", &made_by_hand)["id"],
        made_by_hand["object"]["name"]
    );
}

#[test]
fn our_own_rule_s_request_is_whole_in_its_row_and_in_its_details() {
    let row: Value = harmless()
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, values)| (name, values[0].clone()))
        .collect();
    let from_row = alerts(incident_with(
        json!({"Event Grouping": "AlertPerEvent", "Query": packed(&row)}),
    ));
    assert_eq!(from_row, alerts(with_details(&harmless())));
    let [alert] = &from_row[..] else { panic!() };
    assert_eq!((alert.missing_parts(), alert.blocked), (vec![], Some(true)));
    assert_eq!(
        alert.request.as_ref().unwrap().header_values("host").next(),
        Some("shop.example.com")
    );
}

#[test]
fn any_doubt_about_the_details_keeps_them_from_being_cleared() {
    let changed = |changes: Value| {
        let mut details = harmless();
        details
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        with_details(&details)
    };
    for (case, incident) in [
        incident_with(json!({"Search Query Results Overall Count": "2", "Custom Details": harmless().to_string()})),
        incident_with(json!({"Custom Details": harmless().to_string()})),
        changed(json!({"RequestUri": [format!("/search?q={}", "a".repeat(1700))]})),
        changed(json!({"HttpMethod": ["POST"]})),
        changed(json!({"HttpMethod": ["GET", "POST"]})),
        changed(json!({"TransactionId": ["t1", "t2"]})),
        changed(json!({"RuleId": ["942100", "941100"]})),
        changed(json!({"MatchedVariable": [r#"["ARGS:q","REQUEST_COOKIES:id"]"#]})),
        changed(json!({"MatchedVariable": ["CookieValue:id"]})),
        changed(json!({"MatchedVariable": [""], "MatchedData": [""]})),
        changed(json!({"MatchedVariable": [], "MatchedData": ["x found within ARGS:q: y"]})),
        changed(json!({"Matches": ["[{\"matchVariableName\":\"Cook"]})),
        changed(json!({"RequestUri": ["/search"], "MatchedVariable": ["QueryParamValue:q"], "MatchedData": ["x"]})),
    ]
    .iter()
    .enumerate()
    {
        let all = alerts(incident);
        assert!(!all.is_empty() && all.iter().all(|alert| !alert.missing_parts().is_empty()), "case {case}");
    }
}

#[test]
fn an_admin_s_field_map_reads_other_names() {
    let reading = Reading {
        field_map: [("url".to_owned(), "Link".to_owned())].into(),
        ..Reading::default()
    };
    let all = VENDOR
        .receive(
            with_details(&json!({"Link": ["/p?a=1"]}))
                .to_string()
                .as_bytes(),
            &reading,
        )
        .unwrap();
    assert_eq!(target(&all[0].alert).unwrap(), "/p?a=1");
}

#[test]
fn an_update_repeats_the_old_alerts_exactly_and_adds_the_new() {
    let (created, merged) = (document("01"), document("04"));
    let mut updated = created.clone();
    updated["incidentUpdates"] = merged["incidentUpdates"].clone();
    updated["incidentUpdates"]["alerts"][0]["properties"]["timeGenerated"] =
        json!("2026-06-03T15:00:00Z");
    let entities = updated["object"]["properties"]["relatedEntities"]
        .as_array_mut()
        .unwrap();
    entities.push(merged["object"]["properties"]["relatedEntities"][1].clone());
    entities.push(json!({"kind": "Ip", "properties": {"address": "203.0.113.99"}}));

    let after = alerts(updated);
    assert_eq!((after.len(), &after[..1]), (3, &alerts(created)[..]));
}

#[test]
fn only_an_update_that_we_alone_caused_gives_no_alerts() {
    let count = |updates: Value| {
        let mut incident = document("01");
        incident["incidentUpdates"] = updates;
        alerts(incident).len()
    };
    let comment = |message: &str| json!([{"properties": {"message": message}}]);
    let label = json!([{"labelName": "SentinelSandbox:INCONCLUSIVE"}]);
    assert_eq!(
        count(json!({"comments": comment("<p>SentinelSandbox: INCONCLUSIVE.</p>")})),
        0
    );
    assert_eq!(count(json!({"labels": label, "alerts": []})), 0);
    assert_eq!(
        count(json!({"labels": label, "comments": comment("Ask SentinelSandbox: again")})),
        1
    );
    assert_eq!(
        count(json!({"labels": label, "alerts": document("01")["object"]["properties"]["alerts"]})),
        1
    );
    assert_eq!(count(json!({"updatedFields": ["Status"]})), 1);
}

#[test]
fn every_sample_is_recognised_and_an_empty_run_gets_a_hint() {
    assert!(
        ["01", "02", "03", "04", "05"]
            .iter()
            .all(|number| (VENDOR.recognises)(&document(number)))
    );
    assert!(!(VENDOR.recognises)(
        &json!({"SystemAlertId": "planted", "url": {"original": "/?id=1'--"}})
    ));
    for body in ["", "{}", "null"] {
        assert!(refusal("sentinel", body).contains("Run Trigger"));
    }
}
