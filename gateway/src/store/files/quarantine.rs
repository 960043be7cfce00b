//! Files and artifacts at rest: sealed chunks, each written once and bound to its place.

use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
    QuerySelect, QueryTrait,
};
use sha2::{Digest, Sha256};

use crate::domain::AlertId;
use crate::domain::artifact::{INPUT, is_raw};
use crate::keys::SealPurpose;
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::chunk::{Column, Entity, Model};
use crate::store::db::entities::{alert, job, raw_alert};
use crate::support::id::{aged, new_id};

const CHUNK: usize = 128 << 10;
const CHUNKS_PER_READ: u64 = 32;
/// Each byte that is deleted is overwritten, through the journal.
const CHUNKS_PER_PURGE: u64 = 8;
/// Far longer than any upload may take.
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

/// A file on its way in. At most one chunk of it is in memory, and none is ever on disk unsealed.
pub struct Upload {
    store: Store,
    pub(super) id: AlertId,
    hasher: Sha256,
    pending: Vec<u8>,
    chunks: usize,
}

impl Upload {
    /// How many bytes have arrived.
    pub fn size(&self) -> u64 {
        (self.chunks * CHUNK + self.pending.len()) as u64
    }

    /// The hash of the bytes that have arrived.
    pub(super) fn sha256(&self) -> String {
        hex::encode(self.hasher.clone().finalize())
    }

    /// Takes the next bytes, and stores each chunk that they complete.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        for piece in bytes.chunks(CHUNK) {
            self.pending.extend_from_slice(piece);
            if self.pending.len() >= CHUNK {
                self.store.check_room().await?;
                let rest = self.pending.split_off(CHUNK);
                self.flush(&self.store.writer).await?;
                self.pending = rest;
                self.chunks += 1;
            }
        }
        Ok(())
    }

    /// Stores the bytes that are in memory as the next chunk.
    pub(super) async fn flush(&self, database: &impl ConnectionTrait) -> Result<()> {
        self.store
            .put_chunk(
                database,
                ArtifactPlace::input(&self.id),
                self.chunks,
                &self.pending,
            )
            .await
    }

    /// Deletes the chunks of a file that was not accepted. If that fails, retention deletes them
    /// later.
    pub async fn discard(self) {
        // A commit that reported a failure may have taken effect, and a repeat is then given this
        // file.
        let accepted = alert::Entity::find().filter(alert::Column::Id.eq(&self.id));
        let chunks = Entity::delete_many().filter(Column::AlertId.eq(&self.id));
        let _ = chunks
            .filter(Expr::exists(accepted.into_query()).not())
            .exec(&self.store.writer)
            .await;
    }
}

/// Where an artifact belongs.
#[derive(Clone, Copy)]
pub struct ArtifactPlace<'a> {
    /// The file whose retention it shares.
    file_id: &'a AlertId,
    /// The id of the file or the job that it is an artifact of.
    owner: &'a str,
    name: &'a str,
}

impl<'a> ArtifactPlace<'a> {
    /// The place of a file's own bytes.
    pub fn input(file_id: &'a AlertId) -> Self {
        Self {
            file_id,
            owner: file_id.as_ref(),
            name: INPUT,
        }
    }

    /// The place of something that a job made.
    pub fn output(job: &'a job::Model, name: &'a str) -> Self {
        Self {
            file_id: &job.alert_id,
            owner: job.id.as_ref(),
            name,
        }
    }
}

impl Store {
    /// An empty upload, under a new id.
    pub fn begin_upload(&self) -> Upload {
        Upload {
            store: self.clone(),
            id: new_id(),
            hasher: Sha256::new(),
            pending: Vec::new(),
            chunks: 0,
        }
    }

    /// Stores a whole artifact.
    pub(in crate::store) async fn put_artifact(
        &self,
        transaction: &Transaction,
        place: ArtifactPlace<'_>,
        bytes: &[u8],
    ) -> Result<()> {
        // An empty artifact has one empty chunk, so that it differs from one that is gone.
        if bytes.is_empty() {
            return self.put_chunk(transaction, place, 0, bytes).await;
        }
        for (index, piece) in bytes.chunks(CHUNK).enumerate() {
            self.put_chunk(transaction, place, index, piece).await?;
        }
        Ok(())
    }

    async fn put_chunk(
        &self,
        database: &impl ConnectionTrait,
        place: ArtifactPlace<'_>,
        index: usize,
        bytes: &[u8],
    ) -> Result<()> {
        let artifact = format!("{}/{}", place.owner, place.name);
        let id = format!("{artifact}/{index:08}");
        let sealed_bytes = self.keys.seal(SealPurpose::Quarantine, &id, bytes)?;
        let row = Model {
            id,
            alert_id: place.file_id.clone(),
            artifact,
            is_raw: is_raw(place.name),
            sealed_bytes,
        };
        Entity::insert(row.into_active_model())
            .exec_without_returning(database)
            .await?;
        Ok(())
    }

    /// An artifact of a file or a job, unless there never was one or it has been purged.
    pub async fn artifact(&self, owner: &impl AsRef<str>, name: &str) -> Result<Option<Vec<u8>>> {
        let owner = owner.as_ref();
        let mut bytes: Option<Vec<u8>> = None;
        let mut last_id = String::new();
        loop {
            let next = Entity::find()
                .filter(Column::Artifact.eq(format!("{owner}/{name}")))
                .filter(Column::Id.gt(&last_id));
            let rows = next
                .order_by_asc(Column::Id)
                .limit(CHUNKS_PER_READ)
                .all(&self.reader)
                .await?;
            if rows.is_empty() {
                return Ok(bytes);
            }
            for row in rows {
                bytes.get_or_insert_default().extend(self.keys.open(
                    SealPurpose::Quarantine,
                    &row.id,
                    &row.sealed_bytes,
                )?);
                last_id = row.id;
            }
        }
    }
}

/// Deletes a batch of raw bytes whose raw row has been purged, or whose upload never finished.
pub async fn purge_raw_chunks(transaction: &Transaction) -> Result<u64> {
    let owner = || Expr::col((Entity, Column::AlertId));
    let raw = raw_alert::Entity::find()
        .filter(Expr::col((raw_alert::Entity, raw_alert::Column::Id)).eq(owner()));
    let accepted =
        alert::Entity::find().filter(Expr::col((alert::Entity, alert::Column::Id)).eq(owner()));
    let batch = Entity::find()
        .select_only()
        .column(Column::Id)
        .filter(Column::IsRaw.eq(true))
        .filter(Expr::exists(raw.into_query()).not())
        .filter(Expr::exists(accepted.into_query()).or(Column::AlertId.lt(aged(ABANDONED_AFTER))))
        .limit(CHUNKS_PER_PURGE);
    Ok(Entity::delete_many()
        .filter(Column::Id.in_subquery(batch.into_query()))
        .exec(transaction)
        .await?
        .rows_affected)
}
