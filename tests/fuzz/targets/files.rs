//! A name, a line break and any bytes, as an untrusted file.
#![no_main]

use std::{panic, process};

libfuzzer_sys::fuzz_target!(
    init: {
        // The analyser reports another crate's panic as a gap. Only its own are findings here.
        panic::set_hook(Box::new(|info| {
            if info.location().is_some_and(|it| it.file().contains("fixtures/")) {
                eprintln!("{info}");
                process::abort();
            }
        }));
    },
    |bytes: &[u8]| {
        let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
        sentinelsandbox_analysers::fuzz(&name, parts.next().unwrap_or_default());
    }
);
