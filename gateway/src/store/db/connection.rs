//! The store's connections, and the transactions and locks that it takes on them.

use std::sync::Arc;

use anyhow::Result;
use sea_orm::{
    AccessMode, ConnectionTrait, DbBackend, IsolationLevel, SqliteTransactionMode,
    TransactionOptions,
};

use super::database::{Database, Transaction};
use super::pools::Purpose;
use crate::keys::{Identity, KeyRing};

/// A handle on the database. Clones share its connections, of which each [`Purpose`] has its own.
#[derive(Clone)]
pub struct Store {
    pub(in crate::store) lookup: Database,
    pub(in crate::store) reader: Database,
    pub(in crate::store) urgent_writer: Database,
    pub(in crate::store) writer: Database,
    pub(in crate::store) upkeep: Database,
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
    pub(in crate::store) fn new(
        database: &Database,
        keys: Arc<KeyRing>,
        identity: Identity,
    ) -> Self {
        Self {
            lookup: database.for_purpose(Purpose::Lookup),
            reader: database.for_purpose(Purpose::Read),
            urgent_writer: database.for_purpose(Purpose::UrgentWrite),
            writer: database.for_purpose(Purpose::Write),
            upkeep: database.for_purpose(Purpose::Upkeep),
            keys,
            identity: Arc::new(identity),
        }
    }

    /// Whether the database is PostgreSQL, as opposed to SQLite.
    pub fn is_postgres(&self) -> bool {
        self.writer.get_database_backend() == DbBackend::Postgres
    }

    /// A transaction whose reads all see the same moment.
    pub(in crate::store) async fn snapshot(&self) -> Result<Transaction> {
        let mut options = TransactionOptions::default();
        if self.is_postgres() {
            options.isolation_level = Some(IsolationLevel::RepeatableRead);
            options.access_mode = Some(AccessMode::ReadOnly);
        }
        Ok(self.reader.begin(options).await?)
    }
}

/// Starts a transaction that writes, holding `lock` until it ends.
pub async fn begin(writer: &Database, lock: Option<Lock>) -> Result<Transaction> {
    // SQLite's write lock is taken at the start. A transaction that asks for it after a read fails
    // instead of waiting.
    let immediate = TransactionOptions {
        sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
        ..Default::default()
    };
    let transaction = writer.begin(immediate).await?;
    if let Some(lock) = lock
        && writer.get_database_backend() == DbBackend::Postgres
    {
        transaction
            .execute_unprepared(&format!("SELECT pg_advisory_xact_lock({})", lock as i64))
            .await?;
    }
    Ok(transaction)
}
