//! Lets any number of askers share one costly reading, without giving any of them an old one.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// After a reading, the next waits this many times as long as it took, within the bounds below.
const REST_FACTOR: u32 = 9;
const SHORTEST_REST: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(2);

/// The last reading of something.
pub struct SharedReading<T>(Mutex<Option<Reading<T>>>);

struct Reading<T> {
    value: T,
    started_at: Instant,
    rests_until: Instant,
}

impl<T> Default for SharedReading<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> SharedReading<T> {
    /// A reading that was started after this call. It is made by `read`, or by another asker's.
    pub async fn get(&self, read: impl Future<Output = T>) -> T {
        let asked_at = Instant::now();
        let mut last = self.0.lock().await;
        if let Some(reading) = &*last {
            if reading.started_at > asked_at {
                return reading.value.clone();
            }
            sleep_until(reading.rests_until).await;
        }
        let started_at = Instant::now();
        let value = read.await;
        let rest = (started_at.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST);
        *last = Some(Reading {
            value: value.clone(),
            started_at,
            rests_until: Instant::now() + rest,
        });
        value
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[tokio::test]
    async fn askers_share_a_reading_and_none_gets_one_from_before_it_asked() {
        let (shared, readings) = (SharedReading::default(), AtomicU32::new(0));
        let ask = || shared.get(async { readings.fetch_add(1, Ordering::Relaxed) });
        assert_eq!(ask().await, 0);
        let crowd = futures_util::future::join_all((0..30).map(|_| ask())).await;
        assert!(
            crowd.iter().all(|reading| (1..=2).contains(reading)),
            "{crowd:?}"
        );
    }
}
