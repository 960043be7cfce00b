//! Stores accepted alerts. Those that arrive together share one commit, and so one sync to disk.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, anyhow};
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{
    ColumnTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect,
    QueryTrait,
};
use sentinelsandbox_connectors::intake::Received;
use sentinelsandbox_engine::RedactedAlert;
use tokio::sync::{mpsc, oneshot};

use super::entities::{alert, job, lane, raw_alert, receipt};
use super::{JobState, Lock, ROWS_PER_STATEMENT, Store, Writes, begin, by_id, now};
use crate::connector::Authenticated;
use crate::keys::Purpose;
use crate::support::error::UserError;
use crate::support::id::new_id;

/// Stands for a connector's id on what an analyst submits. No connector can have it as a name.
pub const PASTED: &str = "(pasted)";
const SUBMISSIONS_PER_COMMIT: usize = 128;

/// What a submission was given. A repeat is given the same.
#[derive(Clone)]
pub struct Receipt {
    pub id: String,
    pub connector_id: String,
    pub job_ids: Vec<String>,
    /// Every job was queued just now.
    pub is_new: bool,
}

/// One request's rows, made before the write lock is taken.
pub struct Submission {
    receipt: receipt::Model,
    alerts: Vec<(alert::Model, raw_alert::Model)>,
}

type Waiting = (Submission, oneshot::Sender<Result<Receipt>>);

#[derive(Clone)]
pub struct Intake(mpsc::Sender<Waiting>);

impl Intake {
    pub fn start(store: Store, max_backlog: u32) -> Self {
        let (sender, mut receiver) = mpsc::channel::<Waiting>(SUBMISSIONS_PER_COMMIT);
        tokio::spawn(async move {
            let mut group = Vec::new();
            while receiver.recv_many(&mut group, SUBMISSIONS_PER_COMMIT).await > 0 {
                let (submissions, replies): (Vec<_>, Vec<_>) = group.drain(..).unzip();
                let answers = match store.commit(submissions, max_backlog.into()).await {
                    Ok(answers) => answers,
                    Err(error) => replies.iter().map(|_| Err(anyhow!("{error:#}"))).collect(),
                };
                for (reply, answer) in replies.into_iter().zip(answers) {
                    // A sender that has hung up will send again, and be recognised.
                    let _ = reply.send(answer);
                }
            }
        });
        Self(sender)
    }

    /// Returns once the alerts and their jobs are on disk.
    pub async fn accept(&self, submission: Submission) -> Result<Receipt> {
        let (reply, stored) = oneshot::channel();
        self.0
            .send((submission, reply))
            .await
            .map_err(|_| anyhow!("the intake has stopped"))?;
        stored.await.context("the intake has stopped")?
    }
}

impl Store {
    /// A repeat is known by its content as well as its id, so that a reused id loses no alert.
    pub fn webhook(
        &self,
        connector_id: &str,
        webhook: &Authenticated,
        all: &[Received],
    ) -> Result<Submission> {
        self.submission(
            connector_id,
            &[
                connector_id.as_bytes(),
                webhook.delivery_id().as_bytes(),
                webhook.body(),
            ],
            all,
        )
    }

    /// Each paste is judged afresh: its point may be to see what a changed policy makes of it.
    pub fn pasted(&self, all: &[Received]) -> Result<Submission> {
        self.submission(PASTED, &[new_id().as_bytes()], all)
    }

    /// The first of the `identifying` parts is the scope within which equal alerts are one.
    pub(super) fn submission(
        &self,
        connector_id: &str,
        identifying: &[&[u8]],
        all: &[Received],
    ) -> Result<Submission> {
        let rows = |Received { alert, origin }: &Received| {
            let (id, connector_id, raw) = (
                new_id(),
                connector_id.to_owned(),
                serde_json::to_vec(alert)?,
            );
            let sealed_alert = self.keys.seal(Purpose::RawAlert, &id, &raw)?;
            let raw_row = raw_alert::Model {
                id: id.clone(),
                connector_id: connector_id.clone(),
                sealed_alert,
            };
            let (redacted, origin) = (
                serde_json::to_string(&RedactedAlert::summary(alert))?,
                serde_json::to_string(origin)?,
            );
            // The same request in another incident needs a verdict there too.
            let fingerprint = self
                .identity
                .fingerprint("an alert", &[identifying[0], &raw, origin.as_bytes()]);
            Ok((
                alert::Model {
                    id,
                    connector_id,
                    fingerprint,
                    redacted,
                    origin,
                    held: false,
                },
                raw_row,
            ))
        };
        let receipt = receipt::Model {
            id: new_id(),
            connector_id: connector_id.to_owned(),
            fingerprint: self.identity.fingerprint("a receipt", identifying),
            job_ids: String::new(),
        };
        Ok(Submission {
            receipt,
            alerts: all.iter().map(rows).collect::<Result<_>>()?,
        })
    }

    pub async fn receipt(&self, id: &str) -> Result<Option<Receipt>> {
        receipt::Entity::find_by_id(id)
            .one(&self.reader)
            .await?
            .as_ref()
            .map(Receipt::try_from)
            .transpose()
    }

