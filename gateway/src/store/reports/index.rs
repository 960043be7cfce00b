//! Keeps the listings, rule sites, campaigns and tallies in step with the verdicts.

use anyhow::Result;
use sea_orm::sea_query::Expr;
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};

use super::campaigns::{join_campaigns, recount_campaigns};
use super::listings::{ListedJob, site_rows};
use super::tallies::{add_to_tallies, move_in_tallies};
use crate::domain::{JobId, JobRecord, Nature, Triage, Urgency};
use crate::store::audit::Change;
use crate::store::db::entities::{listing, rule_site};
use crate::store::db::writes::Writes;

/// A listing as it is stored, and as it is to be.
pub struct Relisting {
    pub earlier: listing::Model,
    pub later: listing::Model,
}

impl Change<'_> {
    /// Enters finished jobs in the listings, their campaigns and the tallies.
    pub(in crate::store) async fn index_finished(&self, jobs: &[ListedJob]) -> Result<()> {
        let campaign_ids = join_campaigns(self, jobs).await?;
        let mut listings = Vec::new();
        for (job, campaign_id) in jobs.iter().zip(campaign_ids) {
            listings.push(job.listing(campaign_id).into_active_model());
        }
        let sites = jobs.iter().flat_map(ListedJob::sites);
        let mut writes = Writes::to(&self.transaction);
        writes.insert(listings);
        writes.insert(sites.map(IntoActiveModel::into_active_model));
        writes.send().await?;
        add_to_tallies(&self.transaction, jobs).await
    }

    /// Gives a job the priority that its twin's answer leads to, and returns its new urgency. An
    /// effect opens it, whoever or whatever had closed it.
    pub(in crate::store) async fn index_twin_answer(
        &self,
        job: &JobRecord,
    ) -> Result<Option<Urgency>> {
        let earlier = listing::Entity::find_by_id(job.id.clone());
        let (Some(earlier), Some(judgement)) =
            (earlier.one(&self.transaction).await?, job.standing())
        else {
            return Ok(None);
        };
        let mut later = earlier.restated(&job.alert, &judgement);
        if job.worked_on_a_twin() {
            later = later.with_triage(Triage::Open);
            let sites = site_rows(&job.id, &job.alert, &judgement);
            let mut writes = Writes::to(&self.transaction);
            writes
                .add(rule_site::Entity::delete_many().filter(rule_site::Column::JobId.eq(&job.id)));
            writes.insert(sites.into_iter().map(IntoActiveModel::into_active_model));
            writes.send().await?;
        }
        let urgency = Urgency(later.urgency);
        self.relist(&[Relisting { earlier, later }]).await?;
        Ok(Some(urgency))
    }

    /// Notes what a job's request is now taken for.
    pub(in crate::store) async fn index_nature(&self, id: &JobId, nature: Nature) -> Result<()> {
        rule_site::Entity::update_many()
            .col_expr(rule_site::Column::Nature, Expr::value(nature))
            .filter(rule_site::Column::JobId.eq(id))
            .exec(&self.transaction)
            .await?;
        Ok(())
    }

    /// Stores changed listings, and brings their campaigns and tallies up to date.
    pub(in crate::store) async fn relist(&self, all: &[Relisting]) -> Result<()> {
        let mut writes = Writes::to(&self.transaction);
        for Relisting { later, .. } in all {
            let update =
                listing::Entity::update_many().set(later.clone().into_active_model().reset_all());
            writes.add(update.filter(listing::Column::Id.eq(&later.id)));
        }
        writes.send().await?;
        let changes: Vec<_> = all.iter().map(|it| (&it.earlier, &it.later)).collect();
        recount_campaigns(&self.transaction, &changes).await?;
        move_in_tallies(&self.transaction, &changes).await
    }
}
