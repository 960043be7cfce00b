//! Tells the requests that wait for verdicts when those are there. One task asks the database for
//! all of them.

use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use crate::domain::JobId;
use crate::store::Store;
use crate::support::signals::Signals;

const POLL: Duration = Duration::from_millis(250);
/// How many jobs one look asks after, if there are no more waiters than that.
const JOBS_PER_LOOK: usize = 500;
/// After a look, the next waits this many times as long as it took.
const REST_FACTOR: u32 = 4;

/// The way to that task.
pub struct Waiters(mpsc::UnboundedSender<Waiter>);

struct Waiter {
    /// The jobs that are not known to be done.
    job_ids: Vec<JobId>,
    done: oneshot::Sender<()>,
}

impl Waiters {
    pub fn start(store: Store, signals: Signals) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        tokio::spawn(watch(store, signals, receiver));
        Self(sender)
    }

    /// Waits until these jobs are done, `longest` has passed, or the process is stopping.
    pub async fn wait_for(&self, job_ids: &[JobId], longest: Duration) {
        let (done, all_done) = oneshot::channel();
        let job_ids = job_ids.to_vec();
        if self.0.send(Waiter { job_ids, done }).is_ok() {
            let _ = tokio::time::timeout(longest, all_done).await;
        }
    }
}

async fn watch(store: Store, signals: Signals, mut arrivals: mpsc::UnboundedReceiver<Waiter>) {
    let mut jobs_done = signals.jobs_done.subscribe();
    let mut waiters = Vec::new();
    let mut has_more_to_ask = false;
    loop {
        if !has_more_to_ask {
            let is_idle = waiters.is_empty();
            tokio::select! {
                count = arrivals.recv_many(&mut waiters, usize::MAX) => if count == 0 { return },
                _ = signals.wait_for(&mut jobs_done, POLL), if !is_idle => {}
                () = signals.stopping.cancelled() => return,
            }
        }
        jobs_done.mark_unchanged();
        let started = Instant::now();
        has_more_to_ask = look(&store, &mut waiters).await;
        let is_over = |waiter: &mut Waiter| waiter.job_ids.is_empty() || waiter.done.is_closed();
        for waiter in waiters.extract_if(.., is_over) {
            let _ = waiter.done.send(());
        }
        if !signals
            .sleep((started.elapsed() * REST_FACTOR).min(POLL * 4))
            .await
        {
            return;
        }
    }
}

/// Strikes off jobs that are done. It asks after each waiter's last ones, since jobs finish roughly
/// in order, and returns whether some waiter's were all done and are not yet all of its jobs.
async fn look(store: &Store, waiters: &mut [Waiter]) -> bool {
    let each = JOBS_PER_LOOK.div_ceil(waiters.len().max(1));
    let last_ones = waiters
        .iter()
        .flat_map(|waiter| waiter.job_ids.iter().rev().take(each));
    // A database that is down is asked again later.
    let Ok(unfinished) = store.unfinished(&Vec::from_iter(last_ones.cloned())).await else {
        return false;
    };
    let mut has_more_to_ask = false;
    for waiter in waiters {
        let not_asked = waiter.job_ids.len().saturating_sub(each);
        let mut asked = waiter.job_ids.split_off(not_asked);
        asked.retain(|id| unfinished.contains(id));
        has_more_to_ask |= asked.is_empty() && not_asked > 0;
        waiter.job_ids.extend(asked);
    }
    has_more_to_ask
}
