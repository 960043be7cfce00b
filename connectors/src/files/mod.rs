//! Streams the alerts of a file, whatever its format.

mod decoding;
mod documents;
mod multiline;
mod records;
mod source;
mod table;
mod window;

#[cfg(test)]
mod tests;

use std::io::Read;

use sentinelsandbox_engine::Alert;
use serde_json::Value;

use self::records::{Record, Records};
use self::source::Source;
use self::window::Window;
use crate::fields::Fields;
use crate::intake::{self, Reading, Received};
use crate::logs;

/// The size of the largest record that is read. An array or a table may be of any size.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// Keys under which an export holds its records, or its one record.
const WRAPPERS: [&str; 9] = [
    "records", "value", "results", "events", "alerts", "logs", "data", "result", "_source",
];

/// A record that gave no alert. The rest of its file is still read.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct BadRecord {
    pub line: u64,
    pub problem: String,
}

/// Every alert in a file, in order, without holding the file in memory.
pub fn alerts<'a>(
    file: impl Read + 'a,
    reading: &'a Reading,
) -> impl Iterator<Item = Result<Alert, BadRecord>> + 'a {
    let mut records = Records::new(Source::new(Box::new(file)), reading);
    let mut window = Window::default();
    std::iter::from_fn(move || {
        loop {
            if let Some(ready) = window.pop() {
                return Some(ready);
            }
            let Some((line, record)) = records.next() else {
                window.release_all();
                return window.pop();
            };
            match record {
                Record::Alert { alert, is_piece } => window.push(*alert, is_piece),
                Record::Document { document, is_lossy } => Context {
                    line,
                    is_lossy,
                    reading,
                }
                .read(&document, &mut window),
                Record::Bad(problem) => window.report(BadRecord { line, problem }),
            }
        }
    })
}

/// What is known of a document beside its content.
struct Context<'a> {
    line: u64,
    is_lossy: bool,
    reading: &'a Reading,
}

impl Context<'_> {
    fn read(&self, document: &Value, window: &mut Window) {
        if let Value::Array(records) = document {
            return records.iter().for_each(|record| self.read(record, window));
        }
        if let Some((alert, is_piece)) = document.as_str().and_then(logs::from_text_with_piece) {
            return window.push(alert, is_piece);
        }
        let problem = match intake::any_vendor(document, self.reading) {
            Some(Ok(all)) => return self.accept(document, all, window),
            Some(Err(problem)) => problem.0,
            None => records::UNKNOWN.to_owned(),
        };
        // Reading a wrapper's records one by one also saves the good ones from a bad one.
        let held = WRAPPERS
            .iter()
            .filter_map(|key| Fields(document).get(key))
            .find(|held| held.is_object() || held.get(0).is_some());
        match held.filter(|_| !logs::is_alert_schema(document)) {
            Some(held) => self.read(held, window),
            None if logs::is_chatter(document) => {}
            None => window.report(BadRecord {
                line: self.line,
                problem,
            }),
        }
    }

    fn accept(&self, document: &Value, all: Vec<Received>, window: &mut Window) {
        let lacks_body = |alert: &Alert| {
            alert
                .request
                .as_ref()
                .is_none_or(|request| request.body.is_none())
        };
        let is_piece = matches!(&all[..], [only] if lacks_body(&only.alert))
            && logs::is_piece(Fields(document));
        for Received { mut alert, .. } in all {
            alert
                .request
                .iter_mut()
                .filter(|_| self.is_lossy)
                .for_each(intake::mark_lost_bytes);
            window.push(alert, is_piece);
        }
        // Its writer may be waiting for the verdict before it writes another.
        if !is_piece {
            window.release_all();
        }
    }
}
