//! Jobs, and what gathers around them: receipts, verdicts, notes and campaigns.

use std::borrow::Cow;

use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::{DeriveActiveEnum, EnumIter};
use sentinelsandbox_connectors::intake::Origin;
use sentinelsandbox_engine::twin::{TwinAnswer, TwinResult};
use sentinelsandbox_engine::{Judgement, Priority, RedactedAlert, Verdict, neutralise};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::delivery::DeliveryRecord;
use super::ids::{CampaignId, ConnectorId, JobId, ReceiptId, SuppressionId};
use super::kind::JobKind;
use super::route::DEFAULT_DESTINATION;
use super::triage::{Triage, overruled};
use crate::support::error::UserError;

/// Where a job is on its way to a verdict.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    EnumIter,
    DeriveActiveEnum,
    serde::Serialize,
    serde::Deserialize,
    utoipa::ToSchema,
)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    Done,
}

/// A job with all that is stored about it, except its raw input.
#[derive(Clone)]
pub struct JobRecord {
    pub id: JobId,
    pub kind: JobKind,
    pub state: JobState,
    pub connector_id: ConnectorId,
    pub connector: String,
    pub received_at: DateTime<Utc>,
    /// The job that this one replays.
    pub parent_id: Option<JobId>,

    pub alert: RedactedAlert,
    pub origin: Origin,
    pub raw_available: bool,
    pub held: bool,
    /// Its judgement holds the twin's answer as soon as there is one.
    pub decision: Option<(Judgement, DateTime<Utc>)>,
    /// The job that replays its alert on a twin, and whose evidence covers the answer.
    pub twin_job_id: Option<JobId>,
    /// The latest overruling by an analyst, if there is one.
    pub overruling: Option<Note>,
    /// Its deliveries to every destination, oldest first.
    pub deliveries: Vec<DeliveryRecord>,
    /// Whether it waits for an analyst, once it is in the lists.
    pub triage: Option<Triage>,
    pub owner: Option<String>,
    pub suppressed_by: Option<SuppressionId>,
}

impl JobRecord {
    /// The engine's judgement, once the job is done.
    pub fn judgement(&self) -> Option<&Judgement> {
        self.decision.as_ref().map(|(judgement, _)| judgement)
    }

    /// The answer of its twin, once there is one.
    pub fn twin(&self) -> Option<&TwinAnswer> {
        self.judgement()?.twin.as_ref()
    }

    /// Whether a twin has yet to answer.
    pub fn awaits_twin(&self) -> bool {
        self.twin_job_id.is_some() && self.twin().is_none()
    }

    /// Whether its verdict may close an alert in a SIEM. Only an alert's first job does, since a
    /// person may have taken the alert up by the time of a later one.
    pub fn may_close(&self) -> bool {
        self.parent_id.is_none() && self.overruling.is_none() && !self.awaits_twin()
    }

    /// The judgement that counts: the engine's, with an analyst's verdict if one has overruled.
    pub fn standing(&self) -> Option<Cow<'_, Judgement>> {
        let judgement = self.judgement()?;
        Some(
            match self.overruling.as_ref().and_then(|note| note.verdict) {
                Some(verdict) => Cow::Owned(overruled(judgement, verdict)),
                None => Cow::Borrowed(judgement),
            },
        )
    }

    /// The priority of the judgement that counts, once the job is done.
    pub fn priority(&self) -> Option<Priority> {
        Some(Priority::of(&self.alert, self.standing()?.as_ref()))
    }

    /// Whether its request has had an effect on a twin.
    pub fn worked_on_a_twin(&self) -> bool {
        self.twin()
            .is_some_and(|answer| answer.result == TwinResult::Effect)
    }

    /// The first delivery to the connector's `destination`.
    pub fn first_delivery(&self) -> Option<&DeliveryRecord> {
        let mut deliveries = self.deliveries.iter();
        deliveries.find(|delivery| delivery.destination == DEFAULT_DESTINATION)
    }

    /// The verdict that counts: an analyst's if one has overruled, and otherwise the engine's.
    pub fn standing_verdict(&self) -> Option<Verdict> {
        if let Some(note) = &self.overruling
            && note.verdict.is_some()
        {
            return note.verdict;
        }
        self.judgement().map(|judgement| judgement.verdict)
    }

    /// Whether the verdict that counts confirms an attack.
    pub fn is_confirmed(&self) -> bool {
        self.standing_verdict().is_some_and(Verdict::is_confirmed)
    }
}

/// What a request was given when it was stored. A repeat of the request is given the same.
#[derive(Clone)]
pub struct Receipt {
    pub id: ReceiptId,
    pub connector_id: ConnectorId,
    pub job_ids: Vec<JobId>,
    /// Whether every job was queued just now.
    pub is_new: bool,
}

/// An analyst's reason for overruling a verdict.
#[derive(Clone, Serialize, ToSchema)]
pub struct Note {
    pub at: DateTime<Utc>,
    pub author: String,
    #[schema(value_type = Option<String>)]
    pub verdict: Option<Verdict>,
    pub reason: String,
}

impl Note {
    const LONGEST_REASON: usize = 500;

    /// An analyst's reason as it is stored, unless it is empty or too long.
    pub fn checked_reason(reason: &str) -> Result<String, UserError> {
        let reason = reason.trim();
        if reason.is_empty() || reason.chars().count() > Self::LONGEST_REASON {
            return Err(UserError::invalid(format!(
                "give a reason, of up to {} characters",
                Self::LONGEST_REASON
            )));
        }
        Ok(neutralise(reason))
    }
}

/// Something that happened to a job: its audit entry, with the reason that was given.
#[derive(Serialize, ToSchema)]
#[schema(as = Moment)]
pub struct TimelineEntry {
    pub at: DateTime<Utc>,
    pub actor: String,
    pub action: String,
    pub detail: Value,
    pub reason: Option<String>,
}

/// A run of jobs from one source against one host, so that a scanner's flood is one row.
pub struct Campaign {
    pub id: CampaignId,
    pub first_at: DateTime<Utc>,
    pub last_at: DateTime<Utc>,
    pub jobs: i64,
    pub reproduced: i64,
    pub cleared: i64,
    /// The newest of its most urgent jobs.
    pub lead: JobRecord,
}

impl Campaign {
    /// The silence that ends a campaign.
    const LONGEST_GAP: TimeDelta = TimeDelta::hours(1);
    const LONGEST: TimeDelta = TimeDelta::hours(24);

    /// Whether a campaign with its first and last jobs at these times takes a job made `at`.
    pub fn is_open(first_at: DateTime<Utc>, last_at: DateTime<Utc>, at: DateTime<Utc>) -> bool {
        at - last_at < Self::LONGEST_GAP && at - first_at < Self::LONGEST
    }
}

/// A verdict in the exact text that was signed, with its evidence.
pub struct SignedVerdict {
    /// The `Judgement` as JSON.
    pub judgement: String,
    pub decided_at: DateTime<Utc>,
    /// The in-toto statement.
    pub statement: String,
    /// The statement's signature, in base64.
    pub signature: String,
}
