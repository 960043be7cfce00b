//! The one commit that ends a job: its verdict, artifacts, listing, delivery and audit entry.

use std::collections::BTreeMap;

use anyhow::Result;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use sentinelsandbox_engine::files::{Artifact, Sample};
use sentinelsandbox_engine::{Judgement, RedactedAlert};

use super::addressing::first_deliveries;
use super::queue::{ClaimedJob, backlog_share, change_backlog, mark_done};
use super::twin_jobs::{first_replay, record_answer};
use crate::audit::{Actor, Event};
use crate::domain::{AlertId, ConnectorId, JobId, SignedVerdict, Triage, WorkerId};
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::{alert, verdict};
use crate::store::db::phrases::shorten;
use crate::store::db::writes::{Writes, insert_all};
use crate::store::files::quarantine::ArtifactPlace;
use crate::store::reports::listings::ListedJob;
use crate::support::digest::sha256;
use crate::support::name::Name;

/// All that one verdict adds to the database. It is made before the write lock is taken.
pub struct FinishedJob {
    pub job: ClaimedJob,
    pub judgement: Judgement,
    pub signed: SignedVerdict,
    /// The alert's whole redacted view, to replace the summary that intake stored.
    pub redacted: Option<RedactedAlert>,
    pub artifacts: Vec<Artifact>,
    /// The domains, addresses and hashes that link its file to others.
    pub sightings: Vec<String>,
    /// The files that came in its alert, which get jobs of their own.
    pub uploads: Vec<Sample>,
    /// Whether it enters the lists, campaigns and tallies.
    pub is_listed: bool,
    /// Whether it is sent to its connector's destinations.
    pub is_for_siem: bool,
    /// The twin that its alert is to be replayed on next.
    pub next_twin: Option<String>,
}

impl Store {
    /// Commits verdicts together with their audit entries and deliveries. A job
    /// that has passed to another worker is left to it.
    pub async fn finish(&self, worker: &WorkerId, mut all: Vec<FinishedJob>) -> Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        let change = self.change().await?;
        let transaction = &change.transaction;
        let ids = all.iter().map(|finished| finished.job.id());
        let still_ours = mark_done(transaction, worker, ids).await?;
        all.retain(|finished| still_ours.contains(finished.job.id()));

        let mut writes = Writes::to(transaction);
        let mut records = Vec::new();
        let mut verdicts = Vec::new();
        // The positions among the listed jobs of those to deliver, and whether each awaits a twin.
        let mut to_deliver = Vec::new();
        let mut answers = Vec::new();
        let mut listed = Vec::new();
        let mut twin_jobs = Vec::new();
        let mut twin_replays = Vec::new();
        // They are kept in order, so that two transactions never lock lanes crosswise.
        let mut backlog_changes = BTreeMap::<ConnectorId, i64>::new();
        for finished in all {
            let job = finished.job.row;
            let alert =
                replace_view(transaction, &mut writes, &job.alert_id, finished.redacted).await?;
            for artifact in finished.artifacts {
                self.put_artifact(
                    transaction,
                    ArtifactPlace::output(&job, artifact.name),
                    &artifact.bytes,
                )
                .await?;
            }
            self.add_sightings(&mut writes, &job, &finished.sightings);
            let event = Event::VerdictReached {
                verdict: finished.judgement.verdict,
                reason: Name::like(&finished.judgement.reason),
                evidence: Name::like(sha256(finished.signed.statement.as_bytes())),
            };
            records.push(event.about(&job.id));
            let skipped_files = self
                .accept_carried(transaction, &job, finished.uploads, &mut records)
                .await?;
            verdicts.push(verdict_row(&job.id, finished.signed));
            *backlog_changes.entry(job.connector_id.clone()).or_default() -= backlog_share(&job);
            if let (Some(answer), Some(parent_id)) = (&finished.judgement.twin, &job.parent_id) {
                answers.push((job.clone(), answer.clone()));
                let event = Event::TwinAnswered {
                    job: Name::like(&job.id),
                    result: Name::like(answer.result.code()),
                };
                records.push(event.about(parent_id));
            }
            if finished.is_listed && finished.is_for_siem {
                to_deliver.push((listed.len(), finished.next_twin.is_some()));
            }
            if let Some(twin) = finished.next_twin {
                let (child, replay) = first_replay(&job, twin, finished.judgement.verdict);
                twin_jobs.push(child.into_active_model());
                twin_replays.push(replay.into_active_model());
            }
            if finished.is_listed {
                listed.push(ListedJob {
                    job,
                    alert,
                    judgement: finished.judgement,
                    has_skipped_files: skipped_files > 0,
                });
            }
        }
        writes.insert(verdicts);
        writes.insert(twin_jobs);
        writes.insert(twin_replays);
        writes.send().await?;
        change.index_finished(&listed).await?;

        let hidden = self.suppress(&change, &listed).await?;
        let connector_ids = Vec::from_iter(backlog_changes.keys());
        let addressees = self.addressees_of_each(transaction, &connector_ids).await?;
        let addressees_of = |id| addressees.get(id).map_or(&[][..], Vec::as_slice);
        let mut deliveries = Vec::new();
        for (position, awaits_twin) in to_deliver {
            let job = &listed[position].job;
            let mut urgency = listed[position].urgency();
            if hidden.contains(&job.id) {
                urgency = urgency.with_triage(Triage::Suppressed);
            }
            let addressees = addressees_of(&job.connector_id);
            deliveries.extend(first_deliveries(addressees, job, urgency, awaits_twin));
        }
        insert_all(transaction, deliveries).await?;
        for (job, answer) in &answers {
            record_answer(&change, addressees_of(&job.connector_id), job, answer).await?;
        }
        change.record(&Actor::Gateway, records).await?;
        // This comes last, because intake waits for a lane's row until the commit.
        let mut writes = Writes::to(transaction);
        for (connector_id, jobs) in &backlog_changes {
            writes.add(change_backlog(connector_id, *jobs));
        }
        writes.send().await?;
        change.commit(&Actor::Gateway, []).await
    }
}

fn verdict_row(id: &JobId, signed: SignedVerdict) -> verdict::ActiveModel {
    let row = verdict::Model {
        id: id.clone(),
        judgement: shorten(&signed.judgement),
        decided_at: signed.decided_at.timestamp_millis(),
        statement: Some(shorten(&signed.statement)),
        signature: Some(signed.signature),
    };
    row.into_active_model()
}

/// Replaces the summary that intake stored with the whole redacted view, if there is one, and
/// returns what stands.
async fn replace_view(
    transaction: &Transaction,
    writes: &mut Writes<'_>,
    id: &AlertId,
    whole: Option<RedactedAlert>,
) -> Result<RedactedAlert> {
    let Some(whole) = whole else {
        let stored = alert::Entity::find_by_id(id.clone())
            .one(transaction)
            .await?;
        return Ok(stored
            .and_then(|stored| serde_json::from_str(&stored.redacted).ok())
            .unwrap_or_default());
    };
    let update = alert::Entity::update_many().col_expr(
        alert::Column::Redacted,
        Expr::value(serde_json::to_string(&whole)?),
    );
    writes.add(update.filter(alert::Column::Id.eq(id)));
    Ok(whole)
}
