//! Files as jobs: how they join the queue, and what a worker and a reader get of them.

use anyhow::{Context, Result, ensure};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, PaginatorTrait, QueryFilter, Select};
use sentinelsandbox_connectors::intake::{CARRIES_FILE, Origin};
use sentinelsandbox_engine::files::{Analysis, FileReport, Sample};
use sentinelsandbox_engine::{RedactedAlert, neutralise};
use serde::{Deserialize, Serialize};

use super::quarantine::{ArtifactPlace, Upload};
use crate::audit::{Actor, AuditRecord, Event};
use crate::domain::artifact::{INPUT, REPORT};
use crate::domain::{
    AlertId, FileRecord, JobId, JobKind, JobState, NewFile, Queue, Receipt, file_backlog,
};
use crate::keys::SealPurpose;
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::{alert, file, job, raw_alert, receipt};
use crate::store::jobs::lookup::find_job;
use crate::support::digest::sha256;
use crate::support::error::UserError;
use crate::support::id::new_id;
use crate::support::name::Name;

/// The kind of a file's first job. A file is run only when an analyst asks for that.
const FIRST_ANALYSIS: JobKind = JobKind::File(Analysis::Static);

/// What a file's raw row holds. The hash is sealed with it, so that a removed chunk shows.
#[derive(Serialize, Deserialize)]
struct Sealed {
    sha256: String,
    sample: Sample,
}

/// The files' jobs that wait to be claimed.
pub fn queued_file_jobs() -> Select<job::Entity> {
    job::Entity::find()
        .filter(job::is_in_queue(Queue::Files))
        .filter(job::Column::State.eq(JobState::Queued))
}

impl Store {
    /// Queues an uploaded file. It returns once file and job are on disk, and a repeat is given the
    /// first receipt.
    pub async fn accept_file(
        &self,
        actor: &Actor,
        upload: &Upload,
        new: NewFile,
    ) -> Result<Receipt> {
        self.check_room().await?;
        let change = self.change().await?;
        let earlier =
            receipt::Entity::find().filter(receipt::Column::Fingerprint.eq(&new.fingerprint));
        if let Some(earlier) = earlier.one(&change.transaction).await? {
            return earlier.as_repeat();
        }
        let waiting = queued_file_jobs().count(&change.transaction).await?;
        ensure!(
            file_backlog::takes_an_upload(waiting),
            UserError::FileBacklog(waiting)
        );

        upload.flush(&change.transaction).await?;
        let file = file::Model {
            id: upload.id.clone(),
            name: neutralise(&new.sample.name),
            size: upload.size().try_into()?,
            sha256: upload.sha256(),
            submitter: new.submitter,
            consent: new.consent,
            carrier_id: None,
        };
        let receipt = Receipt {
            id: new_id(),
            connector_id: new.connector_id,
            job_ids: vec![file.id.first_job()],
            is_new: true,
        };
        let job = job::Model::first(
            &file.id,
            &receipt.connector_id,
            &receipt.id,
            &FIRST_ANALYSIS,
        );
        let record = self
            .enter_file(&change.transaction, file, new.sample, job, &Origin::new())
            .await?;
        let row = receipt::Model {
            id: receipt.id.clone(),
            connector_id: receipt.connector_id.clone(),
            fingerprint: new.fingerprint,
            job_ids: serde_json::to_string(&receipt.job_ids)?,
        };
        receipt::Entity::insert(row.into_active_model())
            .exec_without_returning(&change.transaction)
            .await?;
        change.commit(actor, [record]).await?;
        Ok(receipt)
    }

