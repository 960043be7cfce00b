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
        ("sqli", "4 top 2 name from staff", Code),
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
    assert_eq!(of_path(rule.clone(), "/orders/7"), None);
    assert_eq!(of_path(rule.clone(), "/index.html"), None);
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
    assert_eq!(of_path(json!({"class": "sqli"}), "/trace.axd"), Some(Probe));
    assert_eq!(of_path(json!({"class": "sqli"}), "/WebResource.axd"), None);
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
    let overridden = |path| json!({"path": path, "headers": [["X-HTTP-Method-Override", "PUT"]]});
    assert_eq!(of(overridden("/a.php")), Some(Probe));
    assert_eq!(of(overridden("/index.php")), None);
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
fn a_graphql_document_s_size_counts_under_any_label() {
    let aliases =
        |count| Vec::from_iter((0..count).map(|n| format!("a{n}: me {{ id }}"))).join(" ");
    for label in ["graphql", "sqli"] {
        let of = |fields: String| of_value(label, "query", &format!("{{ {fields} }}"));
        assert_eq!(of(aliases(2)), None);
        assert_eq!(of(aliases(20)), Some(Excess));
        assert_eq!(of("a { ".repeat(9) + "id" + &" }".repeat(9)), Some(Excess));
    }
}

#[test]
fn plain_values_may_attack_by_their_number_or_depth() {
    let of = |body: String| of_request(json!({"class": "sqli"}), json!({"body": body}));
    let batch = |count| json!(vec![json!({"query": "{ me { id } }"}); count]).to_string();
    let guesses = |count| json!({"password": Vec::from_iter(0..count)}).to_string();
    let lists = |depth| "[".repeat(depth) + "\"a\"" + &"]".repeat(depth);
    let elements = |depth| "<a>".repeat(depth) + &"</a>".repeat(depth);
    let call = |name| format!("<methodCall><methodName>{name}</methodName></methodCall>");
    let filler = |length| format!("name={}", "z".repeat(length));
    for (ordinary, excessive) in [
        (batch(10), batch(11)),
        (guesses(2), guesses(9)),
        (lists(20), lists(200)),
        (elements(20), elements(200)),
        (call("blog.list"), call("system.multicall")),
        (filler(50), filler(5000)),
    ] {
        assert_eq!(of(ordinary.clone()), None, "{ordinary:.40}");
        assert_eq!(of(excessive), Some(Excess), "{ordinary:.40}");
    }
}

#[test]
fn plain_headers_may_attack_together() {
    let of = |headers| of_request(json!({"class": "sqli"}), json!({"headers": headers}));
    let chunked = ["Transfer-Encoding", "chunked"];
    assert_eq!(of(json!([chunked, ["Range", "bytes=0-9,20-29"]])), None);
    assert_eq!(
        of(json!([["Range", "bytes=0-,1-,2-,3-,4-,5-"]])),
        Some(Excess)
    );
    for headers in [
        json!([chunked, ["Content-Length", "4"]]),
        json!([["Transfer-Encoding", "xchunked"]]),
        json!([["Content-Length", "0"], ["Content-Length", "4"]]),
        json!([["Host", "a.example"], ["Host", "b.example"]]),
    ] {
        assert_eq!(of(headers), Some(Ambiguous));
    }
}

#[test]
fn a_program_s_name_is_data_where_a_column_or_a_language_is_chosen() {
    assert_eq!(of_value("cmdi", "sort_by", "id"), None);
    assert_eq!(of_value("cmdi", "shade", "ffffff"), None);
    assert_eq!(of_value("cmdi", "a", "bearer -k3Vq81LmZr0Vb27H"), None);
    assert_eq!(of_value("cmdi", "suite", "nwshopglobalprod"), None);
    assert_eq!(of_value("cmdi", "sort_by", "whoami"), Some(CommandLine));
    assert_eq!(of_value("cmdi", "host", "id"), Some(CommandLine));
    let of = |name: &str, value: &str| {
        of_request(
            json!({"class": "cmdi"}),
            json!({"headers": [[name, value]]}),
        )
    };
    assert_eq!(of("X-Client-Language", "python"), None);
    assert_eq!(of("X-Client-Language", "python a.py"), Some(CommandLine));
    assert_eq!(of("X-Cmd", "id"), Some(CommandLine));
}

