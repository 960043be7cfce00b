//! The way that every statement takes to the database, which gives it a time limit.

use std::sync::{Arc, PoisonError, RwLock};

use anyhow::Result;
use async_trait::async_trait;
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, ExecResult,
    QueryResult, Statement, TransactionOptions, TransactionTrait,
};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::pools::{Address, Pools, Purpose};

/// The database, for one kind of work.
#[derive(Clone)]
pub struct Database {
    shared: Arc<Shared>,
    purpose: Purpose,
}

struct Shared {
    address: Address,
    pools: RwLock<Pools>,
    /// Ordinary writers take turns at this before they ask for SQLite's one connection. An urgent
    /// one then finds at most one of them ahead of it.
    ordinary_writer: Arc<Mutex<()>>,
}

impl Database {
    /// Connects, for upkeep.
    pub async fn connect(address: Address) -> Result<Self> {
        let shared = Shared {
            pools: RwLock::new(address.connect().await?),
            address,
            ordinary_writer: Arc::default(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            purpose: Purpose::Upkeep,
        })
    }

    /// The same database, for other work.
    pub fn for_purpose(&self, purpose: Purpose) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
            purpose,
        }
    }

    pub fn address(&self) -> &Address {
        &self.shared.address
    }

    pub async fn begin(&self, options: TransactionOptions) -> Result<Transaction, DbErr> {
        let begin = async {
            let turn = self.turn().await;
            Ok(Transaction {
                inner: self.pool().begin_with_options(options).await?,
                database: self.clone(),
                _turn: turn,
            })
        };
        self.in_time(begin).await
    }

    /// Closes the connections of every purpose.
    pub async fn close(&self) -> Result<(), DbErr> {
        self.pools().close().await
    }

    fn pools(&self) -> Pools {
        let pools = self.shared.pools.read();
        pools.unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn pool(&self) -> DatabaseConnection {
        let pools = self.shared.pools.read();
        let pools = pools.unwrap_or_else(PoisonError::into_inner);
        pools.for_purpose(self.purpose).clone()
    }

    async fn turn(&self) -> Option<OwnedMutexGuard<()>> {
        match (self.address(), self.purpose) {
            (Address::Sqlite(_), Purpose::Write) => {
                Some(Arc::clone(&self.shared.ordinary_writer).lock_owned().await)
            }
            _ => None,
        }
    }

    /// Runs a statement outside any transaction.
    async fn run<T>(&self, statement: impl Future<Output = Result<T, DbErr>>) -> Result<T, DbErr> {
        self.in_time(async {
            let _turn = self.turn().await;
            statement.await
        })
        .await
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, DbErr>>) -> Result<T, DbErr> {
        let limit = self.purpose.time_limit();
        if let Ok(outcome) = tokio::time::timeout(limit, work).await {
            return outcome;
        }
        // After a failover, every open connection is silent. A pool would wait on each for ever.
        if let Address::Postgres(_) = self.address() {
            let fresh = Pools::new(self.address()).await?;
            let pools = self.shared.pools.write();
            *pools.unwrap_or_else(PoisonError::into_inner) = fresh;
        }
        let seconds = limit.as_secs();
        Err(DbErr::Custom(format!(
            "the database gave no answer in {seconds} s"
        )))
    }
}

#[async_trait]
impl ConnectionTrait for Database {
    fn get_database_backend(&self) -> DbBackend {
        match self.address() {
            Address::Sqlite(_) => DbBackend::Sqlite,
            Address::Postgres(_) => DbBackend::Postgres,
        }
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        self.run(self.pool().execute_raw(statement)).await
    }

    async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
        self.run(self.pool().execute_unprepared(sql)).await
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        self.run(self.pool().query_one_raw(statement)).await
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        self.run(self.pool().query_all_raw(statement)).await
    }
}

/// A transaction, each of whose statements has its purpose's time limit. Dropping it rolls it back.
pub struct Transaction {
    inner: DatabaseTransaction,
    database: Database,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Transaction {
    pub async fn commit(self) -> Result<(), DbErr> {
        self.database.in_time(self.inner.commit()).await
    }

    /// The driver's own transaction, which is all that the migrator takes.
    pub fn for_migrations(&self) -> &DatabaseTransaction {
        &self.inner
    }
}

#[async_trait]
impl ConnectionTrait for Transaction {
    fn get_database_backend(&self) -> DbBackend {
        self.database.get_database_backend()
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        self.database
            .in_time(self.inner.execute_raw(statement))
            .await
    }

    async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
        self.database
            .in_time(self.inner.execute_unprepared(sql))
            .await
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        self.database
            .in_time(self.inner.query_one_raw(statement))
            .await
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        self.database
            .in_time(self.inner.query_all_raw(statement))
            .await
    }
}
