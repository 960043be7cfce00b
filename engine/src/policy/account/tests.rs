//! Whole alerts, as policy sees them once no fixture has shown an effect.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Unaccounted::{self, *};
use crate::Alert;
use crate::mirror::Mirror;
use crate::policy::{Approved, Policy};

impl Approved {
    /// The first reason, which is the one that a verdict gives.
    fn unaccounted(&self, harmless: &[usize]) -> Option<Unaccounted> {
        self.all_unaccounted(harmless).first().map(|(why, _)| *why)
    }
}

fn approve(policy: &Policy, rule: Value, request: Value) -> Approved {
    let alert = json!({"id": "a", "rule": rule, "request": request});
    policy
        .approve(&Alert::from_json(alert).unwrap(), false)
        .unwrap()
}

fn of_request(rule: Value, request: Value) -> Option<Unaccounted> {
    approve(&Policy::default(), rule, request).unaccounted(&[])
}

fn with_parameter(name: &str, value: &str) -> Value {
    let query = format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC));
    json!({"method": "GET", "path": "/shop", "query": query, "headers": [["Host", "a.example"]]})
}

fn of_value(label: &str, name: &str, value: &str) -> Option<Unaccounted> {
    of_request(json!({"class": label}), with_parameter(name, value))
}

fn of_path(rule: Value, path: &str) -> Option<Unaccounted> {
    of_request(rule, json!({"path": path}))
}

/// The verdict on a value that an interpreter has read harmlessly, with all else in its request.
fn of_harmless(label: &str, value: &str) -> Option<Unaccounted> {
    let approved = approve(
        &Policy::default(),
        json!({"class": label}),
        with_parameter("q", value),
    );
    approved.unaccounted(&Vec::from_iter(0..approved.plan().inputs.len()))
}

#[test]
fn code_is_unaccounted_under_any_label_and_wherever_the_rule_points() {
    for label in ["sqli", "xss", "ssrf", "anomaly"] {
        assert_eq!(of_value(label, "q", "os:cmd(\"a\")."), Some(NotData));
        assert_eq!(of_value(label, "q", "O'Brien (senior)"), None);
    }
    let rule = json!({"class": "sqli", "matched": "ARGS:q"});
    let request = json!({"query": "q=a", "headers": [["X-Note", "#{a.b}"]]});
    assert_eq!(of_request(rule, request), Some(NotData));
}

