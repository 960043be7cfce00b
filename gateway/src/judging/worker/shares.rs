//! How many of a process's workers may be busy with slow alerts, and with large ones.

use sentinelsandbox_engine::Effort;
use tokio::sync::{Semaphore, SemaphorePermit};

/// The places that the workers of one process share.
pub struct Shares {
    slow: Semaphore,
    large: Semaphore,
}

/// The right to judge one alert at some effort.
pub struct Share<'a> {
    _slow: Option<SemaphorePermit<'a>>,
    _large: Option<SemaphorePermit<'a>>,
}

impl Shares {
    /// Slow alerts may occupy half of the workers, and large ones one of those.
    pub fn among(workers: usize) -> Self {
        Self {
            slow: Semaphore::new(workers.div_ceil(2)),
            large: Semaphore::new(1),
        }
    }

    /// A place for this effort, if one is free.
    pub fn take(&self, effort: Effort) -> Option<Share<'_>> {
        let take_if = |is_needed, places| match is_needed {
            true => Semaphore::try_acquire(places).ok().map(Some),
            false => Some(None),
        };
        Some(Share {
            _slow: take_if(effort >= Effort::Slow, &self.slow)?,
            _large: take_if(effort >= Effort::Large, &self.large)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_alerts_leave_a_worker_free_and_large_ones_go_one_at_a_time() {
        let shares = Shares::among(3);
        let large = shares.take(Effort::Large).unwrap();
        assert!(shares.take(Effort::Large).is_none());
        let _slow = shares.take(Effort::Slow).unwrap();
        assert!(shares.take(Effort::Slow).is_none() && shares.take(Effort::Quick).is_some());
        drop(large);
        assert!(shares.take(Effort::Slow).is_some());
    }
}