    /// Queues the files that came in an alert, and marks the alert so that its own verdict cannot
    /// close it. Returns how many found no room.
    pub(in crate::store) async fn accept_carried(
        &self,
        transaction: &Transaction,
        carrier: &job::Model,
        uploads: Vec<Sample>,
        records: &mut Vec<AuditRecord>,
    ) -> Result<usize> {
        if uploads.is_empty() {
            return Ok(0);
        }
        let alert = alert::Entity::find_by_id(carrier.alert_id.clone())
            .one(transaction)
            .await?
            .context("a job has lost its alert")?;
        let mut origin: Origin = serde_json::from_str(&alert.origin)?;
        let earlier_mark = origin.insert(CARRIES_FILE.to_owned(), true.to_string());
        // A replay finds the same files again, and they have been queued already.
        if earlier_mark.is_some() {
            return Ok(0);
        }
        let mark = alert::Entity::update_many().col_expr(
            alert::Column::Origin,
            Expr::value(serde_json::to_string(&origin)?),
        );
        mark.filter(alert::Column::Id.eq(&alert.id))
            .exec(transaction)
            .await?;

        let waiting = queued_file_jobs().count(transaction).await?;
        let taken = uploads.len().min(file_backlog::room_for_an_alert(waiting));
        let skipped = uploads.len() - taken;
        if skipped > 0 {
            records.push(Event::FilesSkipped { files: skipped }.about(&carrier.id));
        }
        for sample in uploads.into_iter().take(taken) {
            let file = file::Model {
                id: new_id(),
                name: neutralise(&sample.name),
                size: sample.content.len().try_into()?,
                sha256: sha256(&sample.content),
                submitter: Actor::Gateway.to_string(),
                consent: "It was uploaded in the request of an alert.".to_owned(),
                carrier_id: Some(carrier.id.clone()),
            };
            self.put_artifact(transaction, ArtifactPlace::input(&file.id), &sample.content)
                .await?;
            // The job shares the alert's receipt, so a destination that writes once for a whole
            // webhook waits for the file too.
            let job = job::Model::first(
                &file.id,
                &carrier.connector_id,
                &carrier.receipt_id,
                &FIRST_ANALYSIS,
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
        Ok(skipped)
    }

    /// Inserts a file's rows and its job, and returns the audit record for that.
    async fn enter_file(
        &self,
        transaction: &Transaction,
        file: file::Model,
        sample: Sample,
        job: job::Model,
        origin: &Origin,
    ) -> Result<AuditRecord> {
        let id = file.id.clone();
        let connector_id = job.connector_id.clone();
        // The hash serves as the alert's id, since a SIEM is told that id and must not get the
        // name.
        let mut listed = RedactedAlert::default();
        listed.id = file.sha256.clone();
        listed.path = Some(file.name.clone());
        let redacted = serde_json::to_string(&listed)?;
        let origin = serde_json::to_string(origin)?;
        let sealed = serde_json::to_vec(&Sealed {
            sha256: file.sha256.clone(),
            sample,
        })?;
        let sealed_alert = self
            .keys
            .seal(SealPurpose::RawAlert, id.as_ref(), &sealed)?;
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
            fingerprint: id.to_string(),
            id,
            connector_id,
            redacted,
            origin,
            held: false,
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
    pub async fn open_file(&self, id: &AlertId) -> Result<Sample> {
        let raw = raw_alert::Entity::find_by_id(id.clone())
            .one(&self.reader)
            .await?;
        let raw = raw.ok_or_else(|| {
            UserError::conflict("the file is past its retention and has been purged")
        })?;
        let Sealed {
            sha256: expected,
            mut sample,
        } = self.open_raw(&raw)?;
        sample.content = self.artifact(id, INPUT).await?.unwrap_or_default();
        ensure!(
            sha256(&sample.content) == expected,
            "the quarantined file is damaged"
        );
        Ok(sample)
    }

    /// The file that a job analyses.
    pub async fn file_of(&self, job_id: &JobId) -> Result<FileRecord> {
        let job = find_job(&self.reader, job_id).await?;
        let row = file::Entity::find_by_id(job.alert_id)
            .one(&self.reader)
            .await?;
        let row = row.ok_or_else(|| UserError::conflict("this job is an alert's, not a file's"))?;
        Ok(FileRecord {
            name: row.name,
            size: row.size,
            sha256: row.sha256,
            submitter: row.submitter,
            consent: row.consent,
            carrier_id: row.carrier_id,
        })
    }

    /// A file's sanitised report, once its job is done.
    pub async fn file_report(&self, job_id: &JobId) -> Result<Option<FileReport>> {
        match self.artifact(job_id, REPORT).await? {
            Some(json) => Ok(Some(serde_json::from_slice(&json)?)),
            None => Ok(None),
        }
    }
}
