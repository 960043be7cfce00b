//! The pools of connections to SQLite or PostgreSQL: one for each kind of work, so that none can
//! use up another's.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sea_orm::sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous};
use sea_orm::{ConnectOptions, Database, DatabaseConnection, DbErr};

use super::reserve::Disk;

const PAGE_BYTES: u64 = 4096;
/// How long a statement waits for a connection or for SQLite's lock.
pub const BUSY_WAIT: Duration = Duration::from_secs(10);
/// How long before its time limit PostgreSQL itself ends a statement. So one that is slow gets an
/// error, and only a silent connection reaches the limit.
const SERVER_MARGIN: Duration = Duration::from_secs(1);

/// Where the database is.
#[derive(Clone)]
pub enum Address {
    Sqlite(PathBuf),
    /// A URL, which may hold a password.
    Postgres(String),
}

/// A kind of work on the database.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Reads by key, which a webhook or a worker waits for.
    Lookup,
    /// Lists and reports.
    Read,
    /// Writes that wait behind no others: intake, and the renewal of leases.
    UrgentWrite,
    Write,
    /// Work on the whole database, such as a migration.
    Upkeep,
}

impl Purpose {
    /// How long one statement may take, with its wait for a connection.
    pub fn time_limit(self) -> Duration {
        match self {
            Self::Lookup => Duration::from_secs(6),
            Self::UrgentWrite => Duration::from_secs(12),
            Self::Write => Duration::from_secs(30),
            Self::Read => Duration::from_secs(60),
            Self::Upkeep => Duration::from_hours(12),
        }
    }
}

/// A pool for each purpose. Each connects when it is first used.
#[derive(Clone)]
pub struct Pools {
    lookup: DatabaseConnection,
    read: DatabaseConnection,
    urgent_write: DatabaseConnection,
    write: DatabaseConnection,
    upkeep: DatabaseConnection,
}

impl Pools {
    pub async fn new(address: &Address) -> Result<Self, DbErr> {
        match address {
            Address::Sqlite(file) => {
                // SQLite allows one writer at a time, so writers queue for one connection rather
                // than spin on its lock.
                let write = sqlite(file, 1, 8).await?;
                Ok(Self {
                    lookup: sqlite(file, 2, 1).await?,
                    read: sqlite(file, 4, 4).await?,
                    urgent_write: write.clone(),
                    write,
                    upkeep: sqlite(file, 1, 4).await?,
                })
            }
            Address::Postgres(url) => Ok(Self {
                lookup: postgres(url, 2, Purpose::Lookup).await?,
                read: postgres(url, 4, Purpose::Read).await?,
                urgent_write: postgres(url, 3, Purpose::UrgentWrite).await?,
                write: postgres(url, 3, Purpose::Write).await?,
                upkeep: postgres(url, 1, Purpose::Upkeep).await?,
            }),
        }
    }

    pub fn for_purpose(&self, purpose: Purpose) -> &DatabaseConnection {
        match purpose {
            Purpose::Lookup => &self.lookup,
            Purpose::Read => &self.read,
            Purpose::UrgentWrite => &self.urgent_write,
            Purpose::Write => &self.write,
            Purpose::Upkeep => &self.upkeep,
        }
    }

    /// Closes every connection.
    pub async fn close(self) -> Result<(), DbErr> {
        for pool in [
            self.lookup,
            self.read,
            self.urgent_write,
            self.write,
            self.upkeep,
        ] {
            pool.close().await?;
        }
        Ok(())
    }
}

impl Address {
    /// The address in the `database_url` setting.
    pub fn postgres(url: &str) -> Result<Self> {
        // The driver's own complaint would quote the URL, with its password.
        let parsed = url::Url::parse(url).ok();
        ensure!(
            parsed.is_some_and(|url| ["postgres", "postgresql"].contains(&url.scheme())),
            "`database_url` must look like postgres://USER:PASSWORD@HOST/DATABASE"
        );
        Ok(Self::Postgres(url.to_owned()))
    }

    /// Pools that have connected once.
    pub async fn connect(&self) -> Result<Pools> {
        let pools = Pools::new(self).await?;
        let answer = tokio::time::timeout(Purpose::Write.time_limit(), pools.upkeep.ping()).await;
        let answer = answer.context("no answer").and_then(|answer| Ok(answer?));
        answer.with_context(|| match self {
            Self::Sqlite(file) => format!("cannot open the database {}", file.display()),
            Self::Postgres(_) => "cannot reach PostgreSQL; check `database_url`".to_owned(),
        })?;
        Ok(pools)
    }
}

fn options(url: &str, connections: u32) -> ConnectOptions {
    let mut options = ConnectOptions::new(url);
    options
        .max_connections(connections)
        .connect_lazy(true)
        .acquire_timeout(BUSY_WAIT)
        .test_before_acquire(false)
        .sqlx_logging(false);
    options
}

async fn sqlite(file: &Path, connections: u32, cache_mb: u32) -> Result<DatabaseConnection, DbErr> {
    let mut options = options("sqlite:unused", connections);
    let path = file.to_owned();
    let disk = Disk::of(file).map_err(|error| DbErr::Custom(error.to_string()))?;
    let journal_pages = disk.journal_bytes().div_ceil(PAGE_BYTES).max(1);
    options.map_sqlx_sqlite_opts(move |sqlite| {
        sqlite
            .filename(&path)
            .journal_mode(SqliteJournalMode::Wal)
            // A 202 promises that the alert survives a power cut.
            .synchronous(SqliteSynchronous::Full)
            .pragma("secure_delete", "on")
            // Index pages are rewritten by commit after commit. A longer journal copies each back
            // only once.
            .pragma("wal_autocheckpoint", journal_pages.to_string())
            .pragma("cache_size", format!("-{}", cache_mb * 1000))
            .busy_timeout(BUSY_WAIT)
    });
    Database::connect(options).await
}

async fn postgres(
    url: &str,
    connections: u32,
    purpose: Purpose,
) -> Result<DatabaseConnection, DbErr> {
    let mut options = options(url, connections);
    options
        .set_application_name("sentinelsandbox")
        .test_before_acquire_if_idle_for(Duration::from_secs(1));
    let statement_ms = (purpose.time_limit() - SERVER_MARGIN)
        .as_millis()
        .to_string();
    // A process that freezes must not keep its locks, and a 202 must not outrun the disk.
    let longest_idle = match purpose {
        Purpose::UrgentWrite | Purpose::Write => "5s",
        Purpose::Lookup | Purpose::Read | Purpose::Upkeep => "60s",
    };
    options.map_sqlx_postgres_opts(move |postgres| {
        postgres.options([
            ("idle_in_transaction_session_timeout", longest_idle),
            ("statement_timeout", &statement_ms),
            ("synchronous_commit", "on"),
        ])
    });
    Database::connect(options).await
}
