//! A finished job's listing: the narrow row that lists sort, filter and group it by.

use sentinelsandbox_connectors::exclusion::RuleSite;
use sentinelsandbox_engine::{Judgement, Priority, RedactedAlert};

use crate::domain::{
    CampaignId, JobId, LONGEST_TEXT, Nature, Triage, Urgency, event_key, time_of_event,
};
use crate::store::db::entities::{job, listing, rule_site};
use crate::support::id::made_at;

const MOST_WORD_BYTES: usize = 1500;

/// A job that is about to enter the lists.
pub struct ListedJob {
    pub job: job::Model,
    pub alert: RedactedAlert,
    pub judgement: Judgement,
    /// Whether its request uploaded files that get no analysis, and so are left to a person.
    pub has_skipped_files: bool,
}

impl ListedJob {
    /// The urgency that it starts with.
    pub fn urgency(&self) -> Urgency {
        let triage = if self.has_skipped_files {
            Triage::Open
        } else {
            Triage::at_first(Priority::of(&self.alert, &self.judgement))
        };
        Urgency::of(&self.alert, &self.judgement, triage)
    }

    /// The job's row in the listings.
    pub fn listing(&self, campaign_id: CampaignId) -> listing::Model {
        let event_at = time_of_event(&self.alert).unwrap_or_else(|| made_at(&self.job.alert_id));
        listing::Model {
            id: self.job.id.clone(),
            connector_id: self.job.connector_id.clone(),
            campaign_id,
            verdict: self.judgement.verdict.code().to_owned(),
            class: self.judgement.class.clone().unwrap_or_default(),
            urgency: self.urgency().0,
            event_at: Some(event_at.timestamp_millis()),
            // A file is no event of the WAF's, so reports leave it out.
            event_key: (!self.job.kind().is_file()).then(|| event_key(&self.alert)),
            status: self.alert.status.map(i32::from),
            owner: None,
            suppression_id: None,
            words: self.words(),
        }
    }

    /// The rows for the rules that fired on it.
    pub fn sites(&self) -> Vec<rule_site::Model> {
        if self.job.kind().is_file() {
            return Vec::new();
        }
        site_rows(&self.job.id, &self.alert, &self.judgement)
    }

    /// The text that a search looks through.
    fn words(&self) -> String {
        let alert = &self.alert;
        let mut words = vec![shortened(&alert.id), shortened(&self.judgement.reason)];
        let described = [
            &alert.source_ip,
            &alert.host,
            &alert.path,
            &alert.rule_id,
            &alert.rule_name,
        ];
        for text in described.into_iter().flatten() {
            words.push(shortened(text));
        }
        if let Some(evidence) = &self.judgement.evidence {
            words.push(shortened(&evidence.parameter));
            words.push(shortened(&evidence.input));
        }
        let other_rules = alert
            .fired
            .iter()
            .filter(|rule| Some(&rule.id) != alert.rule_id.as_ref());
        words.extend(other_rules.map(|rule| shortened(&rule.id)));
        let mut words = words.join(" ").to_lowercase();
        words.truncate(words.floor_char_boundary(MOST_WORD_BYTES));
        words
    }
}

/// The rows for the rules that fired on a job's alert.
pub fn site_rows(
    id: &JobId,
    alert: &RedactedAlert,
    judgement: &Judgement,
) -> Vec<rule_site::Model> {
    let row = |(site, position): (RuleSite, i32)| rule_site::Model {
        job_id: id.clone(),
        position,
        host: shortened(&site.host),
        route: shortened(&site.route),
        rule: shortened(&site.rule),
        target: shortened(&site.target),
        nature: Nature::of(judgement),
    };
    let sites = RuleSite::all_of(alert, judgement);
    sites.into_iter().zip(0..).map(row).collect()
}

impl listing::Model {
    pub fn triage(&self) -> Triage {
        Urgency(self.urgency).triage()
    }

    /// The row with another triage, and hidden by no suppression.
    pub fn with_triage(&self, triage: Triage) -> Self {
        Self {
            urgency: Urgency(self.urgency).with_triage(triage).0,
            suppression_id: None,
            ..self.clone()
        }
    }

    /// The row with the verdict and the priority of a judgement that now stands.
    pub fn restated(&self, alert: &RedactedAlert, judgement: &Judgement) -> Self {
        Self {
            verdict: judgement.verdict.code().to_owned(),
            urgency: Urgency::of(alert, judgement, self.triage()).0,
            ..self.clone()
        }
    }
}

/// Text that is short enough to index. A cut is marked, so that a cut route is never taken for a
/// real one.
pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
