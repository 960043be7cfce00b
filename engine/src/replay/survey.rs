//! Finds every parameter of an alert that acts or is in doubt.
//!
//! A replay stops at the first input that acts. If a suppression covers that one, it may be a decoy
//! for another, so the request is replayed again without it.

use std::collections::BTreeSet;

use sentinelsandbox_model::redaction::redact;
use sentinelsandbox_model::{Judgement, Location};
use sentinelsandbox_protocol::replay::{ReplayFinding, Report};

use crate::policy::Approved;

/// The most replays for one alert.
const MOST_REPLAYS: usize = 8;

/// What is left to replay of an alert, and the parameters that have been found in the rest.
pub struct Survey {
    pub rest: Approved,
    found: BTreeSet<String>,
    replays: usize,
    is_over: bool,
}

impl Survey {
    pub fn of(approved: Approved) -> Self {
        Self {
            rest: approved,
            found: BTreeSet::new(),
            replays: 0,
            is_over: false,
        }
    }

    pub fn needs_a_replay(&self) -> bool {
        !self.is_over && self.replays < MOST_REPLAYS
    }

    /// Takes in the report on the rest.
    pub fn learn(&mut self, report: &Report) {
        self.replays += 1;
        match report.finding {
            ReplayFinding::NoEffect => self.add_unaccounted(&report.harmless),
            ReplayFinding::Withheld { .. } if report.doubts_only_links => {
                self.add_unaccounted(&report.harmless);
            }
            ReplayFinding::Effect { position, .. }
            | ReplayFinding::Withheld { position, .. }
            | ReplayFinding::ControlFailed { position } => {
                if let Some(input) = self.rest.candidate_at(position) {
                    let location = input.location.clone();
                    self.found.insert(name_of(Some(&location)));
                    self.rest.leave_out_parameter(&location);
                }
            }
            // Another try would take as long, and end the same way.
            ReplayFinding::TimedOut | ReplayFinding::Crashed | ReplayFinding::Deferred(_) => {
                self.replays = MOST_REPLAYS;
            }
        }
    }

    /// Ends the survey with the doubts that no replay shows.
    fn add_unaccounted(&mut self, harmless: &[usize]) {
        for (_, input) in self.rest.all_unaccounted(harmless) {
            self.found.insert(name_of(input.map(|it| &it.location)));
        }
        for input in self.rest.inputs_in_doubt() {
            self.found.insert(name_of(Some(&input.location)));
        }
        self.is_over = true;
    }

    /// The parameters that were found, but for the one that a judgement already names.
    pub fn others_than_in(mut self, judgement: &Judgement) -> Vec<String> {
        if !self.is_over {
            self.found.insert(name_of(None));
        }
        let acted = judgement.evidence.as_ref().map(|it| &it.parameter);
        for named in acted.into_iter().chain(&judgement.doubted_parameter) {
            self.found.remove(named);
        }
        Vec::from_iter(self.found)
    }
}

fn name_of(location: Option<&Location>) -> String {
    match location {
        Some(location) => redact(location.as_str()),
        None => Judgement::UNKNOWN_PARAMETERS.to_owned(),
    }
}
