//! Finds the rows that cannot be read, and removes them.

use std::fmt;

use anyhow::{Result, ensure};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect};

use super::purge::delete_alerts;
use super::sealed_columns::{CHUNKS, CONFIGURATION, RAW_ALERTS, SealedColumn};
use crate::audit::{Actor, Event};
use crate::domain::{AlertId, JobId, JobState};
use crate::store::config::sealed;
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::{alert, chunk, connector, job, raw_alert};
use crate::store::db::error::unless_damaged;
use crate::store::db::rows::{ROWS_PER_STATEMENT, delete_where};
use crate::store::jobs::lookup::find_job;
use crate::store::jobs::records::read_each_job;
use crate::support::error::UserError;

/// A row that cannot be read.
pub enum Damage {
    /// A policy, a retention, a mirror, a twin, a rule or a suppression, by its name.
    Setting(String),
    Connector(connector::Model),
    RawAlert(AlertId),
    /// A piece of a quarantined file or of an artifact.
    Chunk(String),
    /// A job's redacted alert or its verdict.
    Job(JobId),
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Setting(name) => write!(out, "the setting `{name}`"),
            Self::Connector(row) => write!(out, "the connector {}", row.name),
            Self::RawAlert(id) => write!(out, "the raw alert {id}"),
            Self::Chunk(id) => write!(out, "the stored file {id}"),
            Self::Job(id) => write!(out, "the job {id}"),
        }
    }
}

impl Store {
    /// The damaged settings and connectors. There are few of those, so this is quick.
    pub async fn damaged_configuration(&self) -> Result<Vec<Damage>> {
        let settings = self.unopenable(&CONFIGURATION).await?;
        let mut found = Vec::from_iter(settings.into_iter().map(Damage::Setting));
        for row in connector::Entity::find().all(&self.reader).await? {
            if unless_damaged(self.unseal(row.clone()))?.is_none() {
                found.push(Damage::Connector(row));
            }
        }
        Ok(found)
    }

    /// Every damaged row. It reads the whole database.
    pub async fn all_damage(&self) -> Result<Vec<Damage>> {
        let mut found = self.damaged_configuration().await?;
        let raws = self.unopenable(&RAW_ALERTS).await?;
        found.extend(raws.into_iter().map(|id| Damage::RawAlert(id.into())));
        found.extend(
            self.unopenable(&CHUNKS)
                .await?
                .into_iter()
                .map(Damage::Chunk),
        );

        let mut last = JobId::from(String::new());
        loop {
            let snapshot = self.snapshot().await?;
            let ids = job::Entity::find()
                .select_only()
                .column(job::Column::Id)
                .filter(job::Column::Id.gt(&last))
                .order_by_asc(job::Column::Id)
                .limit(ROWS_PER_STATEMENT as u64);
            let ids: Vec<JobId> = ids.into_tuple().all(&snapshot).await?;
            if ids.is_empty() {
                return Ok(found);
            }
            let records = read_each_job(&snapshot, &ids).await?;
            for (id, record) in ids.into_iter().zip(records) {
                if record.is_err() {
                    found.push(Damage::Job(id.clone()));
                }
                last = id;
            }
        }
    }

    /// Removes a damaged row, and whatever is of no use without it.
    pub async fn remove_damage(&self, actor: &Actor, damage: Damage) -> Result<()> {
        let change = self.change().await?;
        let transaction = &change.transaction;
        ensure!(
            !self.is_held(transaction, &damage).await?,
            UserError::conflict(format!("{damage} stays, because a legal hold is on"))
        );
        let subject = match damage {
            Damage::Connector(row) => {
                return self.erase_connector(change, actor, row).await.map(drop);
            }
            Damage::Setting(name) => {
                sealed::remove(transaction, &name).await?;
                self.revise(transaction).await?;
                name
            }
            Damage::RawAlert(id) => {
                delete_where::<raw_alert::Entity>(transaction, raw_alert::Column::Id.eq(&id))
                    .await?;
                id.to_string()
            }
            Damage::Chunk(id) => {
                // The rest would read as a shorter file.
                let artifact = id.rsplit_once('/').map_or(&*id, |(artifact, _)| artifact);
                delete_where::<chunk::Entity>(transaction, chunk::Column::Artifact.eq(artifact))
                    .await?;
                id
            }
            Damage::Job(id) => {
                // Another job of the same alert may have taken it along.
                let Ok(job) = find_job(transaction, &id).await else {
                    return Ok(());
                };
                let unfinished = job::Entity::find()
                    .filter(job::Column::AlertId.eq(&job.alert_id))
                    .filter(job::Column::State.ne(JobState::Done));
                ensure!(
                    unfinished.one(transaction).await?.is_none(),
                    UserError::conflict(format!("the job {id} stays until its alert is judged"))
                );
                delete_alerts(transaction, vec![job.alert_id]).await?;
                id.to_string()
            }
        };
        change
            .commit(actor, [Event::DamageRemoved.about(subject)])
            .await
    }

    /// Whether a legal hold keeps a damaged row: the whole installation's, or its own alert's.
    async fn is_held(&self, transaction: &Transaction, damage: &Damage) -> Result<bool> {
        let alert_id = match damage {
            Damage::Setting(_) | Damage::Connector(_) => return Ok(false),
            Damage::RawAlert(id) => Some(id.clone()),
            Damage::Chunk(id) => {
                let chunk = chunk::Entity::find_by_id(id).one(transaction).await?;
                chunk.map(|chunk| chunk.alert_id)
            }
            Damage::Job(id) => {
                let job = job::Entity::find_by_id(id.clone()).one(transaction).await?;
                job.map(|job| job.alert_id)
            }
        };
        let held = alert::Entity::find()
            .filter(alert::Column::Id.is_in(alert_id))
            .filter(alert::Column::Held.eq(true));
        Ok(held.count(transaction).await? > 0
            || self.retention_choices_in(transaction).await?.legal_hold)
    }

    /// The ids of a column's values that do not open.
    async fn unopenable(&self, sealed: &SealedColumn) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        let mut last = String::new();
        loop {
            let rows = sealed.batch(&self.reader, &last, Expr::value(true)).await?;
            if rows.is_empty() {
                return Ok(ids);
            }
            for (id, value) in rows {
                if unless_damaged(sealed.open(&self.keys, &id, &value))?.is_none() {
                    ids.push(id.clone());
                }
                last = id;
            }
        }
    }
}
