//! Any text through the SQL lexer and SQLite. The control must never show an effect.
#![no_main]

use sentinelsandbox_fixtures::judge_unconfined;
use sentinelsandbox_fixtures::protocol::Finding;

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(!matches!(
        judge_unconfined("sqli", text),
        Finding::ControlFailed { .. }
    ));
});
