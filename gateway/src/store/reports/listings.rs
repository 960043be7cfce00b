//! A finished job's listing: the narrow row that lists sort, filter and group it by.

use sentinelsandbox_connectors::exclusion::RuleSite;
use sentinelsandbox_engine::{Judgement, RedactedAlert};

use crate::domain::CampaignId;
use crate::store::db::entities::{job, listing};

/// The most characters of one searchable or indexed text. PostgreSQL refuses to index a long row.
const LONGEST_TEXT: usize = 120;
const MOST_WORD_BYTES: usize = 1500;

/// A job that is about to enter the lists.
pub struct ListedJob {
    pub job: job::Model,
    pub alert: RedactedAlert,
    pub judgement: Judgement,
}

impl ListedJob {
    /// Where the job sorts among the most urgent.
    pub fn urgency(&self) -> i32 {
        self.judgement.verdict.urgency(self.alert.blocked)
    }

    /// The job's row in the listings.
    pub fn listing(&self, campaign_id: CampaignId) -> listing::Model {
        let place = RuleSite::of(&self.alert, &self.judgement);
        listing::Model {
            id: self.job.id.clone(),
            connector_id: self.job.connector_id.clone(),
            campaign_id,
            verdict: self.judgement.verdict.code().to_owned(),
            class: self.judgement.class.clone().unwrap_or_default(),
            urgency: self.urgency(),
            rule: shortened(&place.rule),
            host: shortened(&place.host),
            route: shortened(&place.route),
            target: shortened(&place.target),
            words: self.words(),
        }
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
        let mut words = words.join(" ").to_lowercase();
        words.truncate(words.floor_char_boundary(MOST_WORD_BYTES));
        words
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
