//! Files and artifacts at rest: sealed chunks, each written once and bound to its place.

use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, ConnectionTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder, QuerySelect, QueryTrait,
};
use sha2::{Digest, Sha256};

use super::entities::chunk::{Column, Entity, Model};
use super::entities::{alert, raw_alert};
use super::{ROWS_PER_STATEMENT, Store};
use crate::evidence::{self, INPUT};
use crate::keys::Purpose;
use crate::support::id::{aged, new_id};

const CHUNK: usize = 128 << 10;
const CHUNKS_PER_READ: u64 = 32;
/// Far longer than any upload may take.
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

/// A file on its way in. At most one chunk of it is in memory, and none is ever on disk unsealed.
pub struct Upload {
    store: Store,
    pub(super) id: String,
    hasher: Sha256,
    pending: Vec<u8>,
    chunks: usize,
}

impl Upload {
    pub fn size(&self) -> u64 {
        (self.chunks * CHUNK + self.pending.len()) as u64
    }

    pub(super) fn sha256(&self) -> String {
        hex::encode(self.hasher.clone().finalize())
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        for piece in bytes.chunks(CHUNK) {
            self.pending.extend_from_slice(piece);
            if self.pending.len() >= CHUNK {
                let rest = self.pending.split_off(CHUNK);
                self.flush(&self.store.writer).await?;
                (self.pending, self.chunks) = (rest, self.chunks + 1);
            }
        }
        Ok(())
    }

    pub(super) async fn flush(&self, database: &impl ConnectionTrait) -> Result<()> {
        self.store
            .put_chunk(
                database,
                (&self.id, &self.id, INPUT),
                self.chunks,
                &self.pending,
            )
            .await
    }

    /// What this cannot delete, a sweep does.
    pub async fn discard(self) {
        // A commit that reported a failure may have taken effect, and a repeat is then given this file.
        let accepted = alert::Entity::find().filter(alert::Column::Id.eq(&self.id));
        let chunks = Entity::delete_many().filter(Column::AlertId.eq(&self.id));
        let _ = chunks
            .filter(Expr::exists(accepted.into_query()).not())
            .exec(&self.store.writer)
            .await;
    }
}

/// The file's id, the id of the file or job that the artifact belongs to, and its name.
type Place<'a> = (&'a str, &'a str, &'a str);

impl Store {
    pub fn begin_upload(&self) -> Upload {
        Upload {
            store: self.clone(),
            id: new_id(),
            hasher: Sha256::new(),
            pending: Vec::new(),
            chunks: 0,
        }
    }

    pub(super) async fn put_artifact(
        &self,
        transaction: &DatabaseTransaction,
        place: Place<'_>,
        bytes: &[u8],
    ) -> Result<()> {
        // An empty artifact has one empty chunk, so that it differs from one that is gone.
        for (index, piece) in bytes
            .chunks(CHUNK)
            .chain(bytes.is_empty().then_some(bytes))
            .enumerate()
        {
            self.put_chunk(transaction, place, index, piece).await?;
        }
        Ok(())
    }

    async fn put_chunk(
        &self,
        database: &impl ConnectionTrait,
        place: Place<'_>,
        index: usize,
        bytes: &[u8],
    ) -> Result<()> {
        let (alert_id, owner, name) = place;
        let (artifact, id) = (
            format!("{owner}/{name}"),
            format!("{owner}/{name}/{index:08}"),
        );
        let sealed_bytes = self.keys.seal(Purpose::Quarantine, &id, bytes)?;
        let row = Model {
            id,
            alert_id: alert_id.to_owned(),
            artifact,
            is_raw: evidence::is_raw(name),
            sealed_bytes,
        };
        Entity::insert(row.into_active_model())
            .exec_without_returning(database)
            .await?;
        Ok(())
    }

    /// `None` if there never was one, or it has been purged.
    pub(super) async fn artifact(&self, owner: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let (mut bytes, mut last_id) = (None::<Vec<u8>>, String::new());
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
                    Purpose::Quarantine,
                    &row.id,
                    &row.sealed_bytes,
                )?);
                last_id = row.id;
            }
        }
    }
}

/// Deletes a batch of raw bytes whose raw row has been purged, or whose upload never finished.
pub(super) async fn purge(transaction: &DatabaseTransaction) -> Result<u64> {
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
        .limit(ROWS_PER_STATEMENT as u64);
    Ok(Entity::delete_many()
        .filter(Column::Id.in_subquery(batch.into_query()))
        .exec(transaction)
        .await?
        .rows_affected)
}
