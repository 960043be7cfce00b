//! Holds a request's first record back until its others have had time to follow, and keeps the input's order.

use std::collections::VecDeque;

use sentinelsandbox_engine::Alert;

use super::{BadRecord, MAX_RECORD_BYTES};
use crate::logs;

/// How many records after a request's first one may still belong to it.
const RECORDS: u64 = 1000;
const BYTES: usize = 2 * MAX_RECORD_BYTES;

#[derive(Default)]
pub struct Window {
    slots: VecDeque<Slot>,
    ready: VecDeque<Result<Alert, BadRecord>>,
    records_seen: u64,
    bytes_held: usize,
}

struct Slot {
    opened_at: u64,
    bytes: usize,
    content: Content,
}

enum Content {
    Pieces(Vec<Alert>),
    Whole(Box<Result<Alert, BadRecord>>),
}

impl Window {
    pub fn push(&mut self, alert: Alert, is_piece: bool) {
        let bytes = alert.size();
        if !is_piece {
            return self.open(Content::Whole(Box::new(Ok(alert))), bytes);
        }
        for slot in self.slots.iter_mut().rev() {
            if let Content::Pieces(pieces) = &mut slot.content
                && pieces.first().is_some_and(|first| first.id == alert.id)
            {
                pieces.push(alert);
                slot.bytes += bytes;
                return self.count(bytes);
            }
        }
        self.open(Content::Pieces(vec![alert]), bytes);
    }

    pub fn report(&mut self, record: BadRecord) {
        self.open(Content::Whole(Box::new(Err(record))), 0);
    }

    pub fn pop(&mut self) -> Option<Result<Alert, BadRecord>> {
        self.ready.pop_front()
    }

    pub fn release_all(&mut self) {
        self.release_while(|_, _| true);
    }

    fn open(&mut self, content: Content, bytes: usize) {
        self.slots.push_back(Slot {
            opened_at: self.records_seen,
            bytes,
            content,
        });
        self.count(bytes);
    }

    fn count(&mut self, bytes: usize) {
        self.records_seen += 1;
        self.bytes_held += bytes;
        self.release_while(|window, slot| {
            let is_overdue =
                window.records_seen - slot.opened_at > RECORDS || window.bytes_held > BYTES;
            is_overdue || matches!(slot.content, Content::Whole(_))
        });
    }

    fn release_while(&mut self, is_due: impl Fn(&Self, &Slot) -> bool) {
        while self.slots.front().is_some_and(|slot| is_due(self, slot))
            && let Some(slot) = self.slots.pop_front()
        {
            self.bytes_held -= slot.bytes;
            match slot.content {
                Content::Pieces(pieces) => {
                    self.ready.extend(logs::joined(pieces).into_iter().map(Ok))
                }
                Content::Whole(whole) => self.ready.push_back(*whole),
            }
        }
    }
}
