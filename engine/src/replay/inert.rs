//! Remembers which inputs do nothing, so that the headers that every request repeats are not replayed
//! for every request.
//!
//! An input is believed only after a replay of it alone. One that took over its process could
//! otherwise vouch for another, and so clear a later alert.

use std::sync::{Mutex, MutexGuard, PoisonError};

use hashlink::LruCache;
use sentinelsandbox_protocol::replay::{Plan, ReplayFinding, Report};

use super::digest::{Key, KeyedDigest};
use super::excerpt::Excerpt;
use super::lease::Lease;

/// A replay of its own costs about as much as an input adds to this many others.
const SIGHTINGS_BEFORE_A_REPLAY: u32 = 32;
const MOST_INPUTS: usize = 30_000;
/// A longer input is seldom sent twice.
const LONGEST_INPUT: usize = 2048;

/// What is known of inputs, each by a keyed digest of all that a fixture is told of it.
pub struct InertInputs {
    digest: KeyedDigest,
    known: Mutex<LruCache<Key, Knowledge>>,
}

#[derive(Clone, Copy)]
enum Knowledge {
    Seen(u32),
    Inert(Inert),
    /// It did something, or is being replayed now.
    NotInert,
}

/// What an inert input adds to a report.
#[derive(Clone, Copy)]
pub struct Inert {
    pub trials: u32,
    pub ran_harmlessly: bool,
}

impl InertInputs {
    pub fn new(digest: KeyedDigest) -> Self {
        Self {
            digest,
            known: Mutex::new(LruCache::new(MOST_INPUTS)),
        }
    }

    /// For each of a plan's inputs, what it would add if it is known to be inert.
    pub async fn among(&self, plan: &Plan, lease: &mut Lease<'_>) -> Vec<Option<Inert>> {
        // The order of the turns decides which effect is found first, and never whether there is one.
        let mut turns = Vec::from_iter(plan.turns.iter().map(|turn| (&turn.class, turn.labelled)));
        turns.sort();
        let setting = self.digest.with(&(turns, &plan.host));

        let mut all = Vec::new();
        for (position, input) in plan.inputs.iter().enumerate() {
            // The example's trial is shown, and is not remembered.
            if plan.example_input == Some(position) || input.text.len() > LONGEST_INPUT {
                all.push(None);
                continue;
            }
            let key = setting.with(input).key();
            let mut knowledge = self.count_sighting(key);
            if matches!(knowledge, Knowledge::Seen(SIGHTINGS_BEFORE_A_REPLAY)) {
                let alone = Excerpt::of(plan, [position]);
                knowledge = knowledge_from(lease.replay_linked(&alone.plan).await);
                self.known().insert(key, knowledge);
            }
            all.push(match knowledge {
                Knowledge::Inert(inert) => Some(inert),
                Knowledge::Seen(_) | Knowledge::NotInert => None,
            });
        }
        all
    }

    fn count_sighting(&self, key: Key) -> Knowledge {
        let mut known = self.known();
        let seen = match known.get(&key) {
            None => 1,
            Some(Knowledge::Seen(times)) => times + 1,
            Some(settled) => return *settled,
        };
        if seen < SIGHTINGS_BEFORE_A_REPLAY {
            known.insert(key, Knowledge::Seen(seen));
        } else {
            known.insert(key, Knowledge::NotInert);
        }
        Knowledge::Seen(seen)
    }

    fn known(&self) -> MutexGuard<'_, LruCache<Key, Knowledge>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn knowledge_from(alone: Option<Report>) -> Knowledge {
    match alone {
        Some(report) if report.finding == ReplayFinding::NoEffect => Knowledge::Inert(Inert {
            trials: report.trials,
            ran_harmlessly: !report.harmless.is_empty(),
        }),
        _ => Knowledge::NotInert,
    }
}
