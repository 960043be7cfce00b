//! FortiWeb, Citrix, Barracuda and open-appsec.

use serde_json::json;

use super::{alert, assert_has};

#[test]
fn fortiweb_s_pairs_keep_a_client_s_quotes() {
    let line = r#"<185>date=2026-06-03 time=09:07:02 log_id=20000008 msg_id=0042 type=attack main_type="Signature Detection" sub_type="SQL Injection" action=Alert_Deny src=203.0.113.5 http_method=get http_url="/p?v=" OR 1 = 1 -- " http_host="shop.example.com" http_refer="none" signature_id="030000136""#;
    let expected = json!({
        "/id": "0042", "/time": "2026-06-03 09:07:02", "/blocked": true, "/rule/id": "030000136", "/rule/class": "sqli",
        "/request/method": "GET", "/request/query": "v=\" OR 1 = 1 -- ", "/request/headers": [["Host", "shop.example.com"]],
    });
    assert_has(&alert(line), expected);

    let imitated = alert(line.replace("OR 1 = 1", "http_url=\"/"));
    assert_has(&imitated, json!({"/request/fidelity/path": "altered"}));
}

#[test]
fn fortiweb_s_cef_names_its_signature() {
    let line = r"CEF:0|Fortinet|FortiWeb|7.52|20000008|attack|alert|cat=Signature Detection act=Alert src=203.0.113.5 request=/p?q\=<b> requestMethod=post dhost=shop.example.com cs4=Cross Site Scripting cs6=010000063";
    let expected = json!({
        "/blocked": false, "/rule/id": "010000063", "/rule/class": "xss", "/request/method": "POST", "/request/query": "q=<b>",
    });
    assert_has(&alert(line), expected);
}

#[test]
fn citrix_s_quoted_field_is_kept_in_each_of_its_formats() {
    let message = r#"SQL Keyword check failed for field login="x' or 1=1"(line 1)"#;
    let records = [
        json!(format!(
            "CEF:0|Citrix|NetScaler|NS14.1|APPFW|APPFW_SQL|6|src=203.0.113.5 spt=1 method=POST request=https://shop.example.com/p?a\\=1 msg={message} cn1=1 cs1=shop act=not blocked"
        )),
        json!(format!(
            "<134> 06/03/2026:09:07:02 GMT ns 0-PPE-0 : default APPFW APPFW_SQL 57 0 :  203.0.113.5 31-PPE0 - shop https://shop.example.com/p?a=1 {message} <not blocked>"
        )),
        json!({"DeviceVendor": "Citrix", "Activity": "APPFW_SQL", "SourceIP": "203.0.113.5", "DeviceAction": "not blocked",
            "RequestURL": "https://shop.example.com/p?a=1", "Message": message}),
    ];
    for record in records {
        let expected = json!({
            "/source_ip": "203.0.113.5", "/blocked": false, "/rule/class": "sqli", "/request/query": "a=1",
            "/rule/fragments": [["value:login", "x' or 1=1"]],
        });
        assert_has(&alert(record), expected);
    }
}

#[test]
fn barracuda_has_no_query_but_quotes_the_value() {
    let line = r#"<129>2026-06-03 09:07:02.502 +0100  waf1 WF ALER SQL_INJECTION_IN_PARAM 203.0.113.5 6150 192.0.2.1 443 shop:default GLOBAL DENY NONE [Parameter\="id" value\="1 or a\[0\]\=1"] GET shop.example.com/p TLSv1.2 "-" "curl/8" 203.0.113.5 6150 "-" "-" 18-a1"#;
    let expected = json!({
        "/blocked": true, "/rule/class": "sqli", "/rule/fragments": [["value:id", "1 or a[0]=1"]],
        "/request/path": "/p", "/request/query": null, "/request/headers": [["Host", "shop.example.com"], ["User-Agent", "curl/8"]],
    });
    assert_has(&alert(line), expected);
}

#[test]
fn open_appsec_s_sample_is_replayed_and_clears_nothing() {
    let event = alert(
        json!({"eventTime": "2026-06-03T09:07:02.702", "eventName": "Web Request", "eventData": {
            "eventReferenceId": "e1", "httpHostName": "shop.example.com", "httpMethod": "POST", "httpUriPath": "/p", "httpUriQuery": "",
            "securityAction": "Prevent", "waapIncidentType": "Cross Site Scripting", "matchedSample": "<svg/onload=f()>",
            "matchedLocation": "body", "matchedParameter": "note",
        }}),
    );
    let expected = json!({
        "/id": "e1", "/blocked": true, "/rule/class": "xss", "/rule/fragments": [["value:note", "<svg/onload=f()>"]], "/request/path": "/p",
    });
    assert_has(&event, expected);
    assert!(!event.missing_parts().is_empty());
}
