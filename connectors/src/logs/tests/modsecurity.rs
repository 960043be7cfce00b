//! The logs of ModSecurity and Coraza.

use super::*;

const DATA: &str = "Matched Data: s&1 found within ARGS:q: x' or 1";

fn v3(request: Value, data: &str) -> Alert {
    let messages = json!([{"message": "SQLi", "details": {"ruleId": "942100", "data": data}}]);
    alert(json!({"transaction": {"unique_id": "u1", "request": request, "messages": messages}}))
}

fn nginx(data: &str, reference: &str, request: &str) -> String {
    format!(
        r#"2026/01/02 03:04:05 [info] 7#7: *1 ModSecurity: Warning. detected SQLi. [file "r.conf"] [id "942100"] [data "{data}"] [uri "/p"] [unique_id "u1"] [ref "{reference}"], client: 203.0.113.9, server: , request: "{request}"#
    )
}

fn native(body: &str, length: usize) -> String {
    format!(
        "--0a1b2c3d-A--\n[02/Jan/2026:03:04:05 +0000] u1 203.0.113.9 1 10.0.0.1 80\n--0a1b2c3d-B--\nPOST /p HTTP/1.1\n\
         Content-Length: {length}\n\n--0a1b2c3d-C--\n{body}\n--0a1b2c3d-F--\nHTTP/1.1 403 Forbidden\n\n--0a1b2c3d-H--\n\
         Message: Access denied with code 403. Match at ARGS:q. [id \"941100\"]\n\n--0a1b2c3d-Z--\n"
    )
}

#[test]
fn a_whole_request_needs_no_fragments() {
    let found = v3(
        json!({"method": "GET", "uri": "/p?q=x%27+OR+1", "headers": {"Host": "h"}}),
        DATA,
    );
    assert_has(
        &found,
        json!({"/id": "u1", "/request/query": "q=x%27+OR+1", "/request/body": "", "/rule/class": "sqli"}),
    );
    assert_has(
        &found,
        json!({"/rule/matched": ["ARGS:q"], "/rule/fragments": null}),
    );
    assert_eq!(found.missing_parts(), []);
}

#[test]
fn an_unlogged_body_is_absent_and_its_value_is_a_fragment() {
    // The second is a POST that was logged as a GET.
    for method in ["POST", "GET"] {
        let found = v3(
            json!({"method": method, "uri": "/p", "headers": {"Host": "h"}, "body": ""}),
            DATA,
        );
        assert_has(
            &found,
            json!({"/request/body": null, "/rule/fragments": [["ARGS_POST:q", "x' or 1"]]}),
        );
        assert_eq!(found.missing_parts(), [Part::Body]);
    }
}

#[test]
fn a_body_with_no_length_may_have_been_cut() {
    let request = json!({"method": "POST", "uri": "/", "headers": {"Transfer-Encoding": "chunked"}, "body": "q=a"});
    assert_eq!(v3(request, DATA).missing_parts(), [Part::Body]);
}

