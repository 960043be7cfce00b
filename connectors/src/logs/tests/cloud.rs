//! The logs of the cloud WAFs.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;

#[test]
fn aws_reads_alike_from_its_log_and_from_sentinel_s_table() {
    let headers = json!([{"name": "Host", "value": "h"}, {"name": "X-A", "value": "1 or 1"}]);
    let details = json!([{"conditionType": "SQL_INJECTION", "location": "HEADER", "matchedFieldName": "x-a"}]);
    let request = json!({"httpMethod": "GET", "uri": "/p", "args": "a=1", "headers": headers, "requestId": "r1"});
    let logged = json!({"action": "BLOCK", "terminatingRuleId": "t", "terminatingRuleMatchDetails": details, "httpRequest": request});
    let row = json!({
        "Action": "BLOCK", "TerminatingRuleId": "t", "TerminatingRuleMatchDetails": details.to_string(),
        "HttpMethod": "GET", "Uri": "/p", "Args": "a=1", "Headers": headers.to_string(), "RequestId": "r1",
    });
    let found = alert(logged);
    assert_has(
        &found,
        json!({"/rule/matched": ["header:x-a"], "/rule/class": "sqli", "/request/body": "", "/blocked": true}),
    );
    assert_eq!(found, alert(row));
}

#[test]
fn aws_counts_and_redactions_are_kept() {
    let details =
        json!([{"conditionType": "XSS", "location": "BODY", "matchedData": ["<", "svg"]}]);
    let found = alert(json!({
        "action": "ALLOW", "terminatingRuleId": "Default_Action",
        "ruleGroupList": [{"nonTerminatingMatchingRules": [{"ruleId": "c", "ruleMatchDetails": details}]}],
        "httpRequest": {"httpMethod": "GET", "uri": "/", "args": "REDACTED", "headers": [{"name": "Host", "value": "h"}]},
    }));
    assert_has(
        &found,
        json!({"/rule/id": "c", "/rule/class": "xss", "/blocked": false, "/request/body": null}),
    );
    assert_eq!(found.missing_parts(), [Part::Body]);
}

#[test]
fn the_gateway_s_three_spellings_read_alike_and_join_its_access_log() {
    let data = "{union found within [ARGS:q:1 union]}";
    let properties = json!({"requestUri": "/p", "ruleId": "942100", "details": {"data": data}, "transactionId": "t"});
    let found = alert(json!({"properties": properties}));
    assert_eq!(
        found,
        alert(
            json!({"requestUri_s": "/p", "ruleId_s": "942100", "details_data_s": data, "transactionId_g": "t"})
        )
    );
    assert_eq!(
        found,
        alert(
            json!({"RequestUri": "/p", "RuleId": "942100", "DetailedData": data, "TransactionId": "t"})
        )
    );
    let access = alert(
        json!({"originalRequestUriWithArgs_s": "/p", "httpMethod_s": "POST", "transactionId_g": "t"}),
    );
    let expected =
        json!({"/request/method": "POST", "/rule/fragments": [["ARGS_POST:q", "1 union"]]});
    assert_has(&joined(vec![found, access])[0], expected);
}

#[test]
fn front_door_quotes_only_what_its_url_does_not_hold() {
    let matches = json!([
        {"matchVariableName": "QueryParamValue:q", "matchVariableValue": "a"},
        {"matchVariableName": "CookieValue:c", "matchVariableValue": "' or 1"},
    ]);
    let found = alert(json!({
        "requestUri_s": "https://h:443/p?q=a", "ruleName_s": "Set-2.1-SQLI-942100", "details_matches_s": matches.to_string(),
    }));
    assert_has(
        &found,
        json!({"/request/query": "q=a", "/rule/fragments": [["REQUEST_COOKIES:c", "' or 1"]]}),
    );
    assert_eq!(found.missing_parts(), [Part::Headers, Part::Body]);
}

#[test]
fn cloudflare_tells_an_empty_query_from_one_left_out() {
    let mut event = json!({"RayID": "r", "ClientRequestPath": "/p", "Description": "XSS probe", "Action": "block"});
    assert_has(
        &alert(event.clone()),
        json!({"/request/query": null, "/rule/class": "xss", "/blocked": true}),
    );
    for (logged, query) in [("", ""), ("?a=%27", "a=%27")] {
        event["ClientRequestQuery"] = logged.into();
        assert_has(&alert(event.clone()), json!({"/request/query": query}));
    }
}

#[test]
fn cloud_armor_s_previewed_rule_is_read() {
    let preview = json!({"preconfiguredExprIds": ["owasp-crs-v030301-id942260-sqli"], "matchedFieldType": "ARG_VALUES", "matchedFieldName": "q"});
    let found = alert(json!({
        "httpRequest": {"requestMethod": "GET", "requestUrl": "https://h/p?q=1"},
        "jsonPayload": {"enforcedSecurityPolicy": {"outcome": "ACCEPT"}, "previewSecurityPolicy": preview},
    }));
    assert_has(
        &found,
        json!({"/rule/class": "sqli", "/rule/matched": ["ARGS:q"], "/blocked": false}),
    );
}

#[test]
fn akamai_s_lists_are_paired_by_position() {
    let list = |items: [&str; 2]| {
        items
            .map(|item| BASE64_STANDARD.encode(item).replace('=', "%3d"))
            .join("%3b")
    };
    let found = alert(json!({
        "attackData": {
            "rules": list(["XSS-ANOMALY", "950004"]), "ruleTags": list(["", "WEB_ATTACK/XSS"]),
            "ruleSelectors": list(["", "ARGS:a"]), "ruleData": list(["score", "<svg>"]), "ruleActions": list(["deny", "alert"]),
        },
        "httpMessage": {"method": "POST", "path": "/p", "query": "", "requestHeaders": "Accept%3a%20a+b%0d%0a"},
    }));
    assert_has(
        &found,
        json!({"/rule/id": "950004", "/rule/fragments": [["ARGS_POST:a", "<svg>"]], "/blocked": true}),
    );
    assert_has(&found, json!({"/request/headers": [["Accept", "a+b"]]}));
}

#[test]
fn suricata_s_payload_counts_only_if_it_is_the_same_request() {
    let event = |key: &str, payload: &str| {
        alert(
            json!({"event_type": "alert", "flow_id": 7, "tx_id": 1, "http": {"url": "/p", "http_method": "GET"}, key: payload}),
        )
    };
    let sent = |path: &str| format!("GET {path} HTTP/1.1\r\nHost: h\r\n\r\n");
    assert_eq!(
        event("payload", &BASE64_STANDARD.encode(sent("/p"))).missing_parts(),
        []
    );
    assert_has(
        &event("payload", &BASE64_STANDARD.encode(sent("/earlier"))),
        json!({"/id": "7-1", "/request/path": "/p"}),
    );
    assert_eq!(
        event("payload_printable", &sent("/p")).missing_parts(),
        Part::ALL
    );
}
