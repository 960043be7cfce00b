//! Any bytes in every part of a request: split into inputs, decoded, accounted for and redacted.
#![no_main]

use sentinelsandbox_engine::{Alert, Fidelity, Part, RedactedAlert, Request};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
    let kind = parts.next().unwrap_or_default();
    let value = parts.next().unwrap_or_default();

    let mut request = Request::default();
    request.set_path_bytes(value);
    request.set_query_bytes(value);
    request.set_body_bytes(value);
    request.add_header_bytes("Content-Type", kind);
    request.add_header_bytes("Cookie", value);
    request.add_header_bytes("Forwarded", value);
    if kind.ends_with(b"decoded") {
        request.mark(Part::Query, Fidelity::Decoded);
        request.mark(Part::Body, Fidelity::Decoded);
    }
    let mut alert = Alert::default();
    alert.rule.class = Some("cmdi".to_owned());
    alert.rule.other_classes = ["sqli", "xss", "lfi", "ssrf"].map(str::to_owned).into();
    alert.request = Some(request);

    sentinelsandbox_engine::fuzz(&alert);
    for (place, value) in RedactedAlert::of(&alert).inputs {
        assert!(!place.contains(char::is_control) && !value.contains(char::is_control));
    }
});
