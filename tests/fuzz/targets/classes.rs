//! Any text through every other class's linked stage. No control may show an effect.
#![no_main]

use sentinelsandbox_fixtures::judge_unconfined;
use sentinelsandbox_fixtures::protocol::Finding;
use sentinelsandbox_protocol::classes::contracts;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for contract in contracts() {
        let class = contract.class.as_str();
        if !["sqli", "cmdi"].contains(&class) {
            let finding = judge_unconfined(class, text);
            assert!(!matches!(finding, Finding::ControlFailed { .. }), "{class}");
        }
    }
});
