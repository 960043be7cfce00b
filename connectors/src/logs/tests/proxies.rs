//! The access logs of proxies and load balancers, and HAR files.

use serde_json::json;

use super::{alert, assert_has, in_file};

#[test]
fn each_proxy_gives_the_request_as_it_was_sent_and_none_can_clear_it() {
    let target = r"/p?q=a%27#22\b";
    let caddy = json!({"level": "info", "ts": 1780477622.5, "logger": "http.log.access", "msg": "handled request", "status": 403,
        "request": {"remote_ip": "203.0.113.5", "method": "GET", "host": "shop.example.com", "uri": target, "headers": {"User-Agent": ["a \"b\""]}}});
    let traefik = json!({"ClientHost": "203.0.113.5", "DownstreamStatus": 403, "RequestHost": "shop.example.com", "RequestMethod": "GET",
        "RequestPath": target, "request_User-Agent": "a \"b\"", "level": "info", "msg": "", "time": "2026-06-03T09:07:02Z"});
    let istio = json!({"authority": "shop.example.com", "downstream_remote_address": "203.0.113.5:4000", "method": "GET", "path": target,
        "response_code": 403, "response_flags": "-", "user_agent": "a \"b\""});
    let lines = [
        r#"h2 2026-06-03T09:07:02.1Z app/shop/0a1b 203.0.113.5:4000 - -1 -1 -1 403 - 34 366 "GET https://shop.example.com:443/p?q=a%27#22\x5Cb HTTP/2.0" "a \x22b\x22" - - - "Root=1-0-0""#,
        r#"2026-06-03T09:07:02.1Z shop 203.0.113.5:4000 10.0.0.1:80 0.1 0.1 0.1 403 403 0 29 "GET http://shop.example.com:80/p?q=a%27#22\\b HTTP/1.1" "a \"b\"" - -"#,
        r#"Jun  3 09:07:02 lb haproxy[14]: 203.0.113.5:4000 [03/Jun/2026:09:07:02.655] web~ app/one 10/0/-1/-1/+109 403 2750 - - PR-- 1/1/0/0/0 0/0 {shop.example.com|a #22b#22} {} "GET /p?q=a%27#2322\b HTTP/1.1""#,
        r#"[2026-06-03T09:07:02.310Z] "GET /p?q=a%27#22\b HTTP/2" 403 - 154 0 226 100 "203.0.113.5" "a "b"" "cc21" "shop.example.com" "10.0.2.1:80""#,
        r#"[2026-06-03T09:07:02.310Z] "GET /p?q=a%27#22\b HTTP/1.1" 403 - via_upstream - "-" 0 135 4 4 "-" "a "b"" "cc21" "shop.example.com" "10.0.2.1:80" inbound|80|| 127.0.0.6:1 10.0.2.1:80 203.0.113.5:4000 - default"#,
    ];
    let documents = [
        caddy.to_string(),
        traefik.to_string(),
        format!("2026-06-03T09:07:02.4Z stdout F {istio}"),
    ];
    for record in documents.iter().map(String::as_str).chain(lines) {
        let [alert] = in_file(record).try_into().unwrap();
        assert_has(
            &alert,
            json!({"/status": 403, "/request/method": "GET", "/request/path": "/p", "/request/query": r"q=a%27#22\b"}),
        );
        let headers = alert.request.as_ref().unwrap().headers.as_ref().unwrap();
        assert!(
            headers.iter().any(|(_, value)| value == "a \"b\""),
            "{record}"
        );
        assert!(!alert.missing_parts().is_empty(), "{record}");
    }
}

#[test]
fn a_line_that_haproxy_cut_is_marked() {
    let line = r#"203.0.113.5:4000 [03/Jun/2026:09:07:02.655] web app/one 0/0/0/0/0 200 1 - - ---- 1/1/0/0/0 0/0 "GET /p?q=aaaa"#;
    assert_has(&alert(line), json!({"/request/fidelity/query": "cut"}));
}

