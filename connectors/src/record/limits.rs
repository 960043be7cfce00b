//! Limits on what is built from one body. They are checked as it is read.

use sentinelsandbox_model::Alert;

use super::unreadable::Unreadable;

/// The most records in one body, whatever a gateway allows of alerts.
const MOST_RECORDS: usize = 50_000;
/// The most bytes of request in one body's alerts, some of which may have been packed.
const MOST_BYTES: usize = 32 << 20;
/// The most characters of an envelope's field that each of its alerts gets a copy of.
const LONGEST_SHARED: usize = 1024;

/// Refuses a number of records that no body may have.
pub fn check_count(records: usize) -> Result<(), Unreadable> {
    if records > MOST_RECORDS {
        let problem = format!("the body holds over {MOST_RECORDS} records");
        return Err(Unreadable::too_much(&problem));
    }
    Ok(())
}

/// The alerts that a reader has built so far.
#[derive(Default)]
pub struct Built {
    alerts: usize,
    bytes: usize,
}

impl Built {
    /// Counts one more, unless that is too many.
    pub fn add(&mut self, alert: &Alert) -> Result<(), Unreadable> {
        self.alerts += 1;
        self.bytes += alert.size();
        check_count(self.alerts)?;
        if self.bytes > MOST_BYTES {
            let problem = format!("the body holds over {} MiB of requests", MOST_BYTES >> 20);
            return Err(Unreadable::too_much(&problem));
        }
        Ok(())
    }
}

/// The start of a field that many alerts are to get a copy of.
pub fn shared(text: &str) -> String {
    text.chars().take(LONGEST_SHARED).collect()
}
