//! Requests for deep runs, from the asking to their one use. Each step is audited.

use anyhow::{Result, ensure};
use sea_orm::sea_query::ExprTrait;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
    QuerySelect,
};
use sentinelsandbox_engine::files::Analysis;

use super::queue::{ClaimedJob, queue_child};
use crate::audit::{Actor, Event};
use crate::domain::{
    Approval, ApprovalId, ApprovalState, JobId, JobKind, NewApproval, Note, Permit, TIME_TO_DECIDE,
};
use crate::store::access::row_mac::RowMac;
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::approval::{Column, Entity, Model};
use crate::store::db::time::{after, now, time_of};
use crate::store::jobs::lookup::{find_job, find_raw};
use crate::support::error::UserError;
use crate::support::id::{made_at, new_id};
use crate::support::name::Name;
use crate::support::values::Span;

const MOST_LISTED: u64 = 200;

impl From<Model> for Approval {
    fn from(row: Model) -> Self {
        Self {
            asked_at: made_at(&row.id),
            state: state_of(&row),
            expires_at: time_of(row.expires_at),
            id: row.id,
            job_id: row.job_id,
            memory_dump: row.memory_dump,
            egress: row.egress,
            reason: row.reason,
            asker: row.asker,
            decider: row.decider,
            run_id: row.run_id,
        }
    }
}

fn state_of(row: &Model) -> ApprovalState {
    row.state.as_of_now(time_of(row.expires_at))
}

impl Store {
    /// Stores an analyst's request for a deep run of the job's file.
    pub async fn ask_for_approval(
        &self,
        actor: &Actor,
        job_id: &JobId,
        new: NewApproval,
    ) -> Result<Approval> {
        let change = self.change().await?;
        let job = find_job(&change.transaction, job_id).await?;
        find_raw(&change.transaction, &job.alert_id).await?;
        let row = Model {
            id: new_id(),
            alert_id: job.alert_id,
            job_id: job.id,
            memory_dump: new.memory_dump,
            egress: new.egress,
            reason: Note::checked_reason(&new.reason)?,
            asker: actor.to_string(),
            state: ApprovalState::Asked,
            expires_at: after(TIME_TO_DECIDE),
            decider: None,
            run_id: None,
            mac: String::new(),
        };
        let row = row.with_mac(&self.identity);
        Entity::insert(row.clone().into_active_model())
            .exec_without_returning(&change.transaction)
            .await?;
        let event = Event::DeepRunAsked {
            approval: Name::like(&row.id),
            memory_dump: row.memory_dump,
            egress: row.egress,
        };
        change.commit(actor, [event.about(job_id)]).await?;
        Ok(row.into())
    }

    /// Approves a request, and queues its run.
    pub async fn approve_run(
        &self,
        actor: &Actor,
        id: &ApprovalId,
        within: Span,
    ) -> Result<Approval> {
        let change = self.change().await?;
        let mut row = self.undecided(&change.transaction, id).await?;
        let parent = find_job(&change.transaction, &row.job_id).await?;
        find_raw(&change.transaction, &parent.alert_id).await?;
        let kind = JobKind::File(Analysis::Dynamic);
        let run_id = queue_child(&change.transaction, &parent, &kind).await?;
        let event = Event::DeepRunApproved {
            approval: Name::like(id),
            job: Name::like(&run_id),
            within,
        };

        row.state = ApprovalState::Approved;
        row.expires_at = after(within.0);
        row.decider = Some(actor.to_string());
        row.run_id = Some(run_id);
        self.save_approval(&change.transaction, &row).await?;
        change.commit(actor, [event.about(&row.job_id)]).await?;
        Ok(row.into())
    }

    /// Denies a request.
    pub async fn deny_run(&self, actor: &Actor, id: &ApprovalId) -> Result<Approval> {
        let change = self.change().await?;
        let mut row = self.undecided(&change.transaction, id).await?;
        row.state = ApprovalState::Denied;
        row.decider = Some(actor.to_string());
        self.save_approval(&change.transaction, &row).await?;
        let approval = Name::like(id);
        let record = Event::DeepRunDenied { approval }.about(&row.job_id);
        change.commit(actor, [record]).await?;
        Ok(row.into())
    }

    /// What a run may do. An approval is used up before the file starts, so a run that is tried
    /// again after a crash cannot reach out a second time.
    pub async fn use_permit(&self, run: &ClaimedJob) -> Result<Permit> {
        let change = self.change().await?;
        let of_this_run = Entity::find()
            .filter(Column::AlertId.eq(run.alert_id()))
            .filter(Column::RunId.eq(run.id()));
        let Some(row) = of_this_run.one(&change.transaction).await? else {
            return Ok(Permit::Ordinary);
        };
        let genuine = row.if_genuine(&self.identity);
        let Some(mut row) = genuine.filter(|row| state_of(row) == ApprovalState::Approved) else {
            return Ok(Permit::Lapsed);
        };
        row.state = ApprovalState::Used;
        self.save_approval(&change.transaction, &row).await?;
        let approval = Name::like(&row.id);
        let record = Event::DeepRunStarted { approval }.about(run.id());
        change.commit(&Actor::Gateway, [record]).await?;
        Ok(Permit::Deep(Box::new(row.into())))
    }

    /// The latest requests, for one job's file or for all. Those that wait for an admin come first.
    pub async fn approvals(&self, job_id: Option<&JobId>) -> Result<Vec<Approval>> {
        let mut query = Entity::find();
        if let Some(job_id) = job_id {
            let job = find_job(&self.reader, job_id).await?;
            query = query.filter(Column::AlertId.eq(job.alert_id));
        }
        let is_waiting = Column::State
            .eq(ApprovalState::Asked)
            .and(Column::ExpiresAt.gt(now()));
        let query = query.order_by_desc(is_waiting).order_by_desc(Column::Id);
        let rows = query.limit(MOST_LISTED).all(&self.reader).await?;
        let genuine = rows
            .into_iter()
            .filter_map(|row| row.if_genuine(&self.identity));
        Ok(genuine.map(Approval::from).collect())
    }

    async fn undecided(&self, transaction: &Transaction, id: &ApprovalId) -> Result<Model> {
        let row = Entity::find_by_id(id.clone()).one(transaction).await?;
        let row = row.and_then(|row| row.if_genuine(&self.identity));
        let row = row.ok_or(UserError::Missing("approval"))?;
        ensure!(
            state_of(&row) == ApprovalState::Asked,
            UserError::conflict("this request has been decided, or has expired")
        );
        Ok(row)
    }

    async fn save_approval(&self, transaction: &Transaction, row: &Model) -> Result<()> {
        let changed = row.clone().with_mac(&self.identity).into_active_model();
        Entity::update_many()
            .set(changed.reset_all())
            .filter(Column::Id.eq(&row.id))
            .exec(transaction)
            .await?;
        Ok(())
    }
}
