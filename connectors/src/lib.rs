//! Reads SIEM envelopes and WAF logs as alerts, and writes verdicts back.
//!
//! Nothing here opens a socket or a database. [`files::alerts`] reads a log file,
//! [`Vendor::receive`] reads the body of a webhook, and [`delivery::destination`] makes the
//! writer that shows verdicts in a vendor's product.
//!
//! ```
//! use sentinelsandbox_connectors::{intake::Reading, vendor};
//!
//! let body = br#"{"sid": "s1", "result": {"url": "/search?q=1"}}"#;
//! let splunk = vendor("splunk").unwrap();
//! let received = splunk.receive(body, &Reading::default()).unwrap();
//! let request = received[0].alert.request.as_ref().unwrap();
//! assert_eq!(request.query.as_deref(), Some("q=1"));
//! ```
//!
//! The source is in layers. Each uses only those above it in this table.
//!
//! | Folder | Holds |
//! |---|---|
//! | `record` | What every reader needs: JSON, fields, escapes, bytes, the pieces of a request |
//! | `logs` | From one record to an alert: the log formats, and an admin's field map |
//! | `delivery` | From a verdict to HTTP requests: what all destinations share |
//! | `intake` | From a webhook's body to alerts, for any list of vendors |
//! | `logfile` | From a file to alerts, for any list of vendors |
//! | `vendors` | Each vendor's envelope and destinations, and the list of vendors |
//! | `files` | From a file to alerts, for every vendor |
//! | `exclusion` | From judged alerts to drafts of a WAF's exclusions |

#![deny(missing_docs)]

pub mod delivery;
pub mod exclusion;
pub mod files;
pub mod intake;
mod logfile;
mod logs;
mod record;
#[cfg(test)]
mod testing;
mod vendors;

pub use self::delivery::signing;
pub use self::intake::vendor::Vendor;
pub use self::vendors::{VENDORS, vendor};
