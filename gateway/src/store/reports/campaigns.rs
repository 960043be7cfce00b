//! Campaigns: a scanner's flood as one row.

use std::collections::HashMap;

use anyhow::Result;
use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
};
use sentinelsandbox_engine::Verdict;

use super::listings::ListedJob;
use super::paging::{cut_to_page, paged};
use crate::domain::{Campaign, CampaignId, JobFilter, JobId, JobRecord, Page};
use crate::keys::Identity;
use crate::store::audit::Change;
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::campaign::{Column, Entity, Model};
use crate::store::db::entities::listing;
use crate::store::db::rows::by_key;
use crate::support::id::made_at;

impl Model {
    /// A campaign that is led by this job, and has not counted it yet.
    fn starting_with(listed: &ListedJob, fingerprint: Option<String>) -> Self {
        let job = &listed.job;
        Self {
            id: job.id.own_campaign(),
            fingerprint,
            connector_id: job.connector_id.clone(),
            urgency: listed.urgency().0,
            lead_job_id: job.id.clone(),
            last_job_id: job.id.clone(),
            jobs: 0,
            reproduced: 0,
            cleared: 0,
        }
    }

    fn is_open_to(&self, job_id: &JobId) -> bool {
        Campaign::is_open(
            made_at(&self.id),
            made_at(&self.last_job_id),
            made_at(job_id),
        )
    }

    fn add(&mut self, listed: &ListedJob) {
        let id = &listed.job.id;
        let urgency = listed.urgency().0;
        if (urgency, id) > (self.urgency, &self.lead_job_id) {
            self.urgency = urgency;
            self.lead_job_id = id.clone();
        }
        if *id > self.last_job_id {
            self.last_job_id = id.clone();
        }
        self.jobs += 1;
        self.count(listed.judgement.verdict, 1);
    }

    /// Moves a verdict's counter by `jobs`. It stops at zero, because a file's row from release
    /// 0.1.0 does not count its verdict.
    fn count(&mut self, verdict: Verdict, jobs: i64) {
        if verdict.is_confirmed() {
            self.reproduced = Ord::max(self.reproduced + jobs, 0);
        } else if verdict.is_cleared() {
            self.cleared = Ord::max(self.cleared + jobs, 0);
        }
    }

    fn led_by(mut self, lead: JobRecord) -> Campaign {
        // A file is always a campaign by itself, and its row from release 0.1.0 does not count its
        // verdict. So a single job is counted from the verdict that stands.
        if self.jobs == 1
            && let Some(verdict) = lead.standing_verdict()
        {
            self.reproduced = 0;
            self.cleared = 0;
            self.count(verdict, 1);
        }
        Campaign {
            first_at: made_at(&self.id),
            last_at: made_at(&self.last_job_id),
            id: self.id,
            jobs: self.jobs,
            reproduced: self.reproduced,
            cleared: self.cleared,
            lead,
        }
    }
}

impl Store {
    /// One page of campaigns. Only the filter's connector, triage, period, order and page apply.
    pub async fn campaigns(&self, filter: &JobFilter) -> Result<Page<Campaign>> {
        let mut rows = Entity::find();
        if let Some(ids) = self.connector_ids(filter).await? {
            rows = rows.filter(Column::ConnectorId.is_in(ids));
        }
        if let Some(triage) = filter.triage {
            let (lowest, highest) = triage.urgencies().into_inner();
            rows = rows.filter(Column::Urgency.between(lowest, highest));
        }
        let mut rows = paged(rows, filter, Some(Column::Urgency), Column::LastJobId)
            .all(&self.reader)
            .await?;
        let next = cut_to_page(&mut rows, filter, |row| (row.urgency, &row.last_job_id));

        // If the lead job has been purged, the last job is shown. It is kept as long as the campaign.
        let mut ids = Vec::new();
        for row in &rows {
            ids.push(row.lead_job_id.clone());
            ids.push(row.last_job_id.clone());
        }
        let mut jobs = by_key(self.readable_jobs(&ids).await?, |job| &job.id);
        let mut items = Vec::new();
        for row in rows {
            let lead = jobs
                .remove(&row.lead_job_id)
                .or_else(|| jobs.remove(&row.last_job_id));
            if let Some(lead) = lead {
                items.push(row.led_by(lead));
            }
        }
        Ok(Page { items, next })
    }
}

