//! The database, SQLite or PostgreSQL. Each method is one transaction, so nothing is ever half stored.

mod advice;
mod audit;
mod backup;
mod campaigns;
mod configuration;
mod connectors;
mod decision;
mod entities;
mod evidence;
mod files;
mod health;
mod intake;
mod jobs;
mod listings;
mod open;
mod outbox;
mod proofs;
mod quarantine;
mod queue;
mod reseal;
mod retention;
mod review;
mod sessions;
#[cfg(test)]
mod tests;
mod tokens;
mod tuning;
mod users;
mod writes;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use advice::{Advice, Answer, DRAFT, Question};
use anyhow::Result;
pub use audit::AuditFilter;
pub use campaigns::Campaign;
pub use configuration::{PolicyChoices, RetentionChoices, StoredMirror};
pub use connectors::CONNECTOR_LEASE;
pub use decision::Decided;
pub use entities::advice::Purpose;
pub use entities::delivery::DeliveryState;
pub use entities::job::JobState;
pub use files::{FileRecord, Handover};
pub use health::{Health, Refused};
pub use intake::{Intake, PASTED, Receipt, Submission};
pub use jobs::JobRecord;
pub use listings::{JobFilter, Order, Page};
pub use outbox::{DeliveryRecord, Outcome};
pub use quarantine::Upload;
pub use queue::Claimed;
pub use retention::{Expired, Retention};
pub use review::{Moment, Note};
use sea_orm::{
    AccessMode, ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, EntityTrait,
    IsolationLevel, SqliteTransactionMode, TransactionOptions, TransactionTrait,
};
pub use sessions::Visit;
pub use tokens::ApiToken;
pub use tuning::Hotspot;
pub use users::{User, UserChange};
use writes::{Writes, insert_all};

use crate::keys::{Identity, KeyRing};

/// Keeps a statement under the database's limit on bound values.
const ROWS_PER_STATEMENT: usize = 500;

#[derive(Clone)]
pub struct Store {
    /// SQLite has one writer at a time, so writers queue here rather than spin on its lock.
    writer: DatabaseConnection,
    reader: DatabaseConnection,
    pub keys: Arc<KeyRing>,
    pub identity: Arc<Identity>,
}

/// Work that one process at a time may do. On SQLite, every write is such work.
#[derive(Clone, Copy)]
enum Lock {
    Schema = 0x5353_4201,
    Intake,
    /// All that is audited, since the trail has one order.
    Audit,
    Outbox,
}

impl Store {
    /// Fails unless the database can be read and locked for writing.
    pub async fn check(&self) -> Result<()> {
        let transaction = begin(&self.writer, None).await?;
        entities::job::Entity::find().one(&transaction).await?;
        Ok(transaction.rollback().await?)
    }

    pub fn is_postgres(&self) -> bool {
        self.writer.get_database_backend() == DbBackend::Postgres
    }

    /// Reads that all see the same moment.
    async fn snapshot(&self) -> Result<DatabaseTransaction> {
        let (isolation, access) = self
            .is_postgres()
            .then_some((IsolationLevel::RepeatableRead, AccessMode::ReadOnly))
            .unzip();
        Ok(self.reader.begin_with_config(isolation, access).await?)
    }
}

async fn begin(writer: &DatabaseConnection, lock: Option<Lock>) -> Result<DatabaseTransaction> {
    // A read that took SQLite's write lock only later would fail instead of waiting.
    let immediate = TransactionOptions {
        sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
        ..Default::default()
    };
    let transaction = writer.begin_with_options(immediate).await?;
    if let Some(lock) = lock.filter(|_| writer.get_database_backend() == DbBackend::Postgres) {
        transaction
            .execute_unprepared(&format!("SELECT pg_advisory_xact_lock({})", lock as i64))
            .await?;
    }
    Ok(transaction)
}

fn by_id<T>(rows: Vec<T>, id: impl Fn(&T) -> &String) -> HashMap<String, T> {
    rows.into_iter()
        .map(|row| (id(&row).clone(), row))
        .collect()
}

fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

fn after(duration: Duration) -> i64 {
    now().saturating_add(millis(duration))
}

fn before(duration: Duration) -> i64 {
    now().saturating_sub(millis(duration))
}

fn time_of(millis: i64) -> chrono::DateTime<chrono::Utc> {
    chrono::DateTime::from_timestamp_millis(millis).unwrap_or_default()
}
