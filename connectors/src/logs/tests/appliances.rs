//! FortiWeb, Citrix, Barracuda and open-appsec.

use serde_json::json;

use super::{alert, assert_has, in_file};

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

#[test]
fn a_cef_url_without_a_query_does_not_show_that_there_was_none() {
    let other = alert("CEF:0|Acme|WAF|1|7|Probe|4|request=/p outcome=403");
    assert_has(&other, json!({"/request/query": null, "/status": 403}));

    let line = r#"CEF:0|BarracudaNetworks|WAAS|1|WAF|WAF|4| cat=TR requestCookies="-" outcome=200 msg=a=1 request=/p"#;
    let expected = json!({"/request/query": "a=1", "/request/headers": null, "/status": 200, "/rule/name": null});
    assert_has(&alert(line), expected);
    let without = alert(line.replace("a=1", r#""-""#));
    assert_has(&without, json!({"/request/query": null}));
}

#[test]
fn barracuda_s_lines_for_one_request_are_joined() {
    let start = "2026-06-03 09:07:02.502 +0100  waf1";
    let firewall = |attack: &str| {
        format!(
            r#"{start} WF ALER {attack} 203.0.113.5 6150 192.0.2.1 443 shop GLOBAL DENY CHALLENGE WITH CAPTCHA ["-"] GET /p TLSv1.2 "-" "curl/8" 203.0.113.5 6150 "-" "-" 19aa00bb11c-2d3e"#
        )
    };
    let access = format!(
        r#"{start} TR 192.0.2.1 443 203.0.113.5 6150 "-" "-" GET TLSv1.2 shop HTTP/1.1 403 10 20 0 3 192.0.2.2 80 1 "-" INTERNAL DEFAULT PROTECTED INVALID /p q=1 "-" a=1; b=2 "curl/8" 203.0.113.5 6150 "-" "-" "-" "-" 19aa00bb11c-2d3e"#
    );
    let lines = [
        firewall("NO_PROFILE"),
        firewall("SQL_INJECTION_IN_PARAM"),
        access,
    ];
    let found = in_file(&lines.join("\n"));
    assert_eq!(found.len(), 1);
    let expected = json!({
        "/id": "19aa00bb11c-2d3e", "/blocked": true, "/status": 403, "/rule/class": "sqli", "/request/query": "q=1",
        "/request/headers": [["Host", "shop"], ["User-Agent", "curl/8"], ["Cookie", "a=1; b=2"]],
    });
    assert_has(&found[0], expected);
    assert!(!found[0].missing_parts().is_empty());
}

#[test]
fn citrix_s_rule_is_its_check() {
    let cef = "CEF:0|Citrix|NetScaler|NS14.1|APPFW|APPFW_STARTURL|6|request=https://shop/p";
    assert_has(&alert(cef), json!({"/rule/id": "APPFW_STARTURL"}));
    let line = "06/03/2026:09:07:02 GMT ns 0-PPE-0 : default APPFW APPFW_cross-site scripting 5 0 : 203.0.113.5 3-PPE0 - shop https://shop/p <blocked>";
    let expected = json!({"/rule/id": "APPFW_cross-site scripting", "/rule/class": "xss"});
    assert_has(&alert(line), expected);
}

#[test]
fn fortiweb_cloud_and_fortiadc_have_keys_of_their_own() {
    let cloud =
        "cat=attack src_ip=203.0.113.5 http_url=/p signature_id=N/A log_id=20000213 msg_id=7";
    assert_has(
        &alert(cloud),
        json!({"/source_ip": "203.0.113.5", "/rule/id": "20000213"}),
    );

    let adc = |rest: &str| {
        alert(format!(
            r#"time=09:07:02 log_id=0202 type=attack subtype=waf pri=alert vd=root msg_id=7 http_url="/p" {rest}"#
        ))
    };
    let attack = adc(r#"owasp_top10="A3" sigid=1001 subcat="SQL Injection""#);
    let expected = json!({"/rule/id": "1001", "/rule/class": "sqli", "/request/path": "/p", "/request/query": null});
    assert_has(&attack, expected);
    assert_has(&adc(r#"http_qry="a=1""#), json!({"/request/query": "a=1"}));
}

#[test]
fn each_of_open_appsec_s_incident_types_gives_a_class() {
    let data =
        json!({"httpMethod": "GET", "waapIncidentType": "Cross Site Scripting, SQL Injection"});
    let expected = json!({"/rule/class": "xss", "/rule/other_classes": ["sqli"]});
    assert_has(&alert(json!({"eventData": data})), expected);
}

#[test]
fn a_device_s_notes_are_passed_over_but_not_its_unread_alerts() {
    let citrix = "<134> 06/03/2026:09:07:02 GMT ns 0-PPE-0 : default";
    let notes = [
        &format!("{citrix} SSLLOG SSL_HANDSHAKE_SUCCESS 8 0 : done"),
        r#"time=09:07:02 log_id=11 msg_id=7 vd="root" type=event msg="Disk is full""#,
        "Jun  3 09:07:02 waf relay[2] CEF:0|||||Saved||cat=audit msg=Saved",
        "Connect from 203.0.113.5:6150 to 192.0.2.1:80 (web/HTTP)",
        "203.0.113.5:6150 [03/Jun/2026:09:07:02.100] web/1: Timeout during SSL handshake",
        r#"[pod/edge-0/waf] W0603 09:07:02.000001       7 store.go:12] "Reloading""#,
    ];
    assert_eq!(in_file(&notes.join("\n")), []);
    let unread = json!(format!("{citrix} APPFW APPFW_SQL cut"));
    assert!(!crate::logs::is_other_event(&unread));
}