/// Counts each job into its campaign, and returns the campaigns' ids in the jobs' order.
pub async fn join_campaigns(change: &Change<'_>, jobs: &[ListedJob]) -> Result<Vec<CampaignId>> {
    let mut ids = Vec::new();
    // The latest campaign of each fingerprint, and all the others that these jobs have joined.
    let mut latest: HashMap<String, Model> = HashMap::new();
    let mut others = Vec::new();
    for listed in jobs {
        let fingerprint = campaign_fingerprint(change.identity, listed);
        let candidate = match &fingerprint {
            Some(fingerprint) if latest.contains_key(fingerprint) => latest.remove(fingerprint),
            Some(fingerprint) => {
                Entity::find()
                    .filter(Column::Fingerprint.eq(fingerprint))
                    .order_by_desc(Column::Id)
                    .one(&change.transaction)
                    .await?
            }
            None => None,
        };
        let mut campaign = match candidate {
            Some(open) if open.is_open_to(&listed.job.id) => open,
            Some(ended) => {
                others.push(ended);
                Model::starting_with(listed, fingerprint.clone())
            }
            None => Model::starting_with(listed, fingerprint.clone()),
        };
        campaign.add(listed);
        ids.push(campaign.id.clone());
        if let Some(fingerprint) = fingerprint {
            latest.insert(fingerprint, campaign);
        } else {
            others.push(campaign);
        }
    }
    let rows: Vec<_> = others
        .into_iter()
        .chain(latest.into_values())
        .map(Model::into_active_model)
        .collect();
    let update = OnConflict::column(Column::Id)
        .update_columns([
            Column::Urgency,
            Column::LeadJobId,
            Column::LastJobId,
            Column::Jobs,
            Column::Reproduced,
            Column::Cleared,
        ])
        .to_owned();
    Entity::insert_many(rows)
        .on_conflict(update)
        .exec_without_returning(&change.transaction)
        .await?;
    Ok(ids)
}

/// What the jobs of one campaign share. A replay, or a job with no source, has none and stands
/// alone.
fn campaign_fingerprint(identity: &Identity, listed: &ListedJob) -> Option<String> {
    if listed.job.parent_id.is_some() {
        return None;
    }
    let source = listed.alert.source_ip.as_ref()?;
    let host = listed.alert.host.as_deref().unwrap_or_default();
    let parts = [
        listed.job.connector_id.as_bytes(),
        source.as_bytes(),
        host.as_bytes(),
    ];
    Some(identity.fingerprint("a campaign", &parts))
}

/// Brings campaigns up to date after their listings have changed. Each is given as it was and as it
/// is.
pub async fn recount_campaigns(
    transaction: &Transaction,
    changes: &[(&listing::Model, &listing::Model)],
) -> Result<()> {
    let ids = changes.iter().map(|(earlier, _)| &earlier.campaign_id);
    for mut campaign in Entity::find()
        .filter(Column::Id.is_in(ids))
        .all(transaction)
        .await?
    {
        for (earlier, later) in changes {
            if earlier.campaign_id == campaign.id
                && let Some(before) = Verdict::from_code(&earlier.verdict)
                && let Some(after) = Verdict::from_code(&later.verdict)
            {
                campaign.count(before, -1);
                campaign.count(after, 1);
            }
        }
        let lead = listing::Entity::find()
            .filter(listing::Column::CampaignId.eq(&campaign.id))
            .order_by_desc(listing::Column::Urgency)
            .order_by_desc(listing::Column::Id);
        if let Some(lead) = lead.one(transaction).await? {
            campaign.urgency = lead.urgency;
            campaign.lead_job_id = lead.id;
        }
        campaign
            .into_active_model()
            .reset_all()
            .update(transaction)
            .await?;
    }
    Ok(())
}
