//! The jobs that replay an alert on a twin: how they are queued, and what their answers change.
//!
//! Such a job is a child of the one that gave the alert's verdict. It has a signed verdict of its
//! own, so the parent's is never rewritten.

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect,
    QueryTrait,
};
use sentinelsandbox_engine::Verdict;
use sentinelsandbox_engine::twin::{TwinAnswer, TwinResult};

use super::addressing::{News, follow_up, send_now};
use crate::audit::{Actor, Event};
use crate::domain::{Addressee, Flaw, JobId, JobKind, ReceiptId, StoredTwin};
use crate::store::audit::Change;
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::twin_replay::{Column, Entity, Model};
use crate::store::db::entities::{delivery, job, raw_alert};
use crate::store::db::rows::ROWS_PER_STATEMENT;
use crate::store::db::time::now;
use crate::store::db::writes::insert_all;
use crate::store::jobs::records::read_readable_jobs;
use crate::store::reports::listings::shortened;
use crate::support::digest::sha256;
use crate::support::name::Name;

/// The job that replays a judged alert on a twin, and the row that will record its answer.
pub fn first_replay(parent: &job::Model, twin: String, verdict: Verdict) -> (job::Model, Model) {
    let mut child = parent.child(&JobKind::Twin { name: twin.clone() });
    // This queue is taken in order of `due_at`, so a cleared alert goes behind all uncleared ones.
    if verdict.is_cleared() {
        child.due_at = now();
    }
    let replay = Model {
        id: parent.id.clone(),
        alert_id: parent.alert_id.clone(),
        receipt_id: parent.receipt_id.clone(),
        twin,
        twin_job_id: child.id.clone(),
        image: None,
        result: None,
        route: None,
        parameter: None,
        class: None,
    };
    (child, replay)
}

/// Records the answer that a twin's job has stored. The first for an alert also changes that alert's
/// place in the queue, and goes to its destinations.
pub async fn record_answer(
    change: &Change<'_>,
    addressees: &[Addressee],
    job: &job::Model,
    answer: &TwinAnswer,
) -> Result<()> {
    let transaction = &change.transaction;
    let replay = Entity::find().filter(Column::Id.is_in(job.parent_id.clone()));
    let parent = read_readable_jobs(transaction, job.parent_id.as_slice())
        .await?
        .pop();
    let (Some(mut replay), Some(parent)) = (replay.one(transaction).await?, parent) else {
        return Ok(());
    };
    let is_first = replay.twin_job_id == job.id;
    replay.image = Some(answer.image.clone());
    replay.result = Some(answer.result.code().to_owned());
    if is_first && let Some(evidence) = &answer.evidence {
        let flaw = Flaw::of(parent.alert.path.as_deref().unwrap_or_default(), evidence);
        replay.route = Some(shortened(&flaw.route));
        replay.parameter = Some(shortened(&flaw.parameter));
        replay.class = Some(flaw.class);
    }
    let replay = replay
        .into_active_model()
        .reset_all()
        .update(transaction)
        .await?;
    if is_first && let Some(urgency) = change.index_twin_answer(&parent).await? {
        release_deliveries(transaction, &replay.receipt_id).await?;
        let news = News {
            connector_id: &job.connector_id,
            about: &parent.id,
            urgency,
            carrier: &job.id,
        };
        // Of a twin's answers, only an effect outlasts an analyst's word.
        if parent.overruling.is_none() || answer.result == TwinResult::Effect {
            follow_up(transaction, addressees, news).await?;
        }
    }
    Ok(())
}

/// Makes a request's waiting verdicts due, if its twins have all answered. They go together,
/// because only a batch that covers a whole incident can close it.
async fn release_deliveries(transaction: &Transaction, receipt: &ReceiptId) -> Result<()> {
    let of_receipt = || Entity::find().filter(Column::ReceiptId.eq(receipt));
    let unanswered = of_receipt().filter(Column::Result.is_null().and(Column::Class.is_null()));
    if unanswered.one(transaction).await?.is_some() {
        return Ok(());
    }
    let ids = of_receipt().select_only().column(Column::Id).into_query();
    send_now(transaction, delivery::Column::JobId.in_subquery(ids)).await
}

impl Store {
    /// Adds a twin, or replaces the one of its name. The attacks behind its findings are queued
    /// again unless this image has settled them, and their number is returned.
    pub async fn save_twin(&self, actor: &Actor, stored: &StoredTwin) -> Result<usize> {
        let change = self.change().await?;
        let transaction = &change.transaction;
        self.write_twin(transaction, stored).await?;
        let name = stored.twin.name();
        let attacks = attacks_to_recheck(transaction, name, stored.twin.image()).await?;
        for ids in attacks.chunks(ROWS_PER_STATEMENT) {
            queue_rechecks(transaction, name, ids).await?;
        }
        let event = Event::TwinSaved {
            sha256: Name::like(sha256(stored.toml.as_bytes())),
            rechecks: attacks.len(),
        };
        change.commit(actor, [event.about(name)]).await?;
        Ok(attacks.len())
    }
}

/// The jobs whose requests had an effect on a twin, are still kept, and do not wait already.
async fn attacks_to_recheck(
    transaction: &Transaction,
    twin: &str,
    image: &str,
) -> Result<Vec<JobId>> {
    let raw = raw_alert::Entity::find().filter(
        Expr::col((raw_alert::Entity, raw_alert::Column::Id)).equals((Entity, Column::AlertId)),
    );
    let settled = [TwinResult::Effect, TwinResult::NoEffect].map(TwinResult::code);
    let attacks = Entity::find()
        .filter(Column::Twin.eq(twin))
        .filter(Column::Class.is_not_null())
        .filter(Column::Result.is_not_null())
        .filter(
            Column::Image
                .ne(image)
                .or(Column::Result.is_not_in(settled)),
        )
        .filter(Expr::exists(raw.into_query()));
    let ids = attacks.select_only().column(Column::Id).into_tuple();
    Ok(ids.all(transaction).await?)
}

async fn queue_rechecks(transaction: &Transaction, twin: &str, ids: &[JobId]) -> Result<()> {
    let kind = JobKind::Twin {
        name: twin.to_owned(),
    };
    let parents = job::Entity::find().filter(job::Column::Id.is_in(ids));
    let mut children = Vec::new();
    for parent in parents.all(transaction).await? {
        // New alerts that are not cleared go first.
        let child = job::Model {
            due_at: now(),
            ..parent.child(&kind)
        };
        children.push(child.into_active_model());
    }
    insert_all(transaction, children).await?;
    Entity::update_many()
        .col_expr(Column::Result, Expr::value(None::<String>))
        .filter(Column::Id.is_in(ids))
        .exec(transaction)
        .await?;
    Ok(())
}
