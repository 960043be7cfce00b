//! The newest audit entries, as events. All of a process's event streams read from this one copy.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use tokio::sync::Mutex;

use crate::audit::AuditEntry;
use crate::store::Store;

/// How old the copy may be.
const FRESH_FOR: Duration = Duration::from_millis(200);
/// A copy that has not been wanted for this long starts again at the trail's end.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(5);
const EVENTS_KEPT: usize = 5000;
/// The most events that a stream is given at a time, which bounds what a slow reader holds.
const EVENTS_AT_A_TIME: usize = 100;

#[derive(Default)]
pub struct AuditTail(Mutex<Option<Tail>>);

struct Tail {
    /// The number of the entry before the first one here.
    start: i64,
    /// Each entry's number, and its text in a stream.
    events: VecDeque<(i64, String)>,
    read_at: Option<Instant>,
}

impl AuditTail {
    /// The text of the next events after an entry, and the number of the last, if there are any.
    pub async fn after(&self, store: &Store, seen: i64) -> Result<Option<(String, i64)>> {
        let mut kept = self.0.lock().await;
        kept.take_if(|tail| {
            tail.read_at
                .is_some_and(|at| at.elapsed() > FORGOTTEN_AFTER)
        });
        let tail = match &mut *kept {
            Some(tail) => tail,
            None => kept.insert(Tail {
                start: store.last_audit_seq().await?,
                events: VecDeque::new(),
                read_at: None,
            }),
        };
        tail.refresh(store).await?;
        if seen >= tail.start {
            let first = tail.events.partition_point(|(seq, _)| *seq <= seen);
            return Ok(joined(tail.events.range(first..)));
        }
        // A stream that is far behind reads for itself. The lock lets only one do so at a time.
        let events = Vec::from_iter(store.audit_after(seen).await?.iter().map(event));
        Ok(joined(events.iter()))
    }
}

impl Tail {
    async fn refresh(&mut self, store: &Store) -> Result<()> {
        while self.read_at.is_none_or(|at| at.elapsed() > FRESH_FOR) {
            let last = self.events.back().map_or(self.start, |(seq, _)| *seq);
            let entries = store.audit_after(last).await?;
            if entries.len() < EVENTS_AT_A_TIME {
                self.read_at = Some(Instant::now());
            }
            self.events.extend(entries.iter().map(event));
            while self.events.len() > EVENTS_KEPT
                && let Some((seq, _)) = self.events.pop_front()
            {
                self.start = seq;
            }
        }
        Ok(())
    }
}

fn joined<'a>(events: impl Iterator<Item = &'a (i64, String)>) -> Option<(String, i64)> {
    let mut text = String::new();
    let mut last = None;
    for (seq, event) in events.take(EVENTS_AT_A_TIME) {
        text += event;
        last = Some(*seq);
    }
    Some((text, last?))
}

fn event(entry: &AuditEntry) -> (i64, String) {
    let data = json!({"action": entry.action, "subject": entry.subject, "detail": entry.detail});
    (entry.seq, format!("id: {}\ndata: {data}\n\n", entry.seq))
}