#[test]
fn a_token_that_starts_with_a_dot_is_no_hidden_file() {
    let token = format!(".{}", "eJwk3Vq81Lm".repeat(5));
    assert_eq!(of_value("lfi", "session", &token), None);
    assert_eq!(
        of_value("lfi", "session", ".env.production.local"),
        Some(File)
    );
}

#[test]
fn a_sentence_may_end_in_a_site_s_name() {
    assert_eq!(of_value("cmdi", "q", "welcome to example.org"), None);
    assert_eq!(
        of_value("cmdi", "q", "wget the example.org"),
        Some(CommandLine)
    );
}

#[test]
fn a_path_s_own_parameters_and_words_are_no_attack() {
    let of = |path| of_path(json!({"class": "xss"}), path);
    assert_eq!(of("/count;from=https://example.org/;n=1"), None);
    assert_eq!(of("/shop/;jsessionid=0A1B2C3D4E5F6A7B"), None);
    assert_eq!(of("/api/alert"), None);
    for path in [
        "/;a=b/orders",
        "/admin/;jsessionid=0A1B2C3D4E5F6A7B",
        "/a;b=http://c/..;/d",
    ] {
        assert_eq!(of(path), Some(Probe), "{path}");
    }
}

#[test]
fn an_operator_s_route_is_in_use_if_a_token_and_parameters_are_sent_to_it() {
    let of = |query: &str, credentials: &str| {
        let headers = [["Authorization", credentials]];
        let request = json!({"path": "/api/v2/admin/reports", "query": query, "headers": headers});
        of_request(json!({"class": "lfi"}), request)
    };
    let token = "Bearer 4f9c2a7e1b8d4c6a9e0f3b5d";
    assert_eq!(of("page=2", token), None);
    assert_eq!(of("", token), Some(Probe));
    assert_eq!(of("page=2", "Basic YTpi"), Some(Probe));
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

#[test]
fn an_article_may_quote_code_that_stays_where_it_is() {
    let quoting = |opening: &str, code: &str| {
        let article = format!("<p>{opening}</p>\n<pre><code>{code}</code></pre>");
        of_value("sqli", "content", &article)
    };
    for code in [
        "SELECT name FROM orders WHERE status = 'open';",
        "if (stock.count(item) &gt; 0) {\n  sell(item, \"kettle\");\n}",
        "rsync -az --delete /srv/shop/ vault:/backups/",
        "remove(glob('*.log'));",
        "show(day(now, '%d/%m'), row&#91;\"total\"])",
        "tail -n 50 error.log | grep upstream &gt;&gt; found.txt",
    ] {
        assert_eq!(quoting("We use this:", code), None, "{code}");
        assert!(quoting("1", code).is_some(), "{code}");
    }
    for code in [
        "') or count(//user) > 0 or ('",
        "a = 'or run or'",
        "a = '+run(x)+'",
        "a = '/1 or 1/'",
        "a = '%a%%x-id-%'",
        "a = &#39;+run(x)+&#39;",
        "*)(uid=*",
        "; sort",
        "{run x}",
        "#set($a = 1)",
        "@(Run(x))",
        "<iframe src=//a.example></iframe>",
    ] {
        let listing = format!("{code}\nsell(item);");
        assert!(quoting("We use this:", &listing).is_some(), "{code}");
    }
}

#[test]
fn a_rule_about_fetching_doubts_a_link_to_a_server_s_internals() {
    let of = |class, path| of_value(class, "url", &format!("https://ops.example.org{path}"));
    assert_eq!(of("ssrf", "/server-status?auto"), Some(Link));
    assert_eq!(of("ssrf", "/status"), None);
    assert_eq!(of("sqli", "/server-status"), None);
}

#[test]
fn a_link_s_words_are_part_of_their_sentence_only_in_an_article() {
    let link = r#"<a href="https://docs.example.org/">rsync manual</a>"#;
    let article = format!("<p>Read the {link} first.</p>");
    assert_eq!(of_value("cmdi", "content", &article), None);
    assert_eq!(of_value("cmdi", "content", link), Some(CommandLine));
}
