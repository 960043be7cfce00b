//! Splunk. It reads the stock webhook and our own alert action, and writes to the HTTP Event
//! Collector or comments on notable events.

mod envelope;
mod hec;
mod notable;
mod origin;

use crate::intake::vendor::Vendor;

pub const VENDOR: Vendor = Vendor {
    name: "splunk",
    recognises: envelope::recognises,
    read: envelope::read,
    bare_logs: None,
    destinations: &[hec::KIND, notable::KIND],
};
