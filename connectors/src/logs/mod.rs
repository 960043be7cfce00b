//! From one record of a WAF's or a web server's log to an alert.
//!
//! `detect` chooses among the `formats`. Each format gives a [`LogEntry`], and `entry` makes the
//! alert of it by rules that all formats share. `field_map` lays an admin's own names over that.
//! `exports` takes apart a document of many records, and `other_events` knows what is no alert.

mod columns;
mod copies;
mod detect;
mod entry;
pub mod exports;
pub mod field_map;
pub mod formats;
mod hit;
mod join;
mod matched;
mod other_events;
#[cfg(test)]
mod tests;
mod values;

pub use self::detect::{
    Logged, from_fields, from_text, is_alert_schema, is_audit_record, is_piece, may_hold_record,
};
pub use self::entry::{LogEntry, is_blocking};
pub use self::hit::RuleHit;
pub use self::join::joined;
pub use self::other_events::is_other_event;
