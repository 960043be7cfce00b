//! Vendor envelopes and WAF logs in, verdicts out. Nothing here opens a socket or a database.

mod annotation;
mod class;
pub mod delivery;
mod documents;
pub mod exclusion;
mod field_map;
mod fields;
pub mod files;
pub mod intake;
mod logs;
mod origin;
mod segment;
pub mod signing;
mod target;
#[cfg(test)]
mod testing;
mod unreadable;

mod elastic;
mod generic;
mod sentinel;
mod shuffle;
mod splunk;

/// Everything that the product knows of one kind of sender.
pub struct Vendor {
    /// The connector's kind.
    pub name: &'static str,
    /// Whether a record in a file, or inside another vendor's body, is this vendor's envelope.
    recognises: fn(&serde_json::Value) -> bool,
    /// The alerts in one JSON document that it sent.
    read: fn(
        &serde_json::Value,
        &intake::Reading,
    ) -> Result<Vec<intake::Received>, intake::Unreadable>,
    /// The ways to write a verdict back.
    destinations: &'static [delivery::Kind],
}

/// The generic vendor comes last, because it recognises the most.
pub const VENDORS: &[Vendor] = &[
    splunk::VENDOR,
    sentinel::VENDOR,
    elastic::VENDOR,
    shuffle::VENDOR,
    generic::VENDOR,
];

pub fn vendor(name: &str) -> Option<&'static Vendor> {
    VENDORS.iter().find(|vendor| vendor.name == name)
}
