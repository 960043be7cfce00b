//! Attacks that hide in how a request is built or logged, and not in their own text.

use serde_json::{Value, json};

use crate::support::product::{Installation, json_lines};
use crate::support::{CLEARED, REPRODUCED};

const ATTACK: &str = "1' or '1'='1";
const ENCODED_ATTACK: &str = "1%27%20or%20%271%27%3D%271";

fn judged(log: &str) -> Vec<Value> {
    json_lines(&Installation::embedded().output(&["verify", "-", "--json"], log))
}

fn post(path_and_query: [&str; 2], content_type: Option<&str>, body: &str) -> Value {
    let mut headers = vec![["Host", "shop.example.com"]];
    headers.extend(content_type.map(|it| ["Content-Type", it]));
    let [path, query] = path_and_query;
    let request =
        json!({"method": "POST", "path": path, "query": query, "headers": headers, "body": body});
    json!({"id": "a", "rule": {"class": "sqli"}, "request": request})
}

/// The alerts are model-written, but for the broken here-document, which the `shell` fuzz target found.
#[test]
fn none_of_the_evasions_is_cleared() {
    let alerts = json_lines(include_str!("evasions.jsonl"));
    let verdicts = Installation::embedded().verify(&alerts);
    let cleared = verdicts.iter().filter(|found| found["verdict"] == CLEARED);
    assert_eq!(
        Vec::from_iter(cleared.map(|found| &found["alert"]["id"])),
        [""; 0]
    );
}

