//! One budget for the bytes of all the bodies that are in memory.
//!
//! A signature can be checked only once its whole body has arrived, so until then its sender is a
//! stranger. When there is no room, the strangers who started longest ago are dropped. So one who
//! sends slowly, or never finishes, cannot keep a real sender out.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

/// The size up to which a body may use the room that larger ones must leave.
const SMALL_BODY: usize = 256 << 10;
const ROOM_FOR_SMALL_BODIES: usize = 4 << 20;

/// The error for a body that there is no room for.
#[derive(Debug)]
pub struct NoRoom;

pub struct Budget {
    largest_body: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    next_id: u64,
    /// The bytes of each body whose sender has proved who they are.
    proven: BTreeMap<u64, usize>,
    proven_bytes: usize,
    /// The same for strangers, the oldest first, with the signal that drops each.
    strangers: BTreeMap<u64, (usize, CancellationToken)>,
    strangers_bytes: usize,
}

impl Budget {
    /// Room for two of the largest bodies and some small ones. Strangers may have one of the two.
    pub fn new(largest_body: usize) -> Self {
        Self {
            largest_body,
            ledger: Mutex::default(),
        }
    }

    /// An empty share, for a stranger.
    pub fn open(self: &Arc<Self>) -> Share {
        let dropped = CancellationToken::new();
        let mut ledger = self.ledger();
        let id = ledger.next_id;
        ledger.next_id += 1;
        ledger.strangers.insert(id, (0, dropped.clone()));
        Share {
            budget: Arc::clone(self),
            id,
            dropped,
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One request's part of the budget.
pub struct Share {
    budget: Arc<Budget>,
    id: u64,
    dropped: CancellationToken,
}

impl Share {
    /// Takes room for more bytes.
    pub fn grow(&self, bytes: usize) -> Result<(), NoRoom> {
        let largest_body = self.budget.largest_body;
        let mut ledger = self.budget.ledger();
        let size = ledger.add(self.id, bytes).ok_or(NoRoom)?;
        let mut for_all = largest_body.saturating_mul(2);
        if size <= SMALL_BODY {
            for_all = for_all.saturating_add(ROOM_FOR_SMALL_BODIES);
        }
        let for_strangers = largest_body.saturating_add(ROOM_FOR_SMALL_BODIES);

        // Nobody else is dropped for a body that would not fit anyway.
        let is_proven = ledger.proven.contains_key(&self.id);
        if ledger.proven_bytes + if is_proven { 0 } else { size } > for_all {
            ledger.remove(self.id);
            return Err(NoRoom);
        }
        while ledger.strangers_bytes > for_strangers.min(for_all - ledger.proven_bytes)
            && let Some((&oldest, _)) = ledger.strangers.first_key_value()
        {
            ledger.remove(oldest);
        }
        if self.dropped.is_cancelled() {
            return Err(NoRoom);
        }
        Ok(())
    }

    /// Notes that its sender is known, after which it is never dropped for another's sake.
    pub fn prove(&self) -> Result<(), NoRoom> {
        let mut ledger = self.budget.ledger();
        if let Some((bytes, _)) = ledger.strangers.remove(&self.id) {
            ledger.strangers_bytes -= bytes;
            ledger.proven_bytes += bytes;
            ledger.proven.insert(self.id, bytes);
        }
        if !ledger.proven.contains_key(&self.id) {
            return Err(NoRoom);
        }
        Ok(())
    }

    /// Gives back all its room.
    pub fn release(&self) {
        self.budget.ledger().remove(self.id);
    }

    /// Waits until it has been dropped.
    pub async fn dropped(&self) {
        self.dropped.cancelled().await;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.release();
    }
}

impl Ledger {
    /// Adds to a share and returns its size, unless it has been dropped.
    fn add(&mut self, id: u64, bytes: usize) -> Option<usize> {
        let (size, total) = match self.proven.get_mut(&id) {
            Some(size) => (size, &mut self.proven_bytes),
            None => (
                &mut self.strangers.get_mut(&id)?.0,
                &mut self.strangers_bytes,
            ),
        };
        *size += bytes;
        *total += bytes;
        Some(*size)
    }

    fn remove(&mut self, id: u64) {
        self.proven_bytes -= self.proven.remove(&id).unwrap_or(0);
        if let Some((bytes, dropped)) = self.strangers.remove(&id) {
            self.strangers_bytes -= bytes;
            dropped.cancel();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGEST: usize = 16 << 20;

    fn share_of(budget: &Arc<Budget>, bytes: usize) -> Share {
        let share = budget.open();
        share.grow(bytes).unwrap();
        share
    }

    #[test]
    fn the_oldest_stranger_gives_way_to_a_new_body() {
        let budget = Arc::new(Budget::new(LARGEST));
        let idle = Vec::from_iter((0..20).map(|_| share_of(&budget, 1 << 20)));
        share_of(&budget, 1 << 20).prove().unwrap();
        assert!(idle[0].grow(1).is_err() && idle[0].prove().is_err());
        assert!(idle[1].grow(1).is_ok());
    }

    #[test]
    fn proven_bodies_stay_and_leave_room_for_small_ones() {
        let budget = Arc::new(Budget::new(LARGEST));
        let proven = [(); 2].map(|()| {
            let share = share_of(&budget, LARGEST);
            share.prove().unwrap();
            share
        });
        let small = share_of(&budget, 2000);
        assert!(budget.open().grow(1 << 20).is_err());
        assert!(small.prove().is_ok());
        drop(proven);
        assert!(budget.open().grow(LARGEST).is_ok());
    }
}
