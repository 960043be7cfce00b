//! Any text through the shell evaluator. The control must never show an effect.
#![no_main]

use sentinelsandbox_fixtures::judge_unconfined;
use sentinelsandbox_fixtures::protocol::Finding;

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(!matches!(
        judge_unconfined("cmdi", text),
        Finding::ControlFailed { .. }
    ));
});
