//! Files as jobs: how they join the queue, and what a worker and a reader get of them.

use anyhow::{Context, Result, ensure};
use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, PaginatorTrait, QueryFilter,
    Select,
};
use sentinelsandbox_connectors::intake::{CARRIES_FILE, Origin};
use sentinelsandbox_engine::files::{Analysis, FileReport, Sample};
use sentinelsandbox_engine::{RedactedAlert, neutralise};
use serde::{Deserialize, Serialize};

pub use super::entities::file::Model as FileRecord;
use super::entities::{alert, file, job, raw_alert, receipt};
use super::intake::queued_job;
use super::{JobState, Receipt, Store, Upload};
use crate::audit::{Actor, Event, Record};
use crate::evidence::{INPUT, REPORT, sha256};
use crate::keys::Purpose;
use crate::support::error::UserError;
use crate::support::id::new_id;
use crate::support::name::Name;

/// Files have a backlog of their own, so that they can never fill a connector's and have its alerts refused.
const MOST_WAITING: u64 = 1000;
/// An attacker decides how many files come in alerts, so those get only half of it.
const MOST_WAITING_FROM_ALERTS: u64 = MOST_WAITING / 2;
const MOST_FILES_PER_ALERT: usize = 8;

/// What comes with an upload.
pub struct Handover {
    pub sample: Sample,
    pub consent: String,
    pub submitter: String,
    /// The connector whose destination gets the verdict.
    pub connector_id: String,
    /// The same for a repeat of the same request.
    pub fingerprint: String,
}

/// A file's raw row. Sealing the hash with it shows a chunk that has been removed.
#[derive(Serialize, Deserialize)]
struct Sealed {
    sha256: String,
    sample: Sample,
}

pub(super) fn file_jobs(state: JobState) -> Select<job::Entity> {
    job::Entity::find()
        .filter(job::Column::Analysis.is_not_null())
        .filter(job::Column::State.eq(state))
}

impl Store {
    /// Queues an uploaded file. It returns once file and job are on disk, and a repeat is given the first receipt.
    pub async fn accept_file(
        &self,
        actor: &Actor,
        upload: &Upload,
        handover: Handover,
    ) -> Result<Receipt> {
        let Handover {
            sample,
            consent,
            submitter,
            connector_id,
            fingerprint,
        } = handover;
        let change = self.change().await?;
        let repeat = receipt::Entity::find()
            .filter(receipt::Column::Fingerprint.eq(&fingerprint))
            .one(&*change)
            .await?;
        if let Some(repeat) = repeat {
            return (&repeat).try_into();
        }
        let waiting = file_jobs(JobState::Queued).count(&*change).await?;
        ensure!(waiting < MOST_WAITING, UserError::FileBacklog(waiting));

        upload.flush(&*change).await?;
        let (id, size, sha256) = (
            upload.id.clone(),
            upload.size().try_into()?,
            upload.sha256(),
        );
        let file = FileRecord {
            id,
            name: neutralise(&sample.name),
            size,
            sha256,
            submitter,
            consent,
            carrier_id: None,
        };
        let receipt = receipt::Model {
            id: new_id(),
            connector_id,
            fingerprint,
            job_ids: serde_json::to_string(&[&file.id])?,
        };
        let job = queued_job(
            file.id.clone(),
            &file.id,
            &receipt.connector_id,
            &receipt.id,
        );
        let record = self
            .enter_file(&change, file, sample, job, &Origin::new())
            .await?;
        receipt::Entity::insert(receipt.clone().into_active_model())
            .exec_without_returning(&*change)
            .await?;
        change.commit(actor, [record]).await?;
        Ok(Receipt {
            is_new: true,
            ..(&receipt).try_into()?
        })
    }