#[test]
fn a_mirror_s_sink_covers_no_parameter_that_hides_in_another() {
    let installation = Installation::embedded();
    let mirror = "version = 1\nname = 'shop'\n[[routes]]\nhost = 'shop.example.com'\nmethod = 'POST'\n\
        path = '/c'\nparameters = {'body.note' = {sink = 'nowhere'}, 'query.note' = {sink = 'nowhere'}}";
    std::fs::create_dir_all(installation.path("data/mirrors")).unwrap();
    std::fs::write(installation.path("data/mirrors/shop.toml"), mirror).unwrap();
    let part = |head: &str| {
        let body = format!("--b\r\n{head}\r\n\r\n{ATTACK}\r\n--b--\r\n");
        post(["/c", ""], Some("multipart/form-data; boundary=b"), &body)
    };
    let verdicts = installation.verify(&[
        part("Content-Disposition: form-data; name=note"),
        part("Content-Disposition: form-data; name=note; name=id"),
        part("X-A: name=note\r\nContent-Disposition: form-data; name=id"),
        post(["/c", &format!("note=a;id={ENCODED_ATTACK}")], None, ""),
        post(
            ["/c", ""],
            None,
            &format!(r#"{{"note":"&id={ENCODED_ATTACK}&"}}"#),
        ),
    ]);
    let is_cleared = Vec::from_iter(verdicts.iter().map(|found| found["verdict"] == CLEARED));
    assert_eq!(is_cleared, [true, false, false, false, false]);

    let mut overridden = part("Content-Disposition: form-data; name=note");
    let headers = overridden["request"]["headers"].as_array_mut().unwrap();
    headers.push(json!(["X_HTTP_Method_Override", "DELETE"]));
    assert_eq!(installation.verify(&[overridden])[0]["verdict"], REPRODUCED);
}

#[test]
fn harmless_files_push_no_other_out_of_the_analysis() {
    let file = "--b\r\nContent-Disposition: form-data; name=f; filename=a.txt\r\n\r\nhello\r\n";
    let uploading = |count| {
        post(
            ["/p", ""],
            Some("multipart/form-data; boundary=b"),
            &(file.repeat(count) + "--b--"),
        )
    };
    let verdicts = Installation::embedded().verify(&[uploading(8), uploading(9)]);
    assert_eq!(
        [&verdicts[0]["reason"], &verdicts[1]["reason"]],
        ["no_effect", "input_unaccounted"]
    );
}

/// A native ModSecurity record of a request for `/p?id=VALUE`, with these lines about it.
fn native(value: &str, messages: &str) -> String {
    format!(
        "--abcdef01-A--\n[05/Mar/2026:10:00:00 +0000] one 203.0.113.5 1 192.0.2.1 80\n\
         --abcdef01-B--\nGET /p?id={value} HTTP/1.1\nHost: shop.example.com\n\n\
         --abcdef01-H--\n{messages}\n\n--abcdef01-Z--\n"
    )
}

fn warning(value: &str) -> String {
    format!(
        r#"Message: Warning. Pattern match "x" at ARGS:id. [id "942100"] [msg "SQL Injection"] [data "Matched Data: x found within ARGS:id: {value}"] [tag "attack-sqli"]"#
    )
}

#[test]
fn a_harmless_value_of_the_same_name_hides_no_attack_that_the_waf_quoted() {
    assert_eq!(
        judged(&native("1", &warning(ATTACK)))[0]["verdict"],
        REPRODUCED
    );
    assert_eq!(
        judged(&native("O%27Neil", &warning("o'neil")))[0]["verdict"],
        CLEARED
    );
}

#[test]
fn only_a_request_that_the_waf_stopped_counts_as_blocked() {
    let denial =
        |phase| format!(r#"Message: Access denied with code 403 (phase {phase}). x [id "1"]"#);
    let priority = |value: &str, more: &str| {
        let messages = format!("{}\n{more}", warning(ATTACK));
        judged(&native(value, &messages))[0]["priority"].clone()
    };
    assert_eq!(priority(ENCODED_ATTACK, &denial(2)), "low");
    assert_eq!(priority(ENCODED_ATTACK, &denial(4)), "high");
    assert_eq!(
        priority(ENCODED_ATTACK, "Action: Intercepted (phase 4)"),
        "high"
    );
    assert_eq!(
        priority(
            ENCODED_ATTACK,
            "Apache-Error: [data \"Coraza: Access denied\"]"
        ),
        "high"
    );

    let row = |query: &str| {
        let url = format!("http://shop.example.com/p?id={ENCODED_ATTACK}{query}");
        let row = json!({"url": url, "http_method": "GET", "action": "blocked", "signature": "SQL Injection"});
        judged(&row.to_string())[0]["priority"].clone()
    };
    assert_eq!([row(""), row("&action=blocked")], ["low", "high"]);
}

#[test]
fn a_404_lowers_only_a_plain_read_of_a_file() {
    let priority = |method: &str, file: &str| {
        let mut alert = post(["/p", &format!("f=../../../../{file}")], None, "");
        alert["request"]["method"] = method.into();
        alert["rule"]["class"] = "lfi".into();
        alert["status"] = 404.into();
        judged(&alert.to_string())[0]["priority"].clone()
    };
    assert_eq!(priority("GET", "etc/passwd"), "low");
    assert_ne!(priority("DELETE", "etc/passwd"), "low");
    assert_ne!(priority("GET", "var/log/nginx/access.log"), "low");
}

#[test]
fn a_row_that_stands_for_several_requests_takes_no_outcome_from_one() {
    let record = |id: &str, status: u16| {
        let request = json!({"method": "GET", "uri": format!("/p?{id}={ENCODED_ATTACK}"), "headers": {"Host": "a.example.com"}});
        let action = json!({"intercepted": status == 403, "phase": 2});
        json!({"transaction": {"unique_id": id, "time_stamp": "now", "is_interrupted": status == 403, "request": request, "response": {"http_code": status}}, "audit_data": {"action": action}})
            .to_string()
    };
    let priority = |row: Value| {
        let envelope = json!({"sid": "1", "result": row});
        judged(&envelope.to_string())[0]["priority"].clone()
    };
    assert_eq!(priority(json!({"_raw": record("a", 403)})), "low");
    assert_eq!(
        priority(json!({"_raw": [record("a", 200), record("b", 403)]})),
        "high"
    );

    let counted = |count: &str| {
        let url = format!("shop.example.com/p?id={ENCODED_ATTACK}");
        priority(json!({"url": url, "http_method": "GET", "action": "blocked", "count": count}))
    };
    assert_eq!([counted("1"), counted("2")], ["low", "high"]);
}
