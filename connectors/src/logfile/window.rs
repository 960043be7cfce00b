//! Joins the records of one request as a file streams past, and keeps the file's order.
//!
//! A request's first record is held back until its others have had time to follow.

use std::collections::VecDeque;

use sentinelsandbox_model::Alert;

use super::record::{BadRecord, MAX_RECORD_BYTES};
use crate::logs;

/// How many records after a request's first one may still belong to it.
const MAX_DISTANCE: u64 = 1000;
/// How many bytes of requests may be held back.
const MAX_HELD_BYTES: usize = 2 * MAX_RECORD_BYTES;

/// The alerts and bad records that have been read, and not yet given out.
#[derive(Default)]
pub struct JoinWindow {
    /// What is held back: requests that may have more pieces, and all that came after them.
    held: VecDeque<Held>,
    ready: VecDeque<Result<Alert, BadRecord>>,
    records_seen: u64,
    bytes_held: usize,
}

/// One request, or one bad record, that is held back.
struct Held {
    /// How many records came before its first.
    position: u64,
    bytes: usize,
    content: Content,
}

enum Content {
    /// The records so far of a request that may have more.
    Pieces(Vec<Alert>),
    /// What waits only for its place in the order.
    Complete(Box<Result<Alert, BadRecord>>),
}

impl JoinWindow {
    /// Takes an alert. `is_piece` says that other records may be of the same request.
    pub fn push(&mut self, alert: Alert, is_piece: bool) {
        let bytes = alert.size();
        if !is_piece {
            self.hold(Content::Complete(Box::new(Ok(alert))), bytes);
            return;
        }
        for held in self.held.iter_mut().rev() {
            if let Content::Pieces(pieces) = &mut held.content
                && pieces.first().is_some_and(|first| first.id == alert.id)
            {
                pieces.push(alert);
                held.bytes += bytes;
                self.advance(bytes);
                return;
            }
        }
        self.hold(Content::Pieces(vec![alert]), bytes);
    }

    /// Takes a bad record, to be given out in its place among the alerts.
    pub fn report(&mut self, record: BadRecord) {
        self.hold(Content::Complete(Box::new(Err(record))), 0);
    }

    /// The next alert or bad record that is no longer held back.
    pub fn pop(&mut self) -> Option<Result<Alert, BadRecord>> {
        self.ready.pop_front()
    }

    /// Stops waiting for the pieces of any request that has begun.
    pub fn release_all(&mut self) {
        while !self.held.is_empty() {
            self.release_oldest();
        }
    }

    fn hold(&mut self, content: Content, bytes: usize) {
        self.held.push_back(Held {
            position: self.records_seen,
            bytes,
            content,
        });
        self.advance(bytes);
    }

    /// Counts one more record of this size, and releases whatever need wait no longer.
    fn advance(&mut self, bytes: usize) {
        self.records_seen += 1;
        self.bytes_held += bytes;
        while self.held.front().is_some_and(|oldest| self.is_due(oldest)) {
            self.release_oldest();
        }
    }

    fn is_due(&self, held: &Held) -> bool {
        matches!(held.content, Content::Complete(_))
            || self.records_seen - held.position > MAX_DISTANCE
            || self.bytes_held > MAX_HELD_BYTES
    }

    fn release_oldest(&mut self) {
        let Some(oldest) = self.held.pop_front() else {
            return;
        };
        self.bytes_held -= oldest.bytes;
        match oldest.content {
            Content::Pieces(pieces) => self.ready.extend(logs::joined(pieces).into_iter().map(Ok)),
            Content::Complete(outcome) => self.ready.push_back(*outcome),
        }
    }
}
