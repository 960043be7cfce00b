//! Stores accepted alerts with their jobs, and recognises repeats.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, ensure};
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect, QueryTrait};
use sentinelsandbox_connectors::intake::Received;
use sentinelsandbox_engine::{Effort, RedactedAlert};

use crate::domain::{AlertId, ConnectorId, JobKind, Rank, Receipt, ReceiptId};
use crate::keys::SealPurpose;
use crate::store::db::connection::{Lock, Store, begin};
use crate::store::db::database::Transaction;
use crate::store::db::entities::{alert, job, lane, raw_alert, receipt};
use crate::store::db::error::copy_of;
use crate::store::db::rows::{ROWS_PER_STATEMENT, by_key};
use crate::store::db::time::now;
use crate::store::db::writes::{Writes, insert_all};
use crate::support::error::UserError;
use crate::support::id::new_id;

/// What an alert's rows take beside its text.
const ROW_BYTES: usize = 1000;
/// The size of raw alerts at which a statement is sent. The driver makes several copies of each.
const BYTES_PER_STATEMENT: usize = 1 << 20;

/// One request's rows, made before the write lock is taken.
pub struct Submission {
    receipt: receipt::Model,
    alerts: Vec<(alert::Model, raw_alert::Model, job::Model)>,
}

impl Submission {
    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let rows = self.alerts.iter();
        rows.map(|(alert, raw, _)| ROW_BYTES + alert.redacted.len() + raw.sealed_alert.len())
            .sum()
    }
}

impl Store {
    /// Makes the rows for one request's alerts.
    ///
    /// Requests with the same `identifying` parts are repeats. The first part is also the scope
    /// within which equal alerts are stored once.
    pub fn submission(
        &self,
        connector_id: &ConnectorId,
        identifying: &[&[u8]],
        all: Vec<Received>,
    ) -> Result<Submission> {
        let scope = identifying.first().copied().unwrap_or_default();
        let receipt = receipt::Model {
            id: new_id(),
            connector_id: connector_id.clone(),
            fingerprint: self.identity.fingerprint("a receipt", identifying),
            job_ids: String::new(),
        };
        let mut alerts = Vec::with_capacity(all.len());
        for received in all {
            let id: AlertId = new_id();
            let summary = RedactedAlert::summary(&received.alert);
            let rank = Rank::of(&received.alert);
            let raw = serde_json::to_vec(&received.alert)?;
            // An alert may be as large as a body, so no more copies of it are alive than need be.
            drop(received.alert);
            let job = job::Model {
                effort: job::effort_code(Effort::for_size(raw.len())),
                rank,
                ..job::Model::first(&id, connector_id, &receipt.id, &JobKind::Alert)
            };
            let origin = serde_json::to_string(&received.origin)?;
            let raw_row = raw_alert::Model {
                id: id.clone(),
                connector_id: connector_id.clone(),
                sealed_alert: self.keys.seal(SealPurpose::RawAlert, id.as_ref(), &raw)?,
            };
            // The origin counts, because the same request in another incident needs a verdict there
            // too.
            let fingerprint = self
                .identity
                .fingerprint("an alert", &[scope, &raw, origin.as_bytes()]);
            let row = alert::Model {
                id,
                connector_id: connector_id.clone(),
                fingerprint,
                redacted: serde_json::to_string(&summary)?,
                origin,
                held: false,
            };
            alerts.push((row, raw_row, job));
        }
        Ok(Submission { receipt, alerts })
    }

    /// What an earlier request was given, unless that has been purged.
    pub async fn receipt(&self, id: &ReceiptId) -> Result<Option<Receipt>> {
        match receipt::Entity::find_by_id(id.clone())
            .one(&self.lookup)
            .await?
        {
            Some(row) => Ok(Some(row.as_repeat()?)),
            None => Ok(None),
        }
    }

    /// Stores several submissions in one commit, and answers each of them in order.
    pub async fn accept_alerts(
        &self,
        submissions: Vec<Submission>,
        max_backlog: i64,
    ) -> Vec<Result<Receipt>> {
        let count = submissions.len();
        match self.commit_group(submissions, max_backlog).await {
            Ok(answers) => answers,
            Err(error) => (0..count).map(|_| Err(copy_of(&error))).collect(),
        }
    }

    async fn commit_group(
        &self,
        submissions: Vec<Submission>,
        max_backlog: i64,
    ) -> Result<Vec<Result<Receipt>>> {
        self.check_room().await?;
        let transaction = begin(&self.urgent_writer, Some(Lock::Intake)).await?;
        let mut group = Group::read(&transaction, &submissions).await?;
        let answers = submissions
            .into_iter()
            .map(|submission| group.add(submission, max_backlog))
            .collect();
        group.write(&transaction).await?;
        transaction.commit().await?;
        Ok(answers)
    }
}

/// What the database knows of one commit's submissions, and the rows that they add.
#[derive(Default)]
struct Group {
    receipts_by_fingerprint: HashMap<String, receipt::Model>,
    alerts_by_fingerprint: HashMap<String, AlertId>,
    backlogs: HashMap<ConnectorId, i64>,
    /// How many jobs each connector gains. They are kept in order, so that two transactions never
    /// lock lanes crosswise.
    queued: BTreeMap<ConnectorId, i64>,
    receipts: Vec<receipt::ActiveModel>,
    alerts: Vec<alert::ActiveModel>,
    raws: Vec<raw_alert::Model>,
    jobs: Vec<job::ActiveModel>,
}

