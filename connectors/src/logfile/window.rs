//! Joins the records of one request as a file streams past, and keeps the file's order.
//!
//! A request's first record is held back until its others have had time to follow.

use std::collections::VecDeque;

use sentinelsandbox_model::Alert;

use super::recent::RecentAudits;
use super::record::{BadRecord, MAX_RECORD_BYTES};
use crate::logs::{self, Logged};

/// How many records after a request's first one may still belong to it.
const MAX_DISTANCE: u64 = 1000;
/// How many bytes of requests may be held back.
const MAX_HELD_BYTES: usize = 2 * MAX_RECORD_BYTES;

/// How much of what its log says of a request one record holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// All of it.
    Alone,
    /// Other records may say more.
    Piece,
    /// All of it, but an error log in the same file may say some of it again.
    AuditRecord,
}

impl Extent {
    pub fn of(logged: &Logged) -> Self {
        if logged.is_piece {
            Self::Piece
        } else if logged.is_audit_record {
            Self::AuditRecord
        } else {
            Self::Alone
        }
    }
}

/// The alerts and bad records that have been read, and not yet given out.
#[derive(Default)]
pub struct JoinWindow {
    /// What is held back: requests that may have more pieces, and all that came after them.
    held: VecDeque<Held>,
    ready: VecDeque<Result<Alert, BadRecord>>,
    records_seen: u64,
    bytes_held: usize,
    recent_audits: RecentAudits,
}

/// One request, or one bad record, that is held back.
struct Held {
    /// How many records came before its first.
    position: u64,
    bytes: usize,
    content: Content,
    /// Whether it waits only for its place in the order.
    is_complete: bool,
}

enum Content {
    /// The records so far of one request.
    Pieces(Vec<Alert>),
    Bad(BadRecord),
}

impl Held {
    /// Whether it is a request with this id, which may have more records.
    fn awaits(&self, id: &str) -> bool {
        match &self.content {
            Content::Pieces(pieces) if !self.is_complete => {
                pieces.first().is_some_and(|first| first.id == id)
            }
            _ => false,
        }
    }
}

impl JoinWindow {
    /// Takes an alert.
    pub fn push(&mut self, alert: Alert, extent: Extent) {
        match extent {
            Extent::Piece if self.recent_audits.cover(&alert) => return,
            Extent::AuditRecord => self.recent_audits.note(&alert),
            Extent::Piece | Extent::Alone => {}
        }
        let bytes = alert.size();
        let is_last = extent != Extent::Piece;
        let mut waiting = self.held.iter_mut().rev();
        if extent != Extent::Alone
            && let Some(held) = waiting.find(|held| held.awaits(&alert.id))
            && let Content::Pieces(pieces) = &mut held.content
        {
            pieces.push(alert);
            held.bytes += bytes;
            held.is_complete = is_last;
            self.advance(bytes);
        } else {
            self.hold(Content::Pieces(vec![alert]), bytes, is_last);
        }
    }

    /// Takes a bad record, to be given out in its place among the alerts.
    pub fn report(&mut self, record: BadRecord) {
        self.hold(Content::Bad(record), 0, true);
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

    fn hold(&mut self, content: Content, bytes: usize, is_complete: bool) {
        self.held.push_back(Held {
            position: self.records_seen,
            bytes,
            content,
            is_complete,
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
        held.is_complete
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
            Content::Bad(record) => self.ready.push_back(Err(record)),
        }
    }
}
