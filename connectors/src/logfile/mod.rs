//! Streams the alerts of a log file, whatever its format.
//!
//! `source` holds the file's bytes. `records` splits them into records, with the help of `json`,
//! `table`, `audit` and `multiline`. `alerts` reads each record, and `window` joins those of one
//! request.

mod alerts;
mod audit;
mod csv;
mod decoding;
mod format;
mod growing;
mod json;
mod multiline;
mod prefix;
mod recent;
mod record;
mod records;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod window;

pub(crate) use self::alerts::alerts;
pub(crate) use self::decoding::is_gzip;
pub use self::format::FileFormat;
pub(crate) use self::growing::before_last_request;
pub use self::record::{BadRecord, MAX_RECORD_BYTES};
