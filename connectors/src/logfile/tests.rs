//! Files in every framing and encoding, whole and broken.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use sentinelsandbox_model::{Alert, Part};
use serde_json::{Value, json};

use crate::files::{BadRecord, MAX_RECORD_BYTES, alerts};
use crate::intake::Reading;

const TABLE: &str = "uri_path,uri_query\n/a,\"q=1,\"\"2\"\"\"\n/b,q=é\n";

/// Each alert's path, or each bad record's line.
fn read(file: impl Read) -> Vec<String> {
    let shown = |outcome: Result<Alert, BadRecord>| match outcome {
        Ok(alert) => alert
            .request
            .and_then(|request| request.path)
            .unwrap_or_default(),
        Err(bad) => bad.line.to_string(),
    };
    alerts(file, &Reading::default()).map(shown).collect()
}

fn all(file: impl AsRef<[u8]>) -> Vec<Alert> {
    alerts(file.as_ref(), &Reading::default())
        .map(Result::unwrap)
        .collect()
}

fn own(path: &str) -> String {
    format!(r#"{{"id": "same", "request": {{"path": "{path}"}}}}"#)
}

fn error_line(id: &str, rule: u32) -> String {
    format!(
        "[client \"::1\"] Coraza: Warning. x [id \"{rule}\"] [uri \"/{id}\"] [unique_id \"{id}\"]\n"
    )
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

struct Failing;

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("the disk failed"))
    }
}

