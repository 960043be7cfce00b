//! The store's connections, and the transactions and locks that it takes on them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use sea_orm::{
    AccessMode, ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, EntityTrait,
    IsolationLevel, SqliteTransactionMode, TransactionOptions, TransactionTrait,
};

use crate::keys::{Identity, KeyRing};
use crate::store::db::entities::job;

/// How long a statement waits for a connection or for SQLite's lock.
pub const BUSY_WAIT: Duration = Duration::from_secs(10);

/// A handle on the database. Clones share its connections.
#[derive(Clone)]
pub struct Store {
    /// The connections that write. SQLite allows one writer at a time, so it has a single one, and
    /// writers queue for that rather than spin on its lock.
    pub(in crate::store) writer: DatabaseConnection,
    pub(in crate::store) reader: DatabaseConnection,
    pub keys: Arc<KeyRing>,
    pub identity: Arc<Identity>,
}

/// Work that one process at a time may do. On SQLite, every write is such work.
#[derive(Clone, Copy)]
pub enum Lock {
    Schema = 0x5353_4201,
    Intake,
    /// Covers all that is audited, since the trail has one order.
    Audit,
    Outbox,
}

impl Store {
    /// Fails unless the database can be read and locked for writing.
    pub async fn check(&self) -> Result<()> {
        let transaction = begin(&self.writer, None).await?;
        job::Entity::find().one(&transaction).await?;
        Ok(transaction.rollback().await?)
    }

    /// Whether the database is PostgreSQL, as opposed to SQLite.
    pub fn is_postgres(&self) -> bool {
        self.writer.get_database_backend() == DbBackend::Postgres
    }

    /// A transaction whose reads all see the same moment.
    pub(in crate::store) async fn snapshot(&self) -> Result<DatabaseTransaction> {
        if !self.is_postgres() {
            return Ok(self.reader.begin_with_config(None, None).await?);
        }
        let isolation = Some(IsolationLevel::RepeatableRead);
        Ok(self
            .reader
            .begin_with_config(isolation, Some(AccessMode::ReadOnly))
            .await?)
    }
}

/// Starts a transaction that writes, holding `lock` until it ends.
pub async fn begin(writer: &DatabaseConnection, lock: Option<Lock>) -> Result<DatabaseTransaction> {
    // SQLite's write lock is taken at the start. A transaction that asks for it after a read fails
    // instead of waiting.
    let immediate = TransactionOptions {
        sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
        ..Default::default()
    };
    let transaction = writer.begin_with_options(immediate).await?;
    if let Some(lock) = lock
        && writer.get_database_backend() == DbBackend::Postgres
    {
        transaction
            .execute_unprepared(&format!("SELECT pg_advisory_xact_lock({})", lock as i64))
            .await?;
    }
    Ok(transaction)
}
