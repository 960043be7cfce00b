//! What every way in must do with bytes that are not UTF-8: a log file, and each vendor's webhook.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use sentinelsandbox_model::{Alert, Fidelity, Part, Request};
use serde_json::{Value, json};

use crate::intake::Reading;
use crate::{files, vendor};

/// Stands in a record's text for the raw byte 0xff, which no Rust string can hold.
const RAW: &str = "§";

fn with_raw_bytes(record: impl ToString) -> Vec<u8> {
    let text = record.to_string();
    let pieces: Vec<_> = text.split(RAW).map(str::as_bytes).collect();
    pieces.join(&0xff)
}

fn from_file(file: &[u8], reading: &Reading) -> Alert {
    let mut all: Vec<_> = files::alerts(file, reading).collect();
    assert_eq!(all.len(), 1);
    all.remove(0).unwrap()
}

fn from_webhook(kind: &str, body: &[u8], reading: &Reading) -> Alert {
    let mut all = vendor(kind).unwrap().receive(body, reading).unwrap();
    assert_eq!(all.len(), 1);
    all.remove(0).alert
}

/// The request in a record. It must be the same from a file and a webhook, and after being stored.
#[track_caller]
fn request_in(record: &[u8]) -> Request {
    let reading = Reading::default();
    let alert = from_file(record, &reading);
    assert_eq!(alert, from_webhook("generic", record, &reading));
    assert_eq!(alert, Alert::from_json(json!(alert)).unwrap());
    alert.request.unwrap()
}

/// Asserts the path `/a\xff`, the query `q=\xff'` and the user agent `b\xff`, in bytes and in text.
#[track_caller]
fn assert_exact(request: &Request) {
    assert_eq!(request.path_bytes(), Some(&b"/a\xff"[..]));
    assert_eq!(request.query_bytes(), Some(&b"q=\xff'"[..]));
    let agent = (&b"User-Agent"[..], &b"b\xff"[..]);
    assert!(request.header_bytes().unwrap().contains(&agent));

    assert_eq!(request.query.as_deref(), Some("q=\u{fffd}'"));
    for part in [Part::Path, Part::Query, Part::Headers] {
        assert_eq!(request.fidelity[&part], Fidelity::Altered);
    }
}

fn native_record(head: &[u8], body: &[u8]) -> Vec<u8> {
    let length = format!("Content-Length: {}\n\n", body.len());
    let pieces: [&[u8]; 6] = [
        b"--0a1b2c3d-A--\n[02/Jan/2026:03:04:05 +0000] u1 203.0.113.9 1 10.0.0.1 80\n--0a1b2c3d-B--\n",
        head,
        length.as_bytes(),
        b"--0a1b2c3d-C--\n",
        body,
        b"\n--0a1b2c3d-Z--\n",
    ];
    pieces.concat()
}

#[test]
fn a_binary_upload_in_a_native_audit_log_is_exact() {
    let mut file: Vec<u8> = (0..=255).collect();
    file.extend("\u{fffd}\u{10ffff}\r\n".as_bytes());
    let part_head = b"--x\r\nContent-Disposition: form-data; name=f; filename=a.bin\r\n\r\n";
    let body = [part_head, file.as_slice(), b"\r\n--x--\r\n"].concat();
    let head = b"POST /up HTTP/1.1\nContent-Type: multipart/form-data; boundary=x\n";
    let record = native_record(head, &body);

    let request = request_in(&record);
    assert_eq!(request.body_bytes(), Some(body.as_slice()));
    assert_eq!(
        request.body.as_deref(),
        Some(String::from_utf8_lossy(&body).trim_end())
    );
    assert_eq!(request.fidelity[&Part::Body], Fidelity::Altered);
    let upload = from_file(&record, &Reading::default()).uploads().remove(0);
    assert_eq!(upload.content, file);
    assert!(!upload.is_partial);
}