#[test]
fn version_2_and_coraza_are_read() {
    let message = format!(r#"Warning. detected SQLi [id "942100"] [msg "SQLi"] [data "{DATA}"]"#);
    let request = json!({"request_line": "POST /p?a HTTP/1.1", "headers": {"Content-Length": "3"}, "body": ["q=", "1"]});
    let found = alert(
        json!({"request": request, "audit_data": {"messages": [message], "action": {"intercepted": true}}}),
    );
    assert_has(
        &found,
        json!({"/request/body": "q=1", "/rule/id": "942100", "/rule/name": "SQLi", "/blocked": true}),
    );

    let request = json!({"method": "GET", "uri": "/?q=1", "headers": {"cookie": ["a=1", "b=2"]}});
    let found = alert(
        json!({"transaction": {"id": "c1", "request": request}, "messages": [{"error_message": message}]}),
    );
    assert_has(
        &found,
        json!({"/id": "c1", "/request/headers/1": ["cookie", "b=2"], "/rule/class": "sqli"}),
    );
}

#[test]
fn a_native_body_keeps_its_own_bytes_and_boundaries() {
    let body = "q=1\n--ffffffff-Z--\nx\n";
    let found = alert(native(body, body.len()));
    assert_has(
        &found,
        json!({"/request/body": body, "/status": 403, "/blocked": true, "/rule/class": "xss"}),
    );
    assert_has(
        &alert(native(body, body.len()).replace('\n', "\r\n")),
        json!({"/request/body": body}),
    );
    assert_has(
        &alert(native("q=1&hidden", 3)),
        json!({"/request/body": "q=1&hidden"}),
    );
    assert_eq!(alert(native("q=1", 30)).missing_parts(), [Part::Body]);
}

#[test]
fn nginx_gives_the_request_line() {
    let found = alert(nginx(
        DATA,
        "v5,3",
        r#"GET /p?q=x%27 HTTP/1.1", host: "h", referrer: "r""#,
    ));
    assert_has(
        &found,
        json!({"/request/query": "q=x%27", "/request/headers": [["Host", "h"], ["Referer", "r"]]}),
    );
    assert_has(
        &found,
        json!({"/source_ip": "203.0.113.9", "/time": "2026/01/02 03:04:05"}),
    );
    assert_eq!(found.missing_parts(), []);
}

#[test]
fn a_cut_imitated_or_incomplete_line_cannot_be_cleared() {
    let line = r#"GET /p?q=a HTTP/1.1""#;
    for record in [
        nginx(DATA, "v5,3", "GET /p?q=a"),
        nginx(DATA, "v90,7v5,3", line),
        nginx(
            "Matched Data: a found within ARGS:q: a found within REQUEST_COOKIES:c: b",
            "v5,3",
            line,
        ),
        nginx(
            &format!(r#"{DATA}"] [unique_id "u2"], client: 1, server: , request: "{line}"#),
            "v5,3",
            line,
        ),
        nginx(&format!("{DATA}{}", "a".repeat(200)), "v5,3", line),
    ] {
        assert_ne!(alert(record.as_str()).missing_parts(), [], "{record}");
    }
}

#[test]
fn apache_gives_only_the_path_and_the_value() {
    let line = r#"[Fri Jan 02 03:04:05.1 2026] [:error] [client ::1] ModSecurity: Warning. Matched phrase "x" at ARGS:f. [id "930120"] [data "Matched Data: x found within ARGS:f: ..\\x5c\\x22x"] [uri "/a b"] [unique_id "u1"]"#;
    let found = alert(line);
    assert_has(
        &found,
        json!({"/request/path": "/a b", "/request/query": null, "/source_ip": "::1"}),
    );
    assert_has(
        &found,
        json!({"/rule/fragments": [["ARGS:f", "..\\\"x"]], "/request/fidelity/path": "decoded"}),
    );
}

#[test]
fn caddy_s_alerts_in_one_message_are_one_alert() {
    let line = |id| {
        format!(
            r#"[client "::1"] Coraza: Warning. x [id "{id}"] [uri "/p?a=\"b\""] [unique_id "u1"]"#
        )
    };
    let found =
        alert(json!({"level": "error", "msg": format!("{}\n{}\n", line(920300), line(941100))}));
    assert_has(
        &found,
        json!({"/id": "u1", "/request/query": "a=\"b\"", "/rule/id": "941100"}),
    );
}

#[test]
fn a_rule_against_numeric_hosts_does_not_make_the_host_an_input() {
    let line = r#"ModSecurity: Warning. Pattern match "1" at REQUEST_HEADERS:Host. [id "920350"] [uri "/"]"#;
    assert_has(&alert(line), json!({"/rule/matched": ["headers"]}));
}

#[test]
fn every_rule_is_kept_and_a_chained_one_is_traced_to_its_argument() {
    let message = |id: &str, data: &str| json!({"details": {"ruleId": id, "data": data}});
    let long = "and so on ".repeat(30);
    let messages = [
        message("942100", DATA),
        message(
            "931130",
            "Matched Data: x found within TX:rfi_parameter_ARGS:site: .a.example",
        ),
        message(
            "932200",
            &format!("Matched Data: x found within MATCHED_VAR: <p>it's a b/c {long}"),
        ),
        message("949110", ""),
    ];
    let body =
        json!({"post": {"title": "It", "text": format!("<p>It's a+b/c {long}")}}).to_string();
    let request =
        json!({"method": "POST", "uri": "/p?q=1", "headers": {"Host": "h"}, "body": body});
    let found = alert(json!({"transaction": {"request": request, "messages": messages}}));
    let fired = found
        .rule
        .fired
        .iter()
        .map(|it| format!("{} {}", it.id, it.matched.concat()));
    assert_eq!(
        Vec::from_iter(fired),
        [
            "942100 ARGS:q",
            "931130 ARGS:site",
            "932200 ARGS:json.post.text",
            "949110 "
        ]
    );
    // A client can imitate a copy, so every part must still be whole.
    assert_eq!(found.rule.matched, ["ARGS:q", "unknown"]);
}

#[test]
fn the_rules_of_one_request_s_separate_lines_are_all_kept() {
    let first = nginx(DATA, "", "GET /p?q=1&r=2 HTTP/1.1\"");
    let second = first
        .replace("942100", "941100")
        .replace("ARGS:q", "ARGS:r");
    let alerts = [first, second].map(|line| {
        crate::logs::from_text(&line, crate::record::Decoder::Lossy)
            .unwrap()
            .alert
    });
    let joined = crate::logs::joined(alerts.into());
    let fired = joined[0]
        .rule
        .fired
        .iter()
        .map(|it| format!("{} {}", it.id, it.matched.concat()));
    assert_eq!(Vec::from_iter(fired), ["942100 ARGS:q", "941100 ARGS:r"]);
}