    async fn commit(
        &self,
        submissions: Vec<Submission>,
        max_backlog: i64,
    ) -> Result<Vec<Result<Receipt>>> {
        let transaction = begin(&self.writer, Some(Lock::Intake)).await?;
        let mut group = Group::read(&transaction, &submissions).await?;
        let answers = submissions
            .into_iter()
            .map(|submission| group.admit(submission, max_backlog))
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
    jobs_by_fingerprint: HashMap<String, String>,
    backlogs: HashMap<String, i64>,
    /// In order, so that two transactions never lock lanes crosswise.
    queued: BTreeMap<String, i64>,
    receipts: Vec<receipt::ActiveModel>,
    alerts: Vec<alert::ActiveModel>,
    raws: Vec<raw_alert::ActiveModel>,
    jobs: Vec<job::ActiveModel>,
}

impl Group {
    async fn read(transaction: &DatabaseTransaction, submissions: &[Submission]) -> Result<Self> {
        let mut group = Self::default();
        let receipts = submissions
            .iter()
            .map(|submission| &submission.receipt.fingerprint);
        let alerts = submissions.iter().flat_map(|submission| &submission.alerts);
        let alerts = Vec::from_iter(alerts.map(|(alert, _)| &alert.fingerprint));
        let known_receipts =
            receipt::Entity::find().filter(receipt::Column::Fingerprint.is_in(receipts));
        let known_alerts = |fingerprints: &[&String]| {
            alert::Entity::find()
                .filter(alert::Column::Fingerprint.is_in(fingerprints.iter().copied()))
        };
        // Repeats are rare, so one query reads the lanes and asks whether there is any.
        let (first, rest) = alerts.split_at(alerts.len().min(ROWS_PER_STATEMENT));
        let has_repeat = Expr::exists(known_receipts.clone().into_query())
            .or(Expr::exists(known_alerts(first).into_query()));
        let lanes = lane::Entity::find()
            .select_only()
            .columns([lane::Column::Id, lane::Column::Backlog]);
        let lanes: Vec<(String, i64, bool)> =
            lanes.expr(has_repeat).into_tuple().all(transaction).await?;
        let is_all_new =
            rest.is_empty() && lanes.first().is_some_and(|(.., has_repeat)| !has_repeat);
        group
            .backlogs
            .extend(lanes.into_iter().map(|(id, backlog, _)| (id, backlog)));
        if is_all_new {
            return Ok(group);
        }

        group.receipts_by_fingerprint = by_id(known_receipts.all(transaction).await?, |receipt| {
            &receipt.fingerprint
        });
        for chunk in alerts.chunks(ROWS_PER_STATEMENT) {
            let known = known_alerts(chunk)
                .select_only()
                .columns([alert::Column::Fingerprint, alert::Column::Id]);
            group.jobs_by_fingerprint.extend(
                known
                    .into_tuple::<(String, String)>()
                    .all(transaction)
                    .await?,
            );
        }
        Ok(group)
    }

    fn admit(
        &mut self,
        Submission {
            mut receipt,
            alerts,
        }: Submission,
        max_backlog: i64,
    ) -> Result<Receipt> {
        if let Some(repeat) = self.receipts_by_fingerprint.get(&receipt.fingerprint) {
            return repeat.try_into();
        }
        let queued = self.queued.entry(receipt.connector_id.clone()).or_default();
        let backlog = self.backlogs.get(&receipt.connector_id).unwrap_or(&0) + *queued;
        anyhow::ensure!(backlog < max_backlog, UserError::Backlog(backlog));

        let (mut job_ids, jobs_before) = (Vec::new(), self.jobs.len());
        for (alert, raw) in alerts {
            let job_id = self
                .jobs_by_fingerprint
                .entry(alert.fingerprint.clone())
                .or_insert_with(|| {
                    // An alert's first job shares its id.
                    let id = alert.id.clone();
                    self.jobs.push(
                        queued_job(id.clone(), &alert.id, &alert.connector_id, &receipt.id)
                            .into_active_model(),
                    );
                    self.alerts.push(alert.into_active_model());
                    self.raws.push(raw.into_active_model());
                    *queued += 1;
                    id
                });
            job_ids.push(job_id.clone());
        }
        receipt.job_ids = serde_json::to_string(&job_ids)?;
        self.receipts.push(receipt.clone().into_active_model());
        self.receipts_by_fingerprint
            .insert(receipt.fingerprint.clone(), receipt.clone());
        let is_new = self.jobs.len() - jobs_before == job_ids.len();
        Ok(Receipt {
            id: receipt.id,
            connector_id: receipt.connector_id,
            job_ids,
            is_new,
        })
    }

    async fn write(self, transaction: &DatabaseTransaction) -> Result<()> {
        let mut writes = Writes::to(transaction);
        writes.insert(self.receipts);
        writes.insert(self.alerts);
        writes.insert(self.raws);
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

impl TryFrom<&receipt::Model> for Receipt {
    type Error = anyhow::Error;

    fn try_from(row: &receipt::Model) -> Result<Self> {
        let job_ids = serde_json::from_str(&row.job_ids)?;
        Ok(Self {
            id: row.id.clone(),
            connector_id: row.connector_id.clone(),
            job_ids,
            is_new: false,
        })
    }
}

pub(super) fn queued_job(
    id: String,
    alert_id: &str,
    connector_id: &str,
    receipt_id: &str,
) -> job::Model {
    job::Model {
        id,
        alert_id: alert_id.to_owned(),
        connector_id: connector_id.to_owned(),
        receipt_id: receipt_id.to_owned(),
        parent_id: None,
        state: JobState::Queued,
        failures: 0,
        interruptions: 0,
        due_at: 0,
        worker: None,
        analysis: None,
        proposal: None,
    }
}