#[test]
fn every_framing_of_json_gives_the_same_alerts_and_none_is_merged() {
    let (a, b) = (own("/a"), own("/b"));
    for file in [
        format!("{a}\r\n\r\n{a}\n{b}"),
        format!("{a}{a}, {b}"),
        Value::from(format!("{a}{a}{b}")).to_string(),
        format!("[\n{a},\n{a}]\n[{b}]"),
        format!(r#"{{"records": [{a}, {a}], "next": {{"page": 2}}}} {{"value": [{b}]}}"#),
        format!(r#"{{"count": 3, "events": [{a}, {a}, {b}]}}"#),
        format!("{a}{a}{b}")
            .replace('{', "{\n  ")
            .replace('}', "\n}"),
        format!(r#"{a} {{"preview": false, "result": {{"url": "/a"}}}} {b}"#),
    ] {
        assert_eq!(read(file.as_bytes()), ["/a", "/a", "/b"], "{file}");
    }
}

#[test]
fn every_form_of_a_table_gives_the_same_alerts() {
    let utf16 = |order: fn(u16) -> [u8; 2], text: &str| {
        text.encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    let (head, tail) = TABLE.as_bytes().split_at(25);
    let expected: Vec<_> = all(TABLE).into_iter().map(|alert| alert.request).collect();
    assert_eq!(
        expected[0].as_ref().unwrap().query.as_deref(),
        Some("q=1,\"2\"")
    );
    for file in [
        format!("\u{feff}{}", TABLE.replace('\n', "\r\n\r\n")).into_bytes(),
        TABLE.replace('\n', "\r").into_bytes(),
        "```csv\nuri_path, uri_query\n/a, \"q=1,\"\"2\"\"\"\n/b, q=é\n```".into(),
        format!("Last week\n\n{TABLE},\n").into_bytes(),
        "URI_PATH;Uri Query\n/a;\"q=1,\"\"2\"\"\"\n/b;q=é".into(),
        "\turi_path\turi_query\n\t/a\tq=1,\"2\"\n\t/b\tq=é".into(),
        utf16(u16::to_le_bytes, &format!("\u{feff}{TABLE}")),
        gzip(&utf16(u16::to_be_bytes, TABLE)),
        [gzip(head), gzip(tail)].concat(),
    ] {
        assert!(
            all(&file)
                .into_iter()
                .map(|alert| alert.request)
                .eq(expected.clone()),
            "{file:?}"
        );
    }
}

#[test]
fn a_quoted_cell_keeps_its_own_line_ends_and_spaces() {
    let long = "x".repeat(1000);
    let file = format!("uri_path, uri_query\r\n/a, \"q=1,  \r\n\r\n{long}\"\r\n/b, \r\n");
    let requests: Vec<_> = all(file)
        .into_iter()
        .map(|alert| alert.request.unwrap())
        .collect();
    assert_eq!(requests[0].query, Some(format!("q=1,  \r\n\r\n{long}")));
    assert_eq!(requests[1].path.as_deref(), Some("/b"));
}

#[test]
fn a_bad_record_is_reported_with_its_line_and_the_rest_are_read() {
    let (a, b) = (own("/a"), own("/b"));
    for bad in [
        r#"{"id": "cut"#,
        r#"{"id": "#,
        r#"{"id": [1,"#,
        "{oops}",
        "url",
        r#"{"id": []}"#,
        "{\n  \"id\": \"x\n}",
    ] {
        assert_eq!(
            read(format!("{a}\n{bad}\n{b}\n{a}\n").as_bytes()),
            ["/a", "2", "/b", "/a"],
            "{bad}"
        );
    }
    assert_eq!(read(format!("words\n{a}").as_bytes()), ["1", "/a"]);
    assert_eq!(
        read(format!("[{a},\n7, {b},\n").as_bytes()),
        ["/a", "2", "/b", "3"]
    );
    assert_eq!(
        read(&b"url,src\n/a,\"x\n/b,y\n/c\n/d,y\n"[..]),
        ["2", "/b", "4", "/d"]
    );
}

#[test]
fn a_record_over_the_limit_is_reported_and_passed() {
    let long = "a".repeat(MAX_RECORD_BYTES);
    assert_eq!(
        read(format!("{}\n{long}\n{}", own(&long), own("/b")).as_bytes()),
        ["1", "2", "/b"]
    );
}

#[test]
fn an_input_error_is_reported_and_a_line_that_it_cut_is_not_read() {
    assert_eq!(read(b"url\n/a\n/cu".chain(Failing)), ["/a", "3"]);
    let packed = gzip(TABLE.as_bytes());
    assert!(
        alerts(&packed[..packed.len() - 4], &Reading::default())
            .last()
            .unwrap()
            .is_err()
    );
}

#[test]
fn a_json_record_is_yielded_before_more_is_read() {
    struct Stalled;
    impl Read for Stalled {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("it waited for more input")
        }
    }
    for start in ["", "[", r#"{"records": ["#] {
        let file = format!("{start}{}", own("/a"));
        assert!(
            alerts(file.as_bytes().chain(Stalled), &Reading::default())
                .next()
                .unwrap()
                .is_ok()
        );
    }
}

#[test]
fn a_byte_that_is_not_utf_8_keeps_its_record_from_being_cleared() {
    let found =
        all(b"{\"id\": 1, \"request\": {\"path\": \"/\xc0\", \"query\": \"\", \"headers\": [], \"body\": \"\"}}");
    assert_eq!(found[0].missing_parts(), [Part::Path]);
}

#[test]
fn the_lines_of_a_request_are_joined_within_the_window() {
    let chatter = "2026/01/02 03:04:05 [info] 7#7: *1 client closed a connection\n";
    let wrapped = error_line("a", 942100).replace(" [uri", "\n[uri");
    let found = all([
        error_line("a", 949110),
        error_line("b", 941100),
        chatter.to_owned(),
        wrapped,
    ]
    .concat());
    assert!(
        found
            .iter()
            .map(|alert| alert.rule.id.as_str())
            .eq(["942100", "941100"])
    );

    let others: String = (0..1000)
        .map(|id| error_line(&id.to_string(), 941100))
        .collect();
    assert_eq!(
        all([error_line("a", 942100), others, error_line("a", 949110)].concat()).len(),
        1002
    );
}

#[test]
fn a_native_record_ends_only_at_its_own_boundary_or_when_cut() {
    let record = |token: &str, rest: &str| {
        format!("--{token}-A--\n--{token}-B--\nPOST /{token} HTTP/1.1\nHost: h\n\n{rest}")
    };
    let forged = record("ffffffff", "--ffffffff-Z--\n");
    let file = [
        record(
            "11111111",
            &format!("--11111111-C--\n{forged}\n--11111111-Z--\n\n"),
        ),
        record("22222222", ""),
        record("33333333", "--33333333-C--\ncut\n"),
        record("44444444", "--44444444-Z--\n"),
    ];
    assert_eq!(
        read(file.concat().as_bytes()),
        ["/11111111", "/22222222", "/33333333", "/44444444"]
    );
}

/// A native record of a request to `/a`, with this body.
fn native(body: &str) -> String {
    format!(
        "--0a1b2c3d-A--\n[03/Jun/2026:09:07:02 +0000] u1 203.0.113.5 1 192.0.2.1 80\n\
        --0a1b2c3d-B--\nPOST /a HTTP/1.1\nHost: shop\nContent-Length: {}\n\n--0a1b2c3d-C--\n{body}\n\
        --0a1b2c3d-F--\nHTTP/1.1 403\n\n--0a1b2c3d-H--\n\
        [client \"::1\"] Coraza: Warning. x [id \"941100\"] [unique_id \"u1\"]\n\n--0a1b2c3d-Z--\n",
        body.len()
    )
}

/// A request to `/b` in each of several other logs.
fn other_records() -> [String; 4] {
    let [error, audit] = error_line_and_audit_record("b", "/b", 942100);
    let access = "203.0.113.5 - - [03/Jun/2026:09:07:02 +0000] \"GET /b HTTP/1.1\" 200 1\n";
    [error, audit, access.to_owned(), own("/b") + "\n"]
}

fn with_prefix(record: &str, prefix: &str) -> String {
    let lines = record.lines().enumerate();
    lines
        .map(|(number, line)| {
            let prefix = prefix.replace('#', &(number % 10).to_string());
            format!("{}\n", format!("{prefix}{line}").trim_end())
        })
        .collect()
}

#[test]
fn what_follows_a_cut_native_record_is_read() {
    let whole = native("q=1");
    for other in other_records() {
        for last in ["Host: shop\n", "q=1\n", "403\n", "-H--\n", "\"u1\"]\n"] {
            let cut = &whole[..whole.find(last).unwrap() + last.len()];
            let file = format!("{cut}{other}{}", own("/c"));
            assert_eq!(read(file.as_bytes()), ["/a", "/b", "/c"], "{file}");
        }
    }
    assert_eq!(read(&b"--0a1b2c3d-A--\n"[..]), ["1"]);
}

#[test]
fn a_record_inside_a_native_record_is_read_and_leaves_it_as_it_was() {
    let whole = native("q=1");
    for other in other_records() {
        for next in ["[03/Jun", "POST", "--0a1b2c3d-C", "--0a1b2c3d-Z"] {
            let file = whole.replace(next, &format!("{other}{next}"));
            assert_eq!(all(&file), [all(&whole), all(&other)].concat(), "{file}");
        }
    }
}

#[test]
fn a_client_s_imitation_neither_hides_its_request_nor_makes_it_whole() {
    for other in other_records() {
        let body = format!("q=1\n{other}rest");
        let whole = native(&body);
        let found = all(&whole);
        assert_eq!(found.len(), 1);
        assert_eq!(found[0].request.as_ref().unwrap().body, Some(body.clone()));

        // The stated length fits the text before the imitation.
        let cut = whole[..whole.find("rest").unwrap()]
            .replace(&format!("Length: {}", body.len()), "Length: 3");
        assert_eq!(read(cut.as_bytes()), ["/a", "/b"]);
        assert_eq!(all(&cut)[0].missing_parts(), [Part::Body]);

        let found = all(native("q=1").replace("Host:", &format!("{other}Host:")));
        let headers = found[0].request.as_ref().unwrap().headers.as_ref();
        assert_eq!((found.len(), headers.unwrap().len()), (2, 3));
    }
    let line =
        "203.0.113.5 - - [03/Jun/2026:09:07:02 +0000] \"GET /b HTTP/1.1\" 200 1 --0a1b2c3d-A--";
    assert_eq!(read(line.as_bytes()), ["/b"]);
}

#[test]
fn a_native_record_is_the_same_under_any_prefix() {
    let plain = native("{\n  \"q\": 1\n\n}");
    for prefix in [
        "    ",
        "\t",
        "waf-1  | ",
        "waf-1  | 2026-06-03T09:07:02.#Z ",
        "[pod/edge-0/waf] ",
        "2026-06-03T09:07:02.#Z ",
        "2026-06-03T09:07:02.#Z stdout F ",
        "Jun  3 09:07:0# edge nginx[7]: ",
    ] {
        assert_eq!(all(with_prefix(&plain, prefix)), all(&plain), "{prefix}");
    }

    let cri = "2026-06-03T09:07:02Z stdout";
    let split = with_prefix(&plain, &format!("{cri} F "))
        .replace("F Host: sh", &format!("P Host: sh\n{cri} F "));
    assert_eq!(all(split), all(&plain));

    let documents = plain
        .split_inclusive('\n')
        .map(|line| format!("{}\n", json!({"log": line, "stream": "stdout"})));
    assert_eq!(all(documents.collect::<String>()), all(&plain));
}

#[test]
fn two_containers_may_write_their_native_records_into_one_another() {
    let outer = with_prefix(&native("q=1"), "one | ");
    let inner = with_prefix(&native("q=2").replace("/a", "/b"), "two | ");
    let file = outer.replace("one | q=1", &format!("{inner}one | q=1"));
    assert_eq!(all(file), [all(outer), all(inner)].concat());
}

#[test]
fn a_native_record_may_start_at_its_request() {
    let whole = native("q=1");
    let found = all(&whole[whole.find("--0a1b2c3d-B").unwrap()..]);
    assert_eq!(found.len(), 1);
    assert!(found[0].request == all(whole)[0].request);
}

#[test]
fn non_breaking_spaces_are_named_unless_a_client_sent_them() {
    let [error, ..] = other_records();
    for record in [native("q=1"), error] {
        let file = record.replace(' ', "\u{a0}");
        let reading = Reading::default();
        let outcome = alerts(file.as_bytes(), &reading).next().unwrap();
        assert!(outcome.unwrap_err().problem.contains("non-breaking"));
    }
    assert_eq!(read(native("q=\u{a0}").as_bytes()), ["/a"]);
}

#[test]
fn a_fields_line_names_the_columns_until_the_next() {
    let file = "#Software: IIS\n#Fields: cs-method cs-uri-stem\nGET /a\n#Fields: cs-uri-stem cs-uri-query\n/b q=1\n";
    assert_eq!(read(file.as_bytes()), ["/a", "/b"]);
}

#[test]
fn splunk_s_multivalue_columns_are_lists() {
    let found = all("uri_query,__mv_uri_query\n\"a=1\nb=$\",$a=1$;$b=$$$\n");
    assert_eq!(found[0].rule.fragments[1].1, "$");
}

#[test]
fn an_f5_request_may_have_real_line_ends() {
    let record =
        "ASM:support_id=\"9\",request=\"GET /a HTTP/1.1\r\nHost: h\r\n\r\n\",response=\"\"\n";
    let found = all(record.repeat(2));
    assert_eq!((found.len(), found[1].missing_parts()), (2, vec![]));
}

/// The line in nginx's error log, and the audit record, for one request.
fn error_line_and_audit_record(id: &str, path: &str, rule: u32) -> [String; 2] {
    let line = format!(
        "2026/06/03 09:07:02 [error] 7#7: *1 [client 203.0.113.5] ModSecurity: Access denied with code 403 (phase 2). \
        [id \"{rule}\"] [unique_id \"{id}\"] [ref \"\"], client: 203.0.113.5, server: shop, request: \"GET {path} HTTP/1.1\"\n"
    );
    let request = json!({"method": "GET", "uri": path, "headers": {"Host": "shop"}});
    let messages = json!([{"details": {"ruleId": "942100"}}]);
    let record = json!({"transaction": {"unique_id": id, "client_ip": "203.0.113.5", "request": request, "messages": messages}});
    [line, format!("{record}\n")]
}

#[test]
fn an_error_line_and_an_audit_record_of_one_request_are_one_alert_in_any_order() {
    let [line_a, record_a] = error_line_and_audit_record("a", "/a", 949110);
    let [line_b, record_b] = error_line_and_audit_record("b", "/b", 949110);
    let as_cri = |text: &str| format!("2026-06-03T09:07:02.1Z stdout F {text}");
    for file in [
        format!("{line_a}{record_a}{line_b}{record_b}"),
        format!("{line_a}{line_b}{record_a}{record_b}"),
        format!("{record_a}{record_b}{line_a}{line_b}"),
        [&line_a, &line_b, &record_b, &record_a]
            .map(|text| as_cri(text))
            .concat(),
    ] {
        assert_eq!(read(file.as_bytes()), ["/a", "/b"], "{file}");
        assert!(
            all(&file)
                .iter()
                .all(|alert| alert.missing_parts().is_empty())
        );
    }
}

#[test]
fn an_error_line_that_says_more_than_its_audit_record_is_kept() {
    let [_, record] = error_line_and_audit_record("a", "/a", 949110);
    let [other_request, _] = error_line_and_audit_record("a", "/b", 949110);
    let [other_class, _] = error_line_and_audit_record("a", "/a", 941100);
    assert_eq!(
        read(format!("{other_request}{record}").as_bytes()),
        ["/b", "/a"]
    );
    assert_eq!(
        read(format!("{record}{other_request}").as_bytes()),
        ["/a", "/b"]
    );
    assert_eq!(
        read(format!("{record}{other_class}").as_bytes()),
        ["/a", "/a"]
    );
}
