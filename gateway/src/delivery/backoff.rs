//! How long a failing delivery waits, and how a lane goes easy on a destination that is down.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(6 * 3600);
/// So many failures in a row are taken for the destination's fault, and not for a few verdicts'.
const FAILURES_OF_AN_OUTAGE: u32 = 64;
/// In an outage, each failure holds back new verdicts for this long, and retries for up to this.
const PAUSE_FOR_NEW: Duration = Duration::from_secs(1);
const LONGEST_PAUSE_FOR_RETRIES: Duration = Duration::from_secs(30);

/// What a try says about its destination.
pub enum Tried {
    /// It took the verdicts, or refused them for good.
    Answered,
    /// `asked` is its own wish for a pause.
    Failed { asked: Option<Duration> },
}

/// How long a delivery waits after it has failed this often.
pub fn pause_after(attempts: u32, asked: Option<Duration>) -> Duration {
    backoff(attempts, LONGEST_PAUSE).max(granted(asked))
}

/// When a lane may next start a try.
#[derive(Default)]
pub struct Pace {
    /// The revision of the connector that the rest is about.
    revision: i64,
    failures: u32,
    all_wait_until: Option<Instant>,
    retries_wait_until: Option<Instant>,
}

impl Pace {
    /// Starts afresh if the connector's settings have changed, so that new ones are tried at once.
    pub fn follow(&mut self, revision: i64) {
        if revision != self.revision {
            *self = Self {
                revision,
                ..Self::default()
            };
        }
    }

    pub fn note(&mut self, tried: &Tried) {
        let Tried::Failed { asked } = tried else {
            self.failures = 0;
            self.retries_wait_until = None;
            return;
        };
        self.failures = self.failures.saturating_add(1);
        let mut pause = granted(*asked);
        if self.failures >= FAILURES_OF_AN_OUTAGE {
            pause = pause.max(PAUSE_FOR_NEW);
            let rounds = self.failures / FAILURES_OF_AN_OUTAGE;
            let for_retries = backoff(rounds + 1, LONGEST_PAUSE_FOR_RETRIES);
            self.retries_wait_until = Some(Instant::now() + for_retries);
        }
        self.all_wait_until = self.all_wait_until.max(Some(Instant::now() + pause));
    }

    pub fn holds_all(&self) -> bool {
        self.all_wait_until > Some(Instant::now())
    }

    pub fn holds_retries(&self) -> bool {
        self.retries_wait_until > Some(Instant::now())
    }
}

fn granted(asked: Option<Duration>) -> Duration {
    asked.unwrap_or_default().min(LONGEST_RETRY_AFTER)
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

    const FAILED: Tried = Tried::Failed { asked: None };

    #[test]
    fn a_pause_doubles_up_to_its_limit_and_heeds_the_destination() {
        assert!((4..=8).contains(&pause_after(4, None).as_secs()));
        assert!((450..=900).contains(&pause_after(u32::MAX, None).as_secs()));
        assert_eq!(pause_after(1, Some(Duration::MAX)), LONGEST_RETRY_AFTER);
    }

    #[test]
    fn a_few_failures_hold_nothing_and_an_outage_holds_retries_until_a_try_succeeds() {
        let mut pace = Pace::default();
        (1..FAILURES_OF_AN_OUTAGE).for_each(|_| pace.note(&FAILED));
        assert!(!pace.holds_all() && !pace.holds_retries());
        (0..1000).for_each(|_| pace.note(&FAILED));
        assert!(pace.holds_retries());
        pace.note(&Tried::Answered);
        assert!(!pace.holds_retries());
    }

    #[test]
    fn a_wish_for_a_pause_holds_the_lane_until_the_connector_changes() {
        let mut pace = Pace::default();
        let asked = Some(Duration::from_secs(600));
        pace.note(&Tried::Failed { asked });
        pace.note(&Tried::Answered);
        assert!(pace.holds_all());
        pace.follow(2);
        assert!(!pace.holds_all());
    }
}
