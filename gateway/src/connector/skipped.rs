//! The records of one body that could not be read, on a connector that takes the others.

use sentinelsandbox_connectors::files::BadRecord;
use serde::Serialize;
use utoipa::ToSchema;

/// How many records of one body are described. All are counted.
const MOST_PROBLEMS: usize = 20;

/// The records of one body that were left out.
#[derive(Default, Serialize, ToSchema)]
pub struct Skipped {
    pub records: usize,
    /// The line and the fault of each of the first 20, with no request text.
    pub problems: Vec<String>,
}

impl Skipped {
    /// Counts one more.
    pub fn add(&mut self, record: &BadRecord) {
        self.records += 1;
        if self.problems.len() < MOST_PROBLEMS {
            self.problems.push(record.to_string());
        }
    }

    /// Whether every record was read.
    pub fn is_empty(&self) -> bool {
        self.records == 0
    }
}