#[test]
fn a_program_s_own_lines_are_passed_over() {
    let nginx = "2026/06/03 09:07:02 [alert] 16#16: *9 header already sent while sending to client";
    for line in [
        format!("web-1  | {nginx}"),
        format!("2026-06-03T09:07:02.4Z stderr F {nginx}"),
        format!("Jun  3 09:07:02 web nginx[16]: {nginx}"),
        json!({"log": nginx, "stream": "stderr"}).to_string(),
        json!({"level": "info", "ts": 1.5, "msg": "serving initial configuration"}).to_string(),
        json!({"response_code": 0, "response_flags": "-", "method": null, "path": null}).to_string(),
        r#"[2026-06-03T09:07:02.310Z] "- - -" 0 - - - "-" 5 5 1 - "-" "-" "-" "-" "10.0.2.1:5432""#.to_owned(),
        "Jun  3 09:07:02 lb haproxy[14]: Server app/one is DOWN, reason: Layer4 timeout".to_owned(),
        "<134>2026-06-03 09:07:02.627 +0000 waf1 SYS ADMIN_M ALER 51001 An account was locked".to_owned(),
        r#"date=2026-06-03 time=09:07:02 log_id=10000016 msg_id=7 device_id=FV0 vd="root" type=event subtype="system""#.to_owned(),
        "---aBcDeFgH---H--".to_owned(),
    ] {
        assert_eq!(in_file(&line), [], "{line}");
    }
}

#[test]
fn a_record_that_names_a_request_is_never_passed_over() {
    for record in [
        json!({"level": "info", "ts": 1.5, "msg": "handled", "request": {"target": "/p?q=1"}})
            .to_string(),
        "an unknown log: GET /2026/06/03 09:07:02 [alert] x".to_owned(),
    ] {
        let reading = crate::intake::Reading::default();
        let outcomes: Vec<_> = crate::files::alerts(record.as_bytes(), &reading).collect();
        assert!(matches!(outcomes[..], [Err(_)]), "{record}");
    }
}

#[test]
fn a_har_file_gives_whole_requests_however_large_its_responses_make_it() {
    let entry = |url: &str, post_data| {
        let headers =
            json!([{"name": ":path", "value": "/p"}, {"name": "content-length", "value": "3"}]);
        json!({"startedDateTime": "2026-06-03T09:07:02Z",
            "request": {"method": "POST", "url": url, "headers": headers, "postData": post_data},
            "response": {"status": 200, "content": {"text": "x".repeat(6 << 20)}}})
    };
    let entries = [
        entry("https://shop.example.com/p?q=1#top", json!({"text": "a=1"})),
        entry("data:image/png;base64,AAAA", json!(null)),
        entry(
            "https://shop.example.com/p",
            json!({"params": [{"name": "a", "value": "'"}]}),
        ),
    ];
    let pages = json!([{"title": "\"entries\": ["}]);
    let file =
        json!({"log": {"version": "1.2", "pages": pages, "entries": entries, "comment": ""}});
    let [whole, rebuilt] = in_file(&file.to_string()).try_into().unwrap();
    assert_has(
        &whole,
        json!({"/request/query": "q=1", "/request/body": "a=1",
            "/request/headers": [["content-length", "3"], ["Host", "shop.example.com"]]}),
    );
    assert_eq!(whole.missing_parts(), []);
    assert_has(
        &rebuilt,
        json!({"/request/body": "a=%27", "/request/fidelity/body": "altered"}),
    );
}

#[test]
fn old_caddy_and_istio_give_the_client_without_its_port() {
    let caddy = json!({"level": "info", "ts": 1, "msg": "handled request", "request": {"uri": "/p", "remote_addr": "203.0.113.5:6150"}});
    let istio = r#"[2026-06-03T09:07:02.100Z] "GET /p HTTP/1.1" 200 - via_upstream - "-" 0 4 1 1 "-" "curl/8" "r1" "shop" "192.0.2.2:80" inbound|80|| 127.0.0.6:4000 192.0.2.2:80 203.0.113.5:6150 - default"#;
    for record in [caddy, json!(istio)] {
        assert_has(&alert(record), json!({"/source_ip": "203.0.113.5"}));
    }
}
