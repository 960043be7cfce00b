//! Turns the records of a file into its alerts.

use std::io::Read;

use sentinelsandbox_model::Alert;
use serde_json::Value;

use super::format::FileFormat;
use super::record::{BadRecord, Document, FileRecord, UNKNOWN_FORMAT};
use super::records::Records;
use super::source::Source;
use super::window::{Extent, JoinWindow};
use crate::intake::{Intake, Received};
use crate::logs;
use crate::record::{JsonFields, bytes};

/// The keys under which an export holds its records, or its one record.
const WRAPPER_KEYS: [&str; 9] = [
    "records", "value", "results", "events", "alerts", "logs", "data", "result", "_source",
];

/// Every alert in a file, in order, without holding the file in memory.
pub(crate) fn alerts<'a>(
    file: impl Read + 'a,
    intake: Intake<'a>,
    format: FileFormat,
) -> impl Iterator<Item = Result<Alert, BadRecord>> + 'a {
    FileAlerts {
        records: Records::new(Source::new(Box::new(file)), intake, format),
        window: JoinWindow::default(),
        intake,
    }
}

struct FileAlerts<'a> {
    records: Records<'a>,
    window: JoinWindow,
    intake: Intake<'a>,
}

impl Iterator for FileAlerts<'_> {
    type Item = Result<Alert, BadRecord>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(ready) = self.window.pop() {
                return Some(ready);
            }
            let Some((line, record)) = self.records.next() else {
                self.window.release_all();
                return self.window.pop();
            };
            match record {
                FileRecord::Document(document) => self.take_document(&document, line),
                FileRecord::Text(logged) => {
                    let extent = Extent::of(&logged);
                    self.window.push(logged.alert, extent);
                }
                FileRecord::Bad(problem) => self.window.report(BadRecord { line, problem }),
            }
        }
    }
}

impl FileAlerts<'_> {
    fn take_document(&mut self, document: &Document, line: u64) {
        let mut steps = read(&document.value, self.intake);
        bytes::restore(steps.iter_mut().filter_map(Step::alert_mut), || {
            let value = document.reversible.as_ref().unwrap_or(&document.value);
            let steps = read(value, self.intake.reversible());
            Some(steps.into_iter().filter_map(Step::into_alert).collect())
        });

        for step in steps {
            match step {
                Step::Push { mut alert, extent } => {
                    if document.is_lossy
                        && let Some(request) = &mut alert.request
                    {
                        bytes::mark_lossy_parts(request);
                    }
                    self.window.push(*alert, extent);
                }
                Step::ReleaseAll => self.window.release_all(),
                Step::Report(problem) => self.window.report(BadRecord { line, problem }),
            }
        }
    }
}

/// One thing that a document asks of the [`JoinWindow`].
enum Step {
    Push { alert: Box<Alert>, extent: Extent },
    ReleaseAll,
    Report(String),
}

impl Step {
    fn push(alert: Alert, extent: Extent) -> Self {
        Self::Push {
            alert: Box::new(alert),
            extent,
        }
    }

    fn alert_mut(&mut self) -> Option<&mut Alert> {
        match self {
            Self::Push { alert, .. } => Some(alert),
            Self::ReleaseAll | Self::Report(_) => None,
        }
    }

    fn into_alert(self) -> Option<Alert> {
        match self {
            Self::Push { alert, .. } => Some(*alert),
            Self::ReleaseAll | Self::Report(_) => None,
        }
    }
}

/// Reads a document, which may be a list of records, a log's line, an envelope or a wrapper.
fn read(document: &Value, intake: Intake) -> Vec<Step> {
    if let Value::Array(records) = document {
        return records
            .iter()
            .flat_map(|record| read(record, intake))
            .collect();
    }
    if let Value::String(line) = document
        && let Some(logged) = logs::from_text(line, intake.decoder)
    {
        let extent = Extent::of(&logged);
        return vec![Step::push(logged.alert, extent)];
    }
    if let Some(records) = logs::exports::records_in(document) {
        return records.flat_map(|record| read(&record, intake)).collect();
    }
    let problem = match intake.vendor_for(document) {
        Some(vendor) => match vendor.read_document(document, intake) {
            Ok(all) => return accept(document, all),
            Err(problem) => problem.0,
        },
        None => UNKNOWN_FORMAT.to_owned(),
    };
    // Reading a wrapper's records one by one also saves the good ones from a bad one.
    if let Some(records) = wrapped_records(document) {
        return read(records, intake);
    }
    if logs::is_other_event(document) {
        return Vec::new();
    }
    vec![Step::Report(problem)]
}

/// The steps for the alerts that a vendor has read in a document.
fn accept(document: &Value, all: Vec<Received>) -> Vec<Step> {
    // A record that has its body is taken as complete, so its verdict need not wait for more.
    let extent = match all.as_slice() {
        [_] if logs::is_audit_record(document) => Extent::AuditRecord,
        [only] if !has_body(&only.alert) && logs::is_piece(JsonFields(document)) => Extent::Piece,
        _ => Extent::Alone,
    };
    let mut steps: Vec<_> = all
        .into_iter()
        .map(|received| Step::push(received.alert, extent))
        .collect();
    // The file may be a pipe, whose writer waits for this verdict before it writes again.
    if extent == Extent::Alone {
        steps.push(Step::ReleaseAll);
    }
    steps
}

fn has_body(alert: &Alert) -> bool {
    alert
        .request
        .as_ref()
        .is_some_and(|request| request.body.is_some())
}

/// The record, or the list of records, that an export's wrapper holds.
fn wrapped_records(document: &Value) -> Option<&Value> {
    if logs::is_alert_schema(document) {
        return None;
    }
    WRAPPER_KEYS
        .iter()
        .filter_map(|key| JsonFields(document).get(key))
        .find(|held| held.is_object() || held.as_array().is_some_and(|list| !list.is_empty()))
}