impl Group {
    async fn read(transaction: &Transaction, submissions: &[Submission]) -> Result<Self> {
        let mut group = Self::default();
        let receipts = submissions
            .iter()
            .map(|submission| &submission.receipt.fingerprint);
        let alerts = submissions.iter().flat_map(|submission| &submission.alerts);
        let alerts: Vec<_> = alerts.map(|(alert, ..)| &alert.fingerprint).collect();
        let known_receipts =
            receipt::Entity::find().filter(receipt::Column::Fingerprint.is_in(receipts));
        let known_alerts = |fingerprints: &[&String]| {
            alert::Entity::find()
                .filter(alert::Column::Fingerprint.is_in(fingerprints.iter().copied()))
        };
        // Repeats are rare, so the query for the backlogs also asks whether any fingerprint is
        // known. The full lookup runs only if one is, or if that query could not ask about all.
        let (first, rest) = alerts.split_at(alerts.len().min(ROWS_PER_STATEMENT));
        let has_repeat = Expr::exists(known_receipts.clone().into_query())
            .or(Expr::exists(known_alerts(first).into_query()));
        let connectors = BTreeSet::from_iter(submissions.iter().map(|it| &it.receipt.connector_id));
        let lanes = lane::Entity::find()
            .select_only()
            .columns([lane::Column::Id, lane::Column::Backlog])
            .filter(lane::Column::Id.is_in(connectors));
        let lanes: Vec<(ConnectorId, i64, bool)> =
            lanes.expr(has_repeat).into_tuple().all(transaction).await?;
        let is_all_new =
            rest.is_empty() && lanes.first().is_some_and(|(.., has_repeat)| !has_repeat);
        group
            .backlogs
            .extend(lanes.into_iter().map(|(id, backlog, _)| (id, backlog)));
        if is_all_new {
            return Ok(group);
        }

        group.receipts_by_fingerprint = by_key(known_receipts.all(transaction).await?, |receipt| {
            &receipt.fingerprint
        });
        for chunk in alerts.chunks(ROWS_PER_STATEMENT) {
            let known = known_alerts(chunk)
                .select_only()
                .columns([alert::Column::Fingerprint, alert::Column::Id]);
            let known: Vec<(String, AlertId)> = known.into_tuple().all(transaction).await?;
            group.alerts_by_fingerprint.extend(known);
        }
        Ok(group)
    }

    /// Adds a submission's rows, unless it is a repeat or its connector's backlog is full.
    fn add(&mut self, submission: Submission, max_backlog: i64) -> Result<Receipt> {
        let mut receipt = submission.receipt;
        if let Some(earlier) = self.receipts_by_fingerprint.get(&receipt.fingerprint) {
            return earlier.as_repeat();
        }
        let connector_id = &receipt.connector_id;
        let queued = self.queued.get(connector_id).unwrap_or(&0);
        let backlog = self.backlogs.get(connector_id).unwrap_or(&0) + queued;
        ensure!(backlog < max_backlog, UserError::Backlog(backlog));

        let mut job_ids = Vec::new();
        let mut is_new = true;
        for (alert, raw, job) in submission.alerts {
            if let Some(earlier) = self.alerts_by_fingerprint.get(&alert.fingerprint) {
                job_ids.push(earlier.first_job());
                is_new = false;
                continue;
            }
            job_ids.push(job.id.clone());
            self.alerts_by_fingerprint
                .insert(alert.fingerprint.clone(), alert.id.clone());
            self.jobs.push(job.into_active_model());
            self.alerts.push(alert.into_active_model());
            self.raws.push(raw);
            *self.queued.entry(connector_id.clone()).or_default() += 1;
        }
        receipt.job_ids = serde_json::to_string(&job_ids)?;
        self.receipts.push(receipt.clone().into_active_model());
        self.receipts_by_fingerprint
            .insert(receipt.fingerprint.clone(), receipt.clone());
        Ok(Receipt {
            id: receipt.id,
            connector_id: receipt.connector_id,
            job_ids,
            is_new,
        })
    }

    async fn write(self, transaction: &Transaction) -> Result<()> {
        let mut writes = Writes::to(transaction);
        let (mut raws, mut bytes) = (Vec::new(), 0);
        for raw in self.raws {
            bytes += raw.sealed_alert.len();
            raws.push(raw.into_active_model());
            if bytes >= BYTES_PER_STATEMENT {
                insert_all(transaction, raws.drain(..)).await?;
                bytes = 0;
            }
        }
        writes.insert(self.receipts);
        writes.insert(self.alerts);
        writes.insert(raws);
        writes.insert(self.jobs);
        for (id, backlog) in self.queued {
            let grown = Expr::col((lane::Entity, lane::Column::Backlog)).add(backlog);
            let mut update = OnConflict::column(lane::Column::Id);
            update
                .value(lane::Column::Backlog, grown)
                .update_column(lane::Column::LastAlertAt);
            let lane = lane::Model {
                id,
                backlog,
                last_alert_at: Some(now()),
            }
            .into_active_model();
            writes.add(lane::Entity::insert(lane).on_conflict(update));
        }
        writes.send().await
    }
}
