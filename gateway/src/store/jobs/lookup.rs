//! Finds one job's row, and its raw input.

use anyhow::Result;
use sea_orm::{ConnectionTrait, EntityTrait};
use sentinelsandbox_engine::Alert;
use serde::de::DeserializeOwned;

use crate::domain::{AlertId, JobId, JobKind};
use crate::keys::SealPurpose;
use crate::store::db::connection::Store;
use crate::store::db::entities::{job, raw_alert};
use crate::support::error::UserError;

/// A job's row.
pub async fn find_job(database: &impl ConnectionTrait, id: &JobId) -> Result<job::Model> {
    let row = job::Entity::find_by_id(id.clone()).one(database).await?;
    Ok(row.ok_or(UserError::Missing("job"))?)
}

/// The sealed row of a job's alert or file, unless it has been purged.
pub async fn find_raw(
    database: &impl ConnectionTrait,
    alert_id: &AlertId,
) -> Result<raw_alert::Model> {
    let row = raw_alert::Entity::find_by_id(alert_id.clone())
        .one(database)
        .await?;
    Ok(row.ok_or_else(|| {
        UserError::conflict("the raw alert or file is past its retention and has been purged")
    })?)
}

impl Store {
    /// Decrypts a raw row: an alert, or what came with a file.
    pub(in crate::store) fn open_raw<T: DeserializeOwned>(
        &self,
        row: &raw_alert::Model,
    ) -> Result<T> {
        let json = self
            .keys
            .open(SealPurpose::RawAlert, row.id.as_ref(), &row.sealed_alert)?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// An alert, unredacted. The caller must audit any look at it.
    pub async fn raw_alert(&self, id: &AlertId) -> Result<Alert> {
        self.open_raw(&find_raw(&self.reader, id).await?)
    }

    /// The kind of a job and the id of its input, provided that the input has not been purged.
    pub async fn unpurged_input(&self, id: &JobId) -> Result<(JobKind, AlertId)> {
        let job = find_job(&self.reader, id).await?;
        find_raw(&self.reader, &job.alert_id).await?;
        Ok((job.kind(), job.alert_id))
    }
}
