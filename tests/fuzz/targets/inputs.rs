//! Any text in every part of a request, split into inputs, decoded and redacted.
#![no_main]

use sentinelsandbox_engine::{Alert, RedactedAlert};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (kind, value) = text.split_once('\n').unwrap_or(("", text));
    let headers = [
        ["Content-Type", kind],
        ["Cookie", value],
        ["Forwarded", value],
    ];
    let mut request = json!({"path": value, "query": value, "headers": headers, "body": value});
    if kind.contains("decoded") {
        request["fidelity"] = json!({"query": "decoded", "body": "decoded"});
    }
    let alert: Alert =
        serde_json::from_value(json!({"id": "a", "request": request})).expect("it fits the schema");
    alert.missing_parts();
    let shown = RedactedAlert::of(&alert).inputs;
    assert!(
        !shown
            .iter()
            .any(|(place, value)| place.contains(char::is_control)
                || value.contains(char::is_control))
    );
});
