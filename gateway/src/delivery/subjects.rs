//! Makes tries take turns if they would change the same thing, such as one incident.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

/// The things that one lane's tries are changing now.
#[derive(Default)]
pub struct Subjects {
    taken: Mutex<HashSet<String>>,
    freed: Notify,
}

/// One try's hold on its subjects.
pub struct Hold<'a> {
    subjects: &'a Subjects,
    held: BTreeSet<String>,
}

impl Subjects {
    /// Waits until all of these are free, and takes them.
    pub async fn hold(&self, wanted: BTreeSet<String>) -> Hold<'_> {
        loop {
            let freed = self.freed.notified();
            if self.take(&wanted) {
                return Hold {
                    subjects: self,
                    held: wanted,
                };
            }
            freed.await;
        }
    }

    fn take(&self, wanted: &BTreeSet<String>) -> bool {
        let mut taken = self.taken();
        let are_free = wanted.iter().all(|subject| !taken.contains(subject));
        if are_free {
            taken.extend(wanted.iter().cloned());
        }
        are_free
    }

    fn taken(&self) -> MutexGuard<'_, HashSet<String>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.subjects
            .taken()
            .retain(|subject| !self.held.contains(subject));
        self.subjects.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn only_a_try_with_a_subject_in_common_waits() {
        let subjects = Subjects::default();
        let hold = |names: &[&str]| subjects.hold(names.iter().map(|it| it.to_string()).collect());
        let first = hold(&["a", "b"]).await;
        assert!(hold(&["c"]).now_or_never().is_some());
        let mut second = std::pin::pin!(hold(&["b", "c"]));
        assert!(second.as_mut().now_or_never().is_none());
        drop(first);
        second.await;
    }
}
