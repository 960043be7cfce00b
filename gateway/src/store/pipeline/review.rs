//! What an analyst does to a job. Each act is audited before it has its effect.

use anyhow::{Result, ensure};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use sentinelsandbox_engine::Alert;
use sentinelsandbox_engine::files::Analysis;

use super::queue::queue_child;
use crate::audit::{Actor, Event};
use crate::domain::{JobId, JobKind};
use crate::store::db::connection::Store;
use crate::store::db::entities::alert;
use crate::store::jobs::lookup::{find_job, find_raw};
use crate::store::jobs::notes::add_note;
use crate::support::error::UserError;
use crate::support::name::Name;

impl Store {
    /// Queues the job's alert or file again, and returns the new job's id.
    pub async fn replay(&self, actor: &Actor, id: &JobId) -> Result<JobId> {
        self.queue_again(actor, id, JobKind::replay).await
    }

    /// Queues a run of the job's file, and returns the new job's id.
    pub async fn run_file(&self, actor: &Actor, id: &JobId) -> Result<JobId> {
        // This refuses an alert's job.
        self.file_of(id).await?;
        self.queue_again(actor, id, |_| JobKind::File(Analysis::Dynamic))
            .await
    }

    async fn queue_again(
        &self,
        actor: &Actor,
        id: &JobId,
        next_kind: fn(&JobKind) -> JobKind,
    ) -> Result<JobId> {
        let change = self.change().await?;
        let parent = find_job(&change.transaction, id).await?;
        find_raw(&change.transaction, &parent.alert_id).await?;
        let kind = next_kind(&parent.kind());
        let child_id = queue_child(&change.transaction, &parent, &kind).await?;
        let job = Name::like(&child_id);
        let event = if kind.is_run() {
            Event::RunRequested { job }
        } else {
            Event::ReplayRequested { job }
        };
        change.commit(actor, [event.about(id)]).await?;
        Ok(child_id)
    }

    /// A job's alert, unredacted. Who looked and why is recorded first.
    pub async fn view_raw(&self, actor: &Actor, id: &JobId, reason: &str) -> Result<Alert> {
        let change = self.change().await?;
        let job = find_job(&change.transaction, id).await?;
        ensure!(
            !job.kind().is_file(),
            UserError::conflict("this job is a file's; download its `input` artifact")
        );
        let alert = self.open_raw(&find_raw(&change.transaction, &job.alert_id).await?)?;
        let note = add_note(&change.transaction, actor, id, None, reason).await?;
        change
            .commit(actor, [Event::RawViewed { note }.about(id)])
            .await?;
        Ok(alert)
    }

    /// Puts a job's alert under a legal hold, or lifts it. Retention leaves a held alert and all
    /// its jobs alone.
    pub async fn hold(&self, actor: &Actor, id: &JobId, held: bool) -> Result<()> {
        let change = self.change().await?;
        let job = find_job(&change.transaction, id).await?;
        alert::Entity::update_many()
            .col_expr(alert::Column::Held, Expr::value(held))
            .filter(alert::Column::Id.eq(job.alert_id))
            .exec(&change.transaction)
            .await?;
        change
            .commit(actor, [Event::HoldChanged { held }.about(id)])
            .await
    }
}
