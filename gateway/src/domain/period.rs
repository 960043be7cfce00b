//! The counts that a report is drawn from, whether they come from the database or from a log.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use sentinelsandbox_connectors::exclusion::RuleSite;
use sentinelsandbox_engine::{Judgement, Priority, RedactedAlert};

use super::event::time_of_event;
use super::triage::{Nature, Triage, Urgency};
use super::twin::Flaw;

const RULES_SHOWN: usize = 15;

/// Alerts by their priority.
pub type ByPriority = BTreeMap<Priority, i64>;

/// What happened in a period.
#[derive(Default)]
pub struct PeriodCounts {
    pub by_priority: ByPriority,
    /// By the hour since 1970 in which their requests were made.
    pub by_hour: BTreeMap<i64, ByPriority>,
    pub by_class: BTreeMap<String, ByPriority>,
    /// The alerts of low priority or none, and the suppressed ones.
    pub needed_no_analyst: i64,
    pub suppressed: i64,
    /// The alerts that are in no hour, because their log gives no time.
    pub undated: i64,
    /// The attacks on each flaw, after its twin's name.
    pub findings: BTreeMap<(String, Flaw), i64>,
    rules: BTreeMap<String, RuleCounts>,
}

/// The alerts that one rule fired on.
#[derive(Default)]
pub struct RuleCounts {
    pub name: Option<String>,
    pub harmless: i64,
    pub undecided: i64,
    pub attacks: i64,
}

impl RuleCounts {
    pub fn total(&self) -> i64 {
        self.harmless + self.undecided + self.attacks
    }
}

impl PeriodCounts {
    /// Counts one judged alert in every way.
    pub fn add(&mut self, alert: &RedactedAlert, judgement: &Judgement) {
        let urgency = Urgency::of(alert, judgement, Triage::Open);
        let class = judgement.class.as_deref().unwrap_or_default();
        self.add_alerts(time_of_event(alert), urgency, class, 1);

        let sites = RuleSite::all_of(alert, judgement);
        for rule in BTreeSet::from_iter(sites.iter().map(|site| site.rule.as_str())) {
            if !["", RuleSite::ANY_RULE].contains(&rule) {
                self.add_rule(rule, Nature::of(judgement), 1);
            }
        }
        self.name_rules(alert);
        if let Some(answer) = &judgement.twin
            && let Some(evidence) = &answer.evidence
        {
            let flaw = Flaw::of(alert.path.as_deref().unwrap_or_default(), evidence);
            self.add_finding(answer.name.clone(), flaw, 1);
        }
    }

    pub fn add_alerts(
        &mut self,
        at: Option<DateTime<Utc>>,
        urgency: Urgency,
        class: &str,
        alerts: i64,
    ) {
        let add =
            |counts: &mut ByPriority| *counts.entry(urgency.priority()).or_default() += alerts;
        add(&mut self.by_priority);
        add(self.by_class.entry(class.to_owned()).or_default());
        match at {
            Some(at) => add(self.by_hour.entry(at.timestamp() / 3600).or_default()),
            None => self.undated += alerts,
        }
        if urgency.needs_no_analyst() {
            self.needed_no_analyst += alerts;
        }
        if urgency.triage() == Triage::Suppressed {
            self.suppressed += alerts;
        }
    }

    pub fn add_rule(&mut self, rule: &str, nature: Nature, alerts: i64) {
        let counts = self.rules.entry(rule.to_owned()).or_default();
        match nature {
            Nature::Harmless => counts.harmless += alerts,
            Nature::Undecided => counts.undecided += alerts,
            Nature::Attack => counts.attacks += alerts,
        }
    }

    /// Takes the names of counted rules from an alert that they fired on.
    pub fn name_rules(&mut self, alert: &RedactedAlert) {
        for rule in alert.rules() {
            if let Some(counts) = self.rules.get_mut(&rule.id) {
                counts.name = counts.name.take().or(rule.name);
            }
        }
    }

    pub fn add_finding(&mut self, twin: String, flaw: Flaw, attacks: i64) {
        *self.findings.entry((twin, flaw)).or_default() += attacks;
    }

    pub fn total(&self) -> i64 {
        self.by_priority.values().sum()
    }

    /// The rules that fired on the most harmless alerts, and then on the most of any kind.
    pub fn noisiest_rules(&self) -> Vec<(&String, &RuleCounts)> {
        let mut rules = Vec::from_iter(&self.rules);
        rules.sort_by_key(|(_, counts)| Reverse((counts.harmless, counts.total())));
        rules.truncate(RULES_SHOWN);
        rules
    }
}
