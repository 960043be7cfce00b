//! Keeps the listings, campaigns and tallies in step with the verdicts.

use anyhow::Result;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use sentinelsandbox_engine::Verdict;
use sentinelsandbox_engine::twin::TwinResult;

use super::campaigns::{join_campaigns, recount_campaign};
use super::listings::ListedJob;
use super::tallies::add_to_tallies;
use crate::domain::JobId;
use crate::store::audit::Change;
use crate::store::db::entities::listing;
use crate::store::db::writes::insert_all;
use crate::support::error::UserError;

/// Where a request sorts that worked on a twin and was not blocked: above every verdict.
const CRITICAL_URGENCY: i32 = 5;

impl Change<'_> {
    /// Enters finished jobs in the listings, their campaigns and the tallies.
    pub(in crate::store) async fn index_finished(&self, jobs: &[ListedJob]) -> Result<()> {
        let campaign_ids = join_campaigns(self, jobs).await?;
        let mut listings = Vec::new();
        for (job, campaign_id) in jobs.iter().zip(campaign_ids) {
            listings.push(job.listing(campaign_id).into_active_model());
        }
        insert_all(&self.transaction, listings).await?;
        add_to_tallies(&self.transaction, jobs).await
    }

    /// Moves a job's listing and campaign up the queue if its request worked on a twin, and down
    /// among the undecided if it did nothing there.
    pub(in crate::store) async fn index_twin_answer(
        &self,
        id: &JobId,
        result: TwinResult,
        blocked: Option<bool>,
    ) -> Result<()> {
        let earlier = listing::Entity::find_by_id(id.clone());
        let Some(earlier) = earlier.one(&self.transaction).await? else {
            return Ok(());
        };
        let urgency = match (result, blocked) {
            (TwinResult::Effect, Some(true)) => Verdict::Reproduced.urgency(Some(false)),
            (TwinResult::Effect, _) => CRITICAL_URGENCY,
            (TwinResult::NoEffect, _) => {
                earlier.urgency.min(Verdict::Inconclusive.urgency(blocked))
            }
            _ => return Ok(()),
        };
        listing::Entity::update_many()
            .col_expr(listing::Column::Urgency, Expr::value(urgency))
            .filter(listing::Column::Id.eq(id))
            .exec(&self.transaction)
            .await?;
        match Verdict::from_code(&earlier.verdict) {
            Some(verdict) => recount_campaign(&self.transaction, &earlier, verdict).await,
            None => Ok(()),
        }
    }

    /// Gives a job's listing and campaign an analyst's verdict. The tallies keep the engine's.
    pub(in crate::store) async fn index_overruling(
        &self,
        id: &JobId,
        verdict: Verdict,
        blocked: Option<bool>,
    ) -> Result<()> {
        let earlier = listing::Entity::find_by_id(id.clone())
            .one(&self.transaction)
            .await?;
        let earlier = earlier.ok_or_else(|| UserError::conflict("this job has no verdict yet"))?;
        let urgency = verdict.urgency(blocked);
        listing::Entity::update_many()
            .col_expr(listing::Column::Verdict, Expr::value(verdict.code()))
            .col_expr(listing::Column::Urgency, Expr::value(urgency))
            .filter(listing::Column::Id.eq(id))
            .exec(&self.transaction)
            .await?;
        recount_campaign(&self.transaction, &earlier, verdict).await
    }
}
