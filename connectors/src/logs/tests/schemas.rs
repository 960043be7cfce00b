//! Records in the common schemas.

use super::*;

const ACCESS: &str =
    r#"::1 - - [02/Jan/2026:03:04:05 +0000] "GET /p?q=%26 HTTP/1.1" 200 1 "-" "agent""#;

#[test]
fn the_original_record_outranks_the_schema_and_keeps_its_rule() {
    for record in [
        json!({"event": {"original": ACCESS}, "url": {"query": "q=&"}, "rule": {"id": "942100"}}),
        json!({"_raw": ACCESS, "uri_query": "q=&", "signature_id": "942100"}),
        json!({"raw_data": ACCESS, "http_request": {"args": "q=&"}, "firewall_rule": {"condition": "SQL_INJECTION"}}),
        json!({"id": "1.2", "full_log": ACCESS, "rule": {"level": 7, "description": "SQL injection attempt."}}),
    ] {
        assert_has(
            &alert(record),
            json!({"/request/query": "q=%26", "/rule/class": "sqli"}),
        );
    }
}

#[test]
fn ecs_prefers_the_whole_url_and_marks_a_split_one_decoded() {
    let whole = json!({"url": {"original": "http://127.0.0.1:/p?q=%26", "query": "q=&"}, "aws.waf.request.headers.X-A": "1"});
    assert_has(
        &alert(whole),
        json!({"/request/query": "q=%26", "/request/headers/1": ["X-A", "1"]}),
    );
    let split = json!({"url.path": ["/p"], "url.query": ["q=&"]});
    assert_has(
        &alert(split),
        json!({"/request/fidelity/query": "decoded", "/request/body": null}),
    );
}

#[test]
fn a_cim_row_is_one_request_only_if_its_values_line_up() {
    let row = json!({"Web.url": "h.example/p", "Web.http_method": "POST", "form_data": "a=1"});
    assert_has(
        &alert(row),
        json!({"/request/path": "/p", "/request/body": "a=1"}),
    );
    let summary = json!({"uri_path": "/p", "values(uri_query)": ["a=%27", "b=2"]});
    let values = json!([["value:path", "p"], ["value:a", "'"], ["value:b", "2"]]);
    assert_has(
        &alert(summary),
        json!({"/request": null, "/rule/fragments": values}),
    );
}

#[test]
fn asim_prefers_f5_s_full_request() {
    let mut row = json!({"HttpRequestMethod": "GET", "Url": "https://h/p?q=1"});
    assert_has(
        &alert(row.clone()),
        json!({"/request/method": "GET", "/request/query": "q=1"}),
    );
    row["AdditionalFields"] = json!({"Full Request": r"GET /x/../p HTTP/1.1\r\nHost: h\r\n\r\n"});
    assert_has(
        &alert(row),
        json!({"/request/path": "/x/../p", "/request/body": ""}),
    );
}

#[test]
fn an_ocsf_finding_keeps_all_its_evidence() {
    let found = alert(json!({
        "finding_info": {"uid": "f1", "title": "XSS"},
        "evidences": [{"http_request": {"url": {"path": "/p", "query_string": "a=1"}}}, {"url": {"url_string": "/?b=2"}}],
    }));
    assert_has(
        &found,
        json!({"/id": "f1", "/request/query": "a=1", "/rule/fragments": [["value:b", "2"]]}),
    );
}

#[test]
fn wazuh_s_decoded_fields_serve_without_the_line() {
    let data = json!({"protocol": "GET", "id": "403", "url": "/p?q=1"});
    let found =
        alert(json!({"rule": {"level": 6}, "decoder": {"name": "web-accesslog"}, "data": data}));
    assert_has(&found, json!({"/request/method": "GET", "/status": 403}));
}
