//! Reads the alerts in a log file or an export, whatever its format.

use std::io::Read;

use sentinelsandbox_model::Alert;

use crate::intake::{Intake, Reading};
use crate::logfile;
pub use crate::logfile::{BadRecord, FileFormat, MAX_RECORD_BYTES};
use crate::vendors::VENDORS;

/// Every alert in a file, in order, without holding the file in memory.
///
/// The file may be JSON, a table or a text log, in UTF-8 or UTF-16, and may be gzipped.
pub fn alerts<'a>(
    file: impl Read + 'a,
    reading: &'a Reading,
) -> impl Iterator<Item = Result<Alert, BadRecord>> + 'a {
    alerts_in_format(file, reading, FileFormat::Auto)
}

/// Does what [`alerts`] does, for a file whose layout is known.
pub fn alerts_in_format<'a>(
    file: impl Read + 'a,
    reading: &'a Reading,
    format: FileFormat,
) -> impl Iterator<Item = Result<Alert, BadRecord>> + 'a {
    logfile::alerts(file, Intake::new(VENDORS, reading), format)
}

/// How many bytes of a growing log come before its last request, whose records may be unfinished.
///
/// The text must end with a whole line. What comes before can be given to [`alerts`] by itself.
pub fn before_last_request(log: &[u8], reading: &Reading) -> usize {
    logfile::before_last_request(log, Intake::new(VENDORS, reading))
}
