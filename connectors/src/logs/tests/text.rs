//! The logs whose records are lines of text.

use super::*;

const SENT: &str = r#"POST /a/../p?q=1 HTTP/1.1\r\nContent-Length: 5\r\n\r\na="b""#;

#[test]
fn every_form_of_f5_gives_the_raw_request() {
    for record in [
        json!(format!(
            r#"<134>Jan 2 host ASM:support_id="9",attack_type="SQL-Injection",request="{SENT}",response="x"#
        )),
        json!(format!(
            r#"ASM:f5_asm=Splunk-F5-ASM,attack_type="SQL-Injection",req="{}",support_id=9#015"#,
            SENT.replace('"', "\"\"")
        )),
        json!(format!(
            r"CEF:0|F5|ASM|15|1|Attack|5|externalId=9 cs4=SQL-Injection request=/p cs3={}",
            SENT.replace('=', r"\=")
        )),
        json!({"support_id": "9", "attack_type": "Other,SQL-Injection", "uri": "/p", "request": SENT}),
        json!({"DeviceVendor": "F5", "ExternalID": 9, "DeviceCustomString4": "SQL-Injection", "DeviceCustomString3": SENT}),
    ] {
        let found = alert(record);
        assert_has(
            &found,
            json!({"/id": "9", "/request/path": "/a/../p", "/request/body": "a=\"b\"", "/rule/class": "sqli"}),
        );
        assert_eq!(found.missing_parts(), []);
    }
}

#[test]
fn a_cut_or_imitated_f5_request_cannot_be_cleared() {
    let whole = r"GET / HTTP/1.1\r\nHost: h\r\n\r\n";
    for rest in [
        r#"request="GET / HTTP/1.1\r\nHost: h\r\nCook""#.to_owned(),
        format!(r#"request="{whole}",is_truncated="truncated""#),
        format!(r#"query_string="",request="{whole}",request="GET /?a HTTP/1.1""#),
    ] {
        assert_ne!(
            alert(format!(r#"ASM:support_id="9",{rest}"#)).missing_parts(),
            []
        );
    }
}

#[test]
fn imperva_s_severity_is_its_class() {
    let line = |name: &str| {
        format!(
            r"CEF:0|Incapsula|SIEMintegration|1|1|{name}|0| requestClientApplication=a b request=h.example/p qstr=a\=1 requestmethod=GET act=REQ_BLOCKED_SECURITY"
        )
    };
    let found = alert(line("Attack"));
    assert_has(
        &found,
        json!({"/request/path": "/p", "/request/query": "a=1", "/request/method": "GET", "/blocked": true}),
    );
    assert_has(
        &found,
        json!({"/rule/class": "sqli", "/request/headers/1": ["User-Agent", "a b"]}),
    );
    assert_has(&alert(line("Normal")), json!({"/rule/class": null}));
}

#[test]
fn an_access_log_s_escapes_are_undone_once() {
    let line = r#"h.example 203.0.113.9 - a b [02/Jan/2026:03:04:05 +0000] "GET /p?q=\x22a b\"%27\\x22 HTTP/1.1" 403 9 "-" "ModSecurity: Warning. [uri \"/x\"]""#;
    let found = alert(line);
    assert_has(
        &found,
        json!({"/request/query": r#"q="a b"%27\x22"#, "/status": 403, "/source_ip": "203.0.113.9"}),
    );
    assert_has(
        &found,
        json!({"/request/headers/0/0": "User-Agent", "/request/body": null}),
    );
    assert_has(
        &alert(r#"::1 - - [02/Jan/2026:03:04:05 +0000] "-" 408 0"#),
        json!({"/request": null}),
    );
}

#[test]
fn several_requests_in_one_text_lose_no_value() {
    let line = |query: &str| {
        format!(r#"::1 - - [02/Jan/2026:03:04:05 +0000] "GET /?{query} HTTP/1.1" 200 1"#)
    };
    let found = alert(format!("{}\n{}", line("a=1"), line("b=%27")));
    assert_has(
        &found,
        json!({"/request/query": "a=1", "/rule/fragments": [["value:b", "'"]]}),
    );
}

#[test]
fn an_iis_line_is_read_without_its_fields_line() {
    let found =
        alert("2026-01-02 03:04:05 W3SVC1 10.0.0.1 GET /p - 443 - 203.0.113.9 a+b - 404 0 0 7");
    assert_has(
        &found,
        json!({"/request/path": "/p", "/request/query": "", "/status": 404, "/request/headers/0/1": "a b"}),
    );
}