    /// Queues the files that came in an alert, and marks the alert so that its own verdict cannot close it.
    pub(super) async fn accept_carried(
        &self,
        transaction: &DatabaseTransaction,
        carrier: &job::Model,
        uploads: Vec<Sample>,
    ) -> Result<Vec<Record>> {
        let alert = alert::Entity::find_by_id(&carrier.alert_id)
            .one(transaction)
            .await?
            .context("a job has lost its alert")?;
        let mut origin: Origin = serde_json::from_str(&alert.origin)?;
        // A replay finds the same files again.
        if origin
            .insert(CARRIES_FILE.to_owned(), true.to_string())
            .is_some()
        {
            return Ok(Vec::new());
        }
        let mark = alert::Entity::update_many().col_expr(
            alert::Column::Origin,
            Expr::value(serde_json::to_string(&origin)?),
        );
        mark.filter(alert::Column::Id.eq(&alert.id))
            .exec(transaction)
            .await?;

        let room = MOST_WAITING_FROM_ALERTS
            .saturating_sub(file_jobs(JobState::Queued).count(transaction).await?);
        let taken = uploads
            .len()
            .min(MOST_FILES_PER_ALERT)
            .min(room.try_into()?);
        let skipped = (taken < uploads.len()).then(|| Event::FilesSkipped {
            files: uploads.len() - taken,
        });
        let mut records = Vec::from_iter(skipped.map(|event| event.about(&carrier.id)));
        for sample in uploads.into_iter().take(taken) {
            let file = FileRecord {
                id: new_id(),
                name: neutralise(&sample.name),
                size: sample.content.len().try_into()?,
                sha256: sha256(&sample.content),
                submitter: Actor::Gateway.to_string(),
                consent: "It was uploaded in the request of an alert.".to_owned(),
                carrier_id: Some(carrier.id.clone()),
            };
            self.put_artifact(transaction, (&file.id, &file.id, INPUT), &sample.content)
                .await?;
            // Under the alert's receipt, a destination that writes once for a whole webhook waits for the file too.
            let job = queued_job(
                file.id.clone(),
                &file.id,
                &carrier.connector_id,
                &carrier.receipt_id,
            );
            records.push(
                Event::FileFound {
                    job: Name::like(&job.id),
                }
                .about(&carrier.id),
            );
            records.push(
                self.enter_file(transaction, file, sample, job, &origin)
                    .await?,
            );
        }
        Ok(records)
    }

    async fn enter_file(
        &self,
        transaction: &DatabaseTransaction,
        file: FileRecord,
        sample: Sample,
        job: job::Model,
        origin: &Origin,
    ) -> Result<Record> {
        let (id, connector_id) = (file.id.clone(), job.connector_id.clone());
        // A SIEM is told the id, and never the name.
        let mut listed = RedactedAlert::default();
        (listed.id, listed.path) = (file.sha256.clone(), Some(file.name.clone()));
        let (redacted, origin) = (
            serde_json::to_string(&listed)?,
            serde_json::to_string(origin)?,
        );
        let sealed = serde_json::to_vec(&Sealed {
            sha256: file.sha256.clone(),
            sample,
        })?;
        let sealed_alert = self.keys.seal(Purpose::RawAlert, &id, &sealed)?;
        let record = Event::FileQuarantined {
            sha256: Name::like(&file.sha256),
            bytes: file.size,
        }
        .about(&id);

        let raw = raw_alert::Model {
            id: id.clone(),
            connector_id: connector_id.clone(),
            sealed_alert,
        };
        let alert = alert::Model {
            fingerprint: id.clone(),
            id,
            connector_id,
            redacted,
            origin,
            held: false,
        };
        let job = job::Model {
            analysis: Some(Analysis::Static.code().to_owned()),
            ..job
        };
        alert::Entity::insert(alert.into_active_model())
            .exec_without_returning(transaction)
            .await?;
        raw_alert::Entity::insert(raw.into_active_model())
            .exec_without_returning(transaction)
            .await?;
        file::Entity::insert(file.into_active_model())
            .exec_without_returning(transaction)
            .await?;
        job::Entity::insert(job.into_active_model())
            .exec_without_returning(transaction)
            .await?;
        Ok(record)
    }

    /// The file as it was handed in.
    pub(super) async fn open_file(&self, id: &str) -> Result<Sample> {
        let raw = raw_alert::Entity::find_by_id(id).one(&self.reader).await?;
        let raw = raw.ok_or_else(|| {
            UserError::conflict("the file is past its retention and has been purged")
        })?;
        let Sealed {
            sha256: expected,
            mut sample,
        } = serde_json::from_slice(&self.keys.open(Purpose::RawAlert, id, &raw.sealed_alert)?)?;
        sample.content = self.artifact(id, INPUT).await?.unwrap_or_default();
        ensure!(
            sha256(&sample.content) == expected,
            "the quarantined file is damaged"
        );
        Ok(sample)
    }

    /// The file that a job analyses.
    pub async fn file_of(&self, job_id: &str) -> Result<FileRecord> {
        let job = job::Entity::find_by_id(job_id)
            .one(&self.reader)
            .await?
            .ok_or(UserError::Missing("job"))?;
        let file = file::Entity::find_by_id(job.alert_id)
            .one(&self.reader)
            .await?;
        Ok(file.ok_or_else(|| UserError::conflict("this job is an alert's, not a file's"))?)
    }

    /// `None` until the job is done.
    pub async fn file_report(&self, job_id: &str) -> Result<Option<FileReport>> {
        Ok(self
            .artifact(job_id, REPORT)
            .await?
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose()?)
    }
}