#[test]
fn code_is_found_inside_encodings_and_documents_but_not_in_a_token_s_noise() {
    // The base64 of #{User.first.token}.
    assert_eq!(
        of_value("sqli", "q", "I3tVc2VyLmZpcnN0LnRva2VufQ"),
        Some(NotData)
    );
    assert_eq!(of_value("sqli", "q", r##"{"a":["#{b}"]}"##), Some(NotData));
    // The base64 of two words among a serialiser's marks and lengths.
    assert_eq!(
        of_value(
            "sqli",
            "q",
            "BAhbB0kiEWRlbGl2ZXJ5X2RheQY6BkVUSSILbW9uZGF5BjsAVA"
        ),
        None
    );
    // The base64 of `{(.
    assert_eq!(of_value("sqli", "q", "YHso"), None);
}

#[test]
fn binary_data_is_judged_by_its_stretches_of_text() {
    let of = |text: &str| {
        let bytes = [b"\x04\x08I\"\x19", text.as_bytes(), b"\x06:\x06ET\x01"].concat();
        of_value("sqli", "q", &hex::encode(bytes))
    };
    assert_eq!(of(r#"{"saved_baskets":[]}"#), None);
    assert_eq!(of("print open('a').read"), Some(NotData));
}

#[test]
fn more_punctuation_than_can_be_checked_is_unaccounted() {
    let request = json!({"body": ",".repeat(super::MOST_MARKS + 1)});
    assert_eq!(of_request(json!({"class": "sqli"}), request), Some(TooMuch));
}

#[test]
fn a_harmless_run_accounts_for_an_input_but_not_for_what_its_markup_holds() {
    assert_eq!(of_value("sqli", "q", "{{a~b}}"), Some(NotData));
    assert_eq!(of_harmless("sqli", "{{a~b}}"), None);
    assert_eq!(of_harmless("xss", "<b>#{a.b}</b>"), Some(NotData));
    assert_eq!(of_harmless("xss", "submit(1)"), Some(Code));
}

#[test]
fn a_label_doubts_what_would_be_data_under_another() {
    for (label, value, reason) in [
        ("cmdi", "frobnicate 203.0.113.9 4444", CommandLine),
        ("cmdi", "frobnicate http://example.org/a", CommandLine),
        ("cmdi", "--frobnicate", CommandLine),
        ("cmdi", "whoami", CommandLine),
        ("cmdi", "tasklist", CommandLine),
        ("cmdi", "lsfrob", CommandLine),
        ("cmdi", "service sshd stop", CommandLine),
        ("code_injection", "[open a]", Code),
        ("cmdi", "sleep 9", CommandLine),
        ("cmdi", "Get-Service", CommandLine),
        ("sqli", "Pause(900)", Code),
        ("sqli", "4 for json auto", Code),
        ("xss", "a.src=location.search", Code),
        ("sqli", "4 and rownum<3", Code),
        ("sqli", "size eq 4 or 2 gt 1", Code),
        ("xss", "opener.form.submit", Code),
        ("code_injection", "print 6*7", Code),
        ("code_injection", "eval", Code),
        ("code_injection", "Process.kill 9", Code),
        ("template", "$page.owner", Code),
        ("template", "{{api_key}}", Code),
        ("lfi", "/tmp/upload_1", File),
        ("cmdi", "./frobnicate", CommandLine),
        ("xss", "Submit(42)", Code),
        ("xss", "window.name=a", Code),
        ("sqli", "1; SHUTDOWN", Code),
        ("sqli", "EXEC sp_who", Code),
        ("code_injection", "frobnicate 'a'", Code),
        ("template", "${PATH}", Code),
        ("deserialization", "Acme.Jobs.Runner", ClassName),
        ("lfi", "config/database.yml", File),
    ] {
        assert_eq!(of_value(label, "q", value), Some(reason), "{value}");
        assert_eq!(of_value("jwt", "q", value), None, "{value}");
        assert_eq!(of_value(label, "q", "bash for beginners"), None, "{label}");
    }
}

#[test]
fn a_query_may_be_a_program_s_option() {
    let of = |query| of_request(json!({"class": "cmdi"}), json!({"query": query}));
    assert_eq!(of("-i"), Some(CommandLine));
    assert_eq!(of("i"), None);
}

#[test]
fn every_rule_s_label_counts() {
    let rule = json!({"class": "sqli", "other_classes": ["xss"]});
    assert_eq!(
        of_request(rule, with_parameter("q", "Submit(42)")),
        Some(Code)
    );
}

#[test]
fn a_label_says_nothing_of_headers_that_its_rule_did_not_match() {
    let request = json!({"query": "q=a", "headers": [["X-Note", "Submit(42)"]]});
    let of = |matched| of_request(json!({"class": "xss", "matched": matched}), request.clone());
    assert_eq!(of("ARGS:q"), None);
    assert_eq!(of("REQUEST_HEADERS:X-Note"), Some(Code));
}

#[test]
fn a_name_can_make_words_a_command_or_a_class() {
    assert_eq!(of_value("cmdi", "cmd", "frobnicate"), Some(CommandLine));
    assert_eq!(of_value("sqli", "cmd", "frobnicate"), None);
    assert_eq!(of_value("sqli", "cmd", "frobnicate all"), Some(CommandLine));
    assert_eq!(
        of_value("xss", "$type", "Acme.Runner, Acme"),
        Some(ClassName)
    );
    assert_eq!(of_value("xss", "@type", "Product"), None);
    assert_eq!(of_value("xss", "py/function", "os.getpid"), Some(ClassName));
    assert_eq!(of_value("xss", "func", "system"), Some(Code));
    assert_eq!(of_value("xss", "theme", "system"), None);
    assert_eq!(of_value("xss", "lib", "//b.example/c.js"), Some(Code));
}

#[test]
fn an_upload_that_a_server_would_run_is_unaccounted() {
    let of = |name: &str| {
        let body = format!(
            "--x\r\nContent-Disposition: form-data; name=f; filename=\"{name}\"\r\n\r\nhi\r\n--x--"
        );
        of_request(json!({"class": "sqli"}), json!({"body": body}))
    };
    assert_eq!(of("a.phtml.jpg"), Some(File));
    assert_eq!(of("photo.jpg"), None);
}

#[test]
fn a_path_that_a_file_rule_matched_must_be_a_static_asset() {
    for matched in ["REQUEST_FILENAME", "REQUEST_URI"] {
        let rule = json!({"class": "lfi", "matched": matched});
        assert_eq!(of_path(rule.clone(), "/api/v1/items"), Some(Probe));
        assert_eq!(of_path(rule, "/img/my.profile.png"), None);
    }
    let rule = json!({"class": "lfi", "matched": "REQUEST_URI"});
    assert_eq!(
        of_request(rule, with_parameter("q", "my.profile.png")),
        None
    );
}

#[test]
fn where_the_log_names_no_input_a_path_must_be_a_route_in_use() {
    let rule = json!({"class": "lfi"});
    assert_eq!(of_path(rule.clone(), "/frobnicate/state"), Some(Probe));
    assert_eq!(of_path(rule.clone(), "/orders/1042"), None);
    let with_query = json!({"path": "/orders", "query": "recent"});
    assert_eq!(of_request(rule.clone(), with_query), None);
    assert_eq!(of_path(rule, "/api/v1/secrets"), Some(Probe));
}

#[test]
fn a_path_to_a_server_s_internals_is_a_probe_under_any_label() {
    for path in ["/.env", "/site.sql.gz", "/actuator/env", "/a/..;/b.css"] {
        assert_eq!(
            of_path(json!({"class": "sqli"}), path),
            Some(Probe),
            "{path}"
        );
    }
    assert_eq!(of_path(json!({"class": "sqli"}), "/frobnicate/state"), None);
}

#[test]
fn a_browser_s_own_cookies_do_not_explain_a_file_rule() {
    let of = |cookie: &str| {
        let request = json!({"path": "/frobnicate/state", "headers": [["Cookie", cookie]]});
        of_request(json!({"class": "lfi"}), request)
    };
    assert_eq!(of("id=kT4x/Wq81LmZr0Vb27HsYd9p"), Some(Probe));
    assert_eq!(of("avatar=my.profile.png"), None);
}

#[test]
fn a_path_may_also_be_attacked_by_a_method_or_a_header() {
    let of = |request| of_request(json!({"class": "sqli"}), request);
    assert_eq!(of(json!({"method": "PUT", "path": "/a.jsp"})), Some(Probe));
    assert_eq!(of(json!({"method": "GET", "path": "/a.jsp"})), None);
    let rerouted = |path: &str| json!({"path": "/", "headers": [["X-Rewrite-URL", path]]});
    assert_eq!(of(rerouted("/console")), Some(Probe));
    assert_eq!(of(rerouted("/shop")), None);
}

#[test]
fn a_record_s_key_in_a_path_is_no_call() {
    let of = |path| of_path(json!({"class": "xss"}), path);
    assert_eq!(of("/odata/Items('a-1')/Parts(2)"), None);
    assert_eq!(of("/odata/open('a-1')"), Some(NotData));
}

#[test]
fn a_graphql_rule_may_mean_a_document_s_size() {
    let aliases =
        |count| Vec::from_iter((0..count).map(|n| format!("a{n}: me {{ id }}"))).join(" ");
    let of = |fields: String| of_value("graphql", "query", &format!("{{ {fields} }}"));
    assert_eq!(of(aliases(2)), None);
    assert_eq!(of(aliases(20)), Some(Code));
    assert_eq!(of("a { ".repeat(9) + "id" + &" }".repeat(9)), Some(Code));
}

#[test]
fn a_mirror_accounts_for_its_route_and_for_what_it_binds() {
    let mirror = Mirror::parse(MIRROR).unwrap();
    let policy = Policy {
        mirrors: [mirror].into(),
        ..Policy::default()
    };
    let of =
        |rule, name, value| approve(&policy, rule, with_parameter(name, value)).unaccounted(&[]);
    assert_eq!(
        of(json!({"class": "lfi", "matched": "path"}), "q", "a"),
        None
    );
    assert_eq!(of(json!({"class": "xss"}), "q", "#{a.b}"), None);
    assert_eq!(
        of(json!({"class": "xss"}), "other", "#{a.b}"),
        Some(NotData)
    );
}

const MIRROR: &str = r#"
version = 1
name = "shop"

[[routes]]
host = "a.example"
method = "GET"
path = "/shop"

[routes.parameters]
"query.q" = { sink = "sqli" }
"#;
