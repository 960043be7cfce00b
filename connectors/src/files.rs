//! Reads the alerts in a log file or an export, whatever its format.

use std::io::Read;

use sentinelsandbox_model::Alert;

use crate::intake::{Intake, Reading};
use crate::logfile;
pub use crate::logfile::{BadRecord, MAX_RECORD_BYTES};
use crate::vendors::VENDORS;

/// Every alert in a file, in order, without holding the file in memory.
///
/// The file may be JSON, a table or a text log, in UTF-8 or UTF-16, and may be gzipped.
pub fn alerts<'a>(
    file: impl Read + 'a,
    reading: &'a Reading,
) -> impl Iterator<Item = Result<Alert, BadRecord>> + 'a {
    logfile::alerts(file, Intake::new(VENDORS, reading))
}
