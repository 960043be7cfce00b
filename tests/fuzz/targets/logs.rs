//! Any bytes, as a log or an export in any format, and as each vendor's webhook.
#![no_main]

use sentinelsandbox_connectors::files;
use sentinelsandbox_connectors::intake::Reading;
use sentinelsandbox_connectors::VENDORS;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    for alert in files::alerts(file, &Reading::default()).flatten() {
        alert.missing_parts();
    }
    for vendor in VENDORS {
        let _ = vendor.receive(file, &Reading::default());
    }
});
