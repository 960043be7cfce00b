//! Known logs, in the shapes that vendors' exports and integrations give them.

use sentinelsandbox_model::Part;
use serde_json::{Value, json};

use super::{alert, assert_has, in_file};
use crate::testing::receive;

fn aws_record() -> Value {
    json!({
        "webaclId": "arn:aws:wafv2:eu-west-1:111122223333:regional/webacl/shop/1", "action": "BLOCK", "terminatingRuleId": "SQL",
        "terminatingRuleMatchDetails": [{"conditionType": "SQL_INJECTION", "location": "ALL_QUERY_ARGS"}],
        "httpRequest": {"requestId": "r1", "httpMethod": "GET", "uri": "/p", "args": "q=%27", "headers": [{"name": "Host", "value": "shop.example.com"}]},
    })
}

fn quoted(value: &Value) -> String {
    format!("\"{}\"", value.to_string().replace('"', "\"\""))
}

#[test]
fn every_export_of_an_aws_record_gives_the_same_alert() {
    let (record, expected) = (aws_record(), [alert(aws_record())]);
    let text = record.to_string();
    let documents = [
        json!({"messageType": "DATA_MESSAGE", "logEvents": [{"id": "1", "timestamp": 1, "message": text}]}),
        json!({"results": [[{"field": "@message", "value": text}, {"field": "@ptr", "value": "p"}]], "statistics": {"recordsMatched": 1.0}}),
        json!([{"@timestamp": "2026-06-03 09:07:02.000", "@message": record}]),
        json!({"integration": "aws", "aws": record}),
        json!({"rule": {"level": 3, "id": "80442"}, "decoder": {"name": "json"}, "data": {"aws": record}}),
    ];
    for document in documents {
        assert_eq!(in_file(&document.to_string()), expected, "{document}");
        assert_eq!(receive("generic", document)[0].alert, expected[0]);
    }
    let [details, request] =
        ["terminatingRuleMatchDetails", "httpRequest"].map(|key| quoted(&record[key]));
    for table in [
        format!(
            "@timestamp,@message\n2026-06-03 09:07:02.000,{}\n",
            quoted(&record)
        ),
        format!(
            "Action,Args,HttpRequest,TerminatingRuleId,TerminatingRuleMatchDetails,Uri\nBLOCK,,{request},SQL,{details},\n"
        ),
    ] {
        assert_eq!(in_file(&table), expected, "{table}");
    }
    let check =
        json!({"messageType": "CONTROL_MESSAGE", "logEvents": [{"message": "Checking health"}]});
    assert_eq!(in_file(&check.to_string()), []);
}

#[test]
fn headers_that_wazuh_has_filtered_are_not_all() {
    let mut record = aws_record();
    record["httpRequest"]["headers"] = json!({"Host": "shop.example.com"});
    assert_has(
        &alert(json!({"aws": record})),
        json!({"/request/fidelity/headers": "partial"}),
    );
}

#[test]
fn a_sample_with_no_query_may_have_had_one() {
    let sample = |uri| {
        json!({"Weight": 1, "Action": "BLOCK", "RuleNameWithinRuleGroup": "AWS#AWSManagedRulesSQLiRuleSet#SQLi_QUERYARGUMENTS",
            "Request": {"URI": uri, "Method": "GET", "Headers": [{"Name": "Host", "Value": "shop.example.com"}]}})
    };
    let reply = json!({"SampledRequests": [sample("/p?q=1"), sample("/p")], "PopulationSize": 2});
    let [with, without] = in_file(&reply.to_string()).try_into().unwrap();
    assert_has(
        &with,
        json!({"/blocked": true, "/rule/class": "sqli", "/request/query": "q=1"}),
    );
    assert_eq!(
        (with.missing_parts(), without.missing_parts()),
        (vec![], vec![Part::Query])
    );
}