#[test]
fn a_path_a_query_and_a_header_are_exact_however_a_log_holds_their_bytes() {
    let sent = "GET /a§?q=§' HTTP/1.1\r\nUser-Agent: b§\r\n\r\n";
    let access_line = |byte: &str| {
        let request = format!(r#""GET /a{byte}?q={byte}' HTTP/1.1" 200 5 "-" "b{byte}""#);
        format!("203.0.113.5 - - [03/Jun/2026:09:07:02 +0000] {request}")
    };
    let own = json!({"path": "/a§", "query": "q=§'", "headers": [["User-Agent", "b§"]]});
    let modsecurity = json!({"method": "GET", "uri": "/a§?q=§'", "headers": {"User-Agent": "b§"}});
    let aws =
        json!({"uri": "/a§", "args": "q=§'", "headers": [{"name": "User-Agent", "value": "b§"}]});
    let akamai =
        json!({"path": "/a§", "query": "q=§'", "requestHeaders": "User-Agent%3a%20b%ff%0d%0a"});
    let payload = BASE64_STANDARD.encode(with_raw_bytes(sent));
    for record in [
        native_record(
            &with_raw_bytes("GET /a§?q=§' HTTP/1.1\nUser-Agent: b§\n"),
            b"",
        ),
        with_raw_bytes(access_line(RAW)),
        with_raw_bytes(access_line(r"\xFF")),
        with_raw_bytes(json!({"message": access_line(r"\xff")})),
        with_raw_bytes(json!({"id": "a", "request": own})),
        with_raw_bytes(json!({"transaction": {"request": modsecurity}})),
        with_raw_bytes(json!({"httpRequest": aws})),
        with_raw_bytes(json!({"httpMessage": akamai})),
        with_raw_bytes(json!({"flow_id": 1, "event_type": "alert", "payload": payload})),
        with_raw_bytes(format!(
            r#"ASM:support_id="9",request="{sent}",response="""#
        )),
        with_raw_bytes("url,http_user_agent\n/a§?q=§',\"b§\"\n"),
    ] {
        println!("{}", record.escape_ascii());
        assert_exact(&request_in(&record));
    }
}

#[test]
fn a_body_in_base64_is_exact() {
    let body = b"a=\xff\x00\xfe\r\n";
    let encoded = BASE64_STANDARD.encode(body);
    let http = json!({"url": "/", "http_request_body": encoded});
    for record in [
        json!({"support_id": "9", "uri": "/", "request_body_base64": encoded}),
        json!({"flow_id": 1, "event_type": "alert", "http": http}),
    ] {
        assert_eq!(
            request_in(&with_raw_bytes(record)).body_bytes(),
            Some(&body[..])
        );
    }
}

#[test]
fn every_vendor_s_envelope_and_a_field_map_keep_the_bytes() {
    let reading = json!({"field_map": {"url": "u", "user_agent": "a"}});
    let reading: Reading = serde_json::from_value(reading).unwrap();
    let row = json!({"u": "/a§?q=§'", "a": "b§"});
    for (kind, body) in [
        ("splunk", json!({"sid": "s", "result": row})),
        ("sentinel", row.clone()),
        ("elastic", json!({"alerts": [{"_id": "1", "_source": row}]})),
        (
            "shuffle",
            json!({"source": "shuffle", "alert": row.to_string()}),
        ),
        ("generic", row.clone()),
    ] {
        let alert = from_webhook(kind, &with_raw_bytes(body), &reading);
        assert_exact(&alert.request.unwrap());
    }
}

#[test]
fn joined_records_keep_the_bytes_that_each_of_them_has() {
    let records = [
        json!({"RayID": "r", "ClientRequestPath": "/a§"}),
        json!({"RayID": "r", "ClientRequestQuery": "q=§'"}),
        json!({"RayID": "r", "ClientRequestPath": "/a§", "ClientRequestUserAgent": "b§"}),
    ];
    assert_exact(&request_in(&with_raw_bytes(Value::from(records.to_vec()))));
}

#[test]
fn an_id_is_made_from_the_text_and_not_the_bytes() {
    let id = |record: &[u8]| from_file(record, &Reading::default()).id;
    assert_eq!(
        id(b"{\"url\": \"/\xff\"}"),
        id("{\"url\": \"/\u{fffd}\"}".as_bytes())
    );
}

#[test]
fn no_bytes_are_made_up_for_text_that_only_imitates_lost_ones() {
    for path in [r"/\ufffd", r"/\udcff", r"/\ufffd\udbff\udfff"] {
        let request = request_in(format!(r#"{{"url": "{path}"}}"#).as_bytes());
        assert!(!request.is_binary(Part::Path), "{path}");
        assert_eq!(request.fidelity[&Part::Path], Fidelity::Altered);
    }
}

#[test]
fn a_webhook_s_body_is_never_unpacked() {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(b"url\n/a\n").unwrap();
    let packed = packer.finish().unwrap();
    let outcome = vendor("generic")
        .unwrap()
        .receive(&packed, &Reading::default());
    assert!(outcome.unwrap_err().0.contains("not JSON"));
}
