//! How long to wait before trying a failing destination again.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
/// A lane pauses for less than a delivery does, so that one that keeps failing cannot hold up the
/// rest for long.
const LONGEST_LANE_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(6 * 3600);

/// How a lane backs off from a destination that is failing.
#[derive(Default)]
pub struct Pace {
    failures: u32,
    /// When to go on, and the connector's revision when the pause began.
    paused: Option<(Instant, i64)>,
}

impl Pace {
    /// Whether the lane must still wait. A new revision of the connector's settings is tried at
    /// once.
    pub fn is_paused(&self, revision: i64) -> bool {
        match self.paused {
            Some((until, paused_revision)) => Instant::now() < until && paused_revision == revision,
            None => false,
        }
    }

    /// Pauses the lane after a failed try, and returns how long the delivery itself is to wait.
    /// `asked` is the destination's own wish.
    pub fn back_off(&mut self, revision: i64, attempts: u32, asked: Option<Duration>) -> Duration {
        let asked = asked.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        self.failures += 1;
        let lane_pause = backoff(self.failures, LONGEST_LANE_PAUSE).max(asked);
        self.paused = Some((Instant::now() + lane_pause, revision));
        backoff(attempts, LONGEST_PAUSE).max(asked)
    }
}

/// A pause that doubles with each failure. It is shortened by up to half at random, so that retries
/// spread out.
fn backoff(failures: u32, longest: Duration) -> Duration {
    FIRST_PAUSE
        .saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)))
        .min(longest)
        .mul_f64(rand::random_range(0.5..=1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_up_to_their_cap() {
        assert!((FIRST_PAUSE * 2..=FIRST_PAUSE * 4).contains(&backoff(3, LONGEST_PAUSE)));
        assert!((LONGEST_PAUSE / 2..=LONGEST_PAUSE).contains(&backoff(u32::MAX, LONGEST_PAUSE)));
    }
}