#[test]
fn the_rows_of_a_log_analytics_table_are_named_and_joined() {
    let columns =
        ["TransactionId", "RequestUri", "RuleId", "HttpStatus"].map(|name| json!({"name": name}));
    let rows = json!([
        ["t1", "/p?q=1", "942100", 403.0],
        ["t1", "/p?q=1", "949110", 403.0],
        ["t2", "/o", "941100", null]
    ]);
    let reply = json!({"tables": [{"name": "PrimaryResult", "columns": columns, "rows": rows}]});
    let [first, _] = in_file(&reply.to_string()).try_into().unwrap();
    assert_has(
        &first,
        json!({"/id": "t1", "/status": 403, "/rule/class": "sqli"}),
    );
    assert_eq!(receive("generic", reply).len(), 2);
}

#[test]
fn cloudflare_s_events_keep_their_rule_in_each_spelling() {
    let event = json!({"rayName": "r1", "action": "block", "ruleId": "100015", "clientRequestHTTPMethodName": "GET",
        "clientRequestPath": "/p", "clientRequestQuery": "?q=1", "metadata": [{"key": "rule_message", "value": "SQLi - UNION"}]});
    let reply = json!({"data": {"viewer": {"zones": [{"firewallEventsAdaptive": [event]}]}}, "errors": null});
    let pushed = json!({"RayID": "r1", "WAFAction": "drop", "WAFRuleID": "100015", "WAFRuleMessage": "SQLi - UNION",
        "ClientRequestMethod": "GET", "ClientRequestURI": "/p?q=1"});
    for document in [reply, pushed] {
        let expected = json!({"/id": "r1", "/blocked": true, "/rule/id": "100015", "/rule/class": "sqli",
            "/request/method": "GET", "/request/query": "q=1"});
        assert_has(&in_file(&document.to_string())[0], expected);
    }
}

#[test]
fn elastic_s_events_keep_their_match_without_the_original() {
    let data = "Matched Data: s&1 found within ARGS:login: x' or 1=1";
    let from_nginx = json!({"details": {"ruleId": "942100", "data": data, "match": "detected SQLi using libinjection."}});
    let from_apache = json!({"value": format!("Warning. detected SQLi. [id \"942100\"] [msg \"SQL\"] [data \"{data}\"]")});
    for details in [from_nginx, from_apache] {
        let event = json!({"http": {"request": {"method": "POST"}}, "modsec": {"audit": {"messages": ["SQL"], "details": [details]}}});
        let expected = json!({"/rule/id": "942100", "/rule/name": "SQL", "/rule/fragments": [["ARGS:login", "x' or 1=1"]]});
        assert_has(&alert(event), expected);
    }

    let details = json!([{"conditionType": "SQL_INJECTION", "location": "BODY", "matchedData": ["1", "or", "1"]}]);
    let event = json!({"url": {"path": "/p"}, "rule": {"id": "Own"}, "aws": {"waf": {"terminating_rule_match_details": details}}});
    let expected =
        json!({"/rule/id": "Own", "/rule/class": "sqli", "/rule/fragments": [["body", "1 or 1"]]});
    assert_has(&alert(event), expected);
}

#[test]
fn the_first_releases_of_modsecurity_3_call_the_method_the_protocol() {
    for (protocol, method) in [("GET", json!("GET")), ("HTTP/1.1", json!(null))] {
        let record =
            json!({"transaction": {"id": "t", "request": {"protocol": protocol, "uri": "/p"}}});
        assert_has(&alert(record), json!({"/request/method": method}));
    }
}

#[test]
fn an_export_that_was_trimmed_is_still_read() {
    let message = json!({"httpRequest": {"uri": "/p"}}).to_string();
    let sample = json!({"Request": {"URI": "/p"}, "RuleNameWithinRuleGroup": "r"});
    for export in [
        json!({"results": [[{"field": "@message", "value": message}]]}),
        json!({"SampledRequests": [sample]}),
    ] {
        let expected = json!({"/request/path": "/p", "/request/headers": null});
        assert_has(&in_file(&export.to_string())[0], expected);
    }
}
