//! Any text through the shell evaluator. The control must never show an effect.
#![no_main]

use sentinelsandbox_fixtures::judge_unconfined;
use sentinelsandbox_fixtures::protocol::Finding;

libfuzzer_sys::fuzz_target!(
    // The fuzzer's hook would abort at a panic that the evaluator catches. Any other still stops it.
    init: drop(std::panic::take_hook()),
    |text: &str| {
        assert!(!matches!(
            judge_unconfined("cmdi", text),
            Finding::ControlFailed { .. }
        ));
    }
);
