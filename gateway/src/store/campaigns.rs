//! Campaigns: a scanner's flood as one row.

use std::collections::HashMap;

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder, QueryTrait,
};
use sentinelsandbox_engine::Verdict;

use super::entities::campaign::{Column, Entity, Model};
use super::entities::listing;
use super::listings::{Finished, urgency};
use super::{JobFilter, JobRecord, Page, Store, by_id};
use crate::support::id::made_at;

/// A longer silence ends a campaign.
const LONGEST_GAP: TimeDelta = TimeDelta::hours(1);
const LONGEST_CAMPAIGN: TimeDelta = TimeDelta::hours(24);

pub struct Campaign {
    pub id: String,
    pub first_at: DateTime<Utc>,
    pub last_at: DateTime<Utc>,
    pub jobs: i64,
    pub reproduced: i64,
    pub cleared: i64,
    /// The newest of its most urgent jobs.
    pub lead: JobRecord,
}

impl Model {
    fn is_open_to(&self, job_id: &str) -> bool {
        let at = made_at(job_id);
        at - made_at(&self.last_job_id) < LONGEST_GAP && at - made_at(&self.id) < LONGEST_CAMPAIGN
    }

    fn count(&mut self, verdict: &str, jobs: i64) {
        self.reproduced += jobs * i64::from(verdict == Verdict::Reproduced.code());
        self.cleared += jobs * i64::from(verdict == Verdict::NotReproduced.code());
    }

    fn add(
        &mut self,
        Finished {
            job,
            alert,
            judgement,
        }: &Finished,
    ) {
        let urgency = urgency(judgement.verdict, alert.blocked);
        if (urgency, &job.id) > (self.urgency, &self.lead_job_id) {
            (self.urgency, self.lead_job_id) = (urgency, job.id.clone());
        }
        self.last_job_id = job.id.clone().max(std::mem::take(&mut self.last_job_id));
        self.jobs += 1;
        self.count(judgement.verdict.code(), 1);
    }
}

impl Store {
    /// Only the filter's connector, period, order and page apply.
    pub async fn campaigns(&self, filter: &JobFilter) -> Result<Page<Campaign>> {
        let connector_ids = self.connector_ids(filter).await?;
        let rows = Entity::find().apply_if(connector_ids, |rows, ids| {
            rows.filter(Column::ConnectorId.is_in(ids))
        });
        let mut rows = filter
            .page(rows, Some(Column::Urgency), Column::LastJobId)
            .all(&self.reader)
            .await?;
        let next = filter.next(&mut rows, |row| (row.urgency, &row.last_job_id));

        // Retention may have taken the lead job, but a campaign goes with its last.
        let ids = Vec::from_iter(
            rows.iter()
                .flat_map(|row| [row.lead_job_id.clone(), row.last_job_id.clone()]),
        );
        let mut jobs = by_id(self.jobs(&ids).await?, |job| &job.id);
        let campaign = |Model {
                            id,
                            lead_job_id,
                            last_job_id,
                            jobs: count,
                            reproduced,
                            cleared,
                            ..
                        }| {
            let lead = jobs
                .remove(&lead_job_id)
                .or_else(|| jobs.remove(&last_job_id))?;
            let (first_at, last_at) = (made_at(&id), made_at(&last_job_id));
            Some(Campaign {
                id,
                first_at,
                last_at,
                jobs: count,
                reproduced,
                cleared,
                lead,
            })
        };
        Ok(Page {
            items: rows.into_iter().filter_map(campaign).collect(),
            next,
        })
    }

    /// Counts each job into its campaign, and returns the campaigns' ids in the jobs' order.
    pub(super) async fn join_campaigns(
        &self,
        transaction: &DatabaseTransaction,
        all: &[Finished],
    ) -> Result<Vec<String>> {
        let (mut touched, mut ids) = (Vec::<Model>::new(), Vec::new());
        let mut latest: HashMap<String, usize> = HashMap::new();
        for finished @ Finished { job, alert, .. } in all {
            let fingerprint = alert
                .source_ip
                .as_ref()
                .filter(|_| job.parent_id.is_none())
                .map(|source| {
                    let host = alert.host.as_deref().unwrap_or_default();
                    self.identity.fingerprint(
                        "a campaign",
                        &[
                            job.connector_id.as_bytes(),
                            source.as_bytes(),
                            host.as_bytes(),
                        ],
                    )
                });
            if let Some(fingerprint) = fingerprint
                .as_ref()
                .filter(|fingerprint| !latest.contains_key(*fingerprint))
            {
                let stored = Entity::find()
                    .filter(Column::Fingerprint.eq(fingerprint))
                    .order_by_desc(Column::Id);
                if let Some(stored) = stored.one(transaction).await? {
                    latest.insert(fingerprint.clone(), touched.len());
                    touched.push(stored);
                }
            }
            let known = fingerprint
                .as_ref()
                .and_then(|fingerprint| latest.get(fingerprint).copied());
            let position = known
                .filter(|position| touched[*position].is_open_to(&job.id))
                .unwrap_or_else(|| {
                    latest.extend(
                        fingerprint
                            .clone()
                            .map(|fingerprint| (fingerprint, touched.len())),
                    );
                    touched.push(begun_by(finished, fingerprint));
                    touched.len() - 1
                });
            touched[position].add(finished);
            ids.push(touched[position].id.clone());
        }
        use Column::{Cleared, Id, Jobs, LastJobId, LeadJobId, Reproduced, Urgency};
        let update = OnConflict::column(Id)
            .update_columns([Urgency, LeadJobId, LastJobId, Jobs, Reproduced, Cleared])
            .to_owned();
        let rows = Vec::from_iter(touched.into_iter().map(Model::into_active_model));
        Entity::insert_many(rows)
            .on_conflict(update)
            .exec_without_returning(transaction)
            .await?;
        Ok(ids)
    }
}

fn begun_by(Finished { job, .. }: &Finished, fingerprint: Option<String>) -> Model {
    Model {
        id: job.id.clone(),
        fingerprint,
        connector_id: job.connector_id.clone(),
        urgency: 0,
        lead_job_id: String::new(),
        last_job_id: String::new(),
        jobs: 0,
        reproduced: 0,
        cleared: 0,
    }
}

/// Brings a campaign up to date after one of its listings, shown as it was, has been given another verdict.
pub(super) async fn recount(
    transaction: &DatabaseTransaction,
    was: &listing::Model,
    verdict: Verdict,
) -> Result<()> {
    let lead = listing::Entity::find()
        .filter(listing::Column::CampaignId.eq(&was.campaign_id))
        .order_by_desc(listing::Column::Urgency)
        .order_by_desc(listing::Column::Id);
    let (campaign, lead) = (
        Entity::find_by_id(&was.campaign_id)
            .one(transaction)
            .await?,
        lead.one(transaction).await?,
    );
    if let Some((mut campaign, lead)) = campaign.zip(lead) {
        campaign.count(&was.verdict, -1);
        campaign.count(verdict.code(), 1);
        (campaign.urgency, campaign.lead_job_id) = (lead.urgency, lead.id);
        campaign
            .into_active_model()
            .reset_all()
            .update(transaction)
            .await?;
    }
    Ok(())
}
