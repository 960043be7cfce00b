//! Finds the key ring, connects, and brings the schema up to date.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sea_orm::sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous};
use sea_orm::{ConnectOptions, Database, DatabaseConnection, DatabaseTransaction, EntityTrait};
use sentinelsandbox_migrations::{Migrator, MigratorTrait};

use crate::keys::{Identity, KeyRing};
use crate::store::audit::write_head;
use crate::store::config::sealed;
use crate::store::db::connection::{BUSY_WAIT, Lock, Store, begin};
use crate::store::db::entities::audit_head;

const DATABASE_FILE: &str = "sentinelsandbox.db";
const KEY_FILE: &str = "keys";
const CONNECTIONS: u32 = 4;
/// The name of the sealed value that holds the installation's identity.
const IDENTITY: &str = "identity";

/// The settings that say where an installation's database and key ring are.
pub struct StoreLocation {
    pub data_dir: PathBuf,
    /// A PostgreSQL database to use instead of SQLite in the data folder.
    pub database_url: Option<String>,
    /// The key ring itself, or its file, instead of the one in the data folder.
    pub keys: Option<String>,
    pub key_file: Option<PathBuf>,
}

impl Store {
    /// Opens an installation's database, and makes it if it is new.
    pub async fn open(location: &StoreLocation) -> Result<Self> {
        let Some(url) = &location.database_url else {
            return Self::open_sqlite(location).await;
        };
        let keys = existing_ring(location)?.context(
            "PostgreSQL needs the key ring that all its gateways and workers share; make one with `keys generate`, and set `key_file` or SENTINEL_KEYS",
        )?;
        Self::prepare(postgres(url).await?, postgres(url).await?, keys).await
    }

    /// Opens a database that must exist, for commands whose success on a new, empty one would
    /// mislead.
    pub async fn open_existing(location: &StoreLocation) -> Result<Self> {
        ensure!(
            location.database_url.is_some() || database_file(location).exists(),
            "there is no installation in {}; check --data-dir",
            location.data_dir.display()
        );
        Self::open(location).await
    }

    async fn open_sqlite(location: &StoreLocation) -> Result<Self> {
        // Two first starts must not both make the keys.
        let _lock = lock_folder(&location.data_dir)?;
        let file = database_file(location);
        let keys = match existing_ring(location)? {
            Some(keys) => keys,
            None if file.exists() => bail!(
                "{} has a database but no `{KEY_FILE}` file; restore that file, since nothing stored can be read without it",
                location.data_dir.display()
            ),
            None => KeyRing::create(&location.data_dir.join(KEY_FILE))
                .with_context(|| unusable(&location.data_dir))?,
        };
        File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(&file)
            .with_context(|| unusable(&location.data_dir))?;
        Self::prepare(
            sqlite(&file, 1).await?,
            sqlite(&file, CONNECTIONS).await?,
            keys,
        )
        .await
    }

    /// Brings the schema up to date, and reads the installation's identity or makes one.
    pub(super) async fn prepare(
        writer: DatabaseConnection,
        reader: DatabaseConnection,
        keys: KeyRing,
    ) -> Result<Self> {
        let transaction = begin(&writer, Some(Lock::Schema)).await?;
        migrate(&transaction).await?;
        let stored = sealed::read(&transaction, &keys, IDENTITY).await;
        let stored = stored.context("this key ring is not this database's")?;
        let secret = stored
            .clone()
            .unwrap_or_else(|| rand::random::<[u8; 32]>().to_vec());
        let identity =
            Identity::new(secret.clone()).context("the installation's identity is damaged")?;
        if stored.is_none() {
            let is_new = audit_head::Entity::find()
                .one(&transaction)
                .await?
                .is_none();
            ensure!(
                is_new,
                "the database has lost its identity row; restore it from a backup"
            );
            sealed::write(&transaction, &keys, IDENTITY, &secret).await?;
            write_head(&transaction, &identity, Default::default()).await?;
        }
        transaction.commit().await?;
        let store = Self {
            writer,
            reader,
            keys: Arc::new(keys),
            identity: Arc::new(identity),
        };
        if let Err(error) = store.fill_listings().await {
            tracing::error!("some older jobs stay open with a medium priority: {error:#}");
        }
        Ok(store)
    }
}

async fn migrate(transaction: &DatabaseTransaction) -> Result<()> {
    let known = Migrator::migrations();
    for applied in Migrator::get_migration_models(transaction).await? {
        ensure!(
            known.iter().any(|step| step.name() == applied.version),
            "a newer release wrote this database; run that release, or restore a backup from before the upgrade"
        );
    }
    Migrator::up(transaction, None)
        .await
        .context("cannot bring the database up to date")
}

/// Where an installation's SQLite database is.
pub fn database_file(location: &StoreLocation) -> PathBuf {
    location.data_dir.join(DATABASE_FILE)
}

/// Makes the data folder if need be, and locks it until the returned file is dropped.
pub fn lock_folder(data_dir: &Path) -> Result<File> {
    let locked = || -> std::io::Result<File> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(data_dir)?;
        let folder = File::open(data_dir)?;
        folder.lock()?;
        Ok(folder)
    };
    locked().with_context(|| unusable(data_dir))
}

fn unusable(data_dir: &Path) -> String {
    format!(
        "cannot use the data folder {}; choose another with --data-dir",
        data_dir.display()
    )
}

/// The key ring from the settings or the data folder, if there is one.
pub fn existing_ring(location: &StoreLocation) -> Result<Option<KeyRing>> {
    if let Some(ring) = &location.keys {
        return Ok(Some(
            KeyRing::from_text(ring).context("the `keys` setting is wrong")?,
        ));
    }
    if let Some(file) = &location.key_file {
        return Ok(Some(KeyRing::from_file(file)?));
    }
    let own_file = location.data_dir.join(KEY_FILE);
    if own_file.exists() {
        return Ok(Some(KeyRing::from_file(&own_file)?));
    }
    Ok(None)
}

fn options(url: &str, connections: u32) -> ConnectOptions {
    let mut options = ConnectOptions::new(url);
    options
        .max_connections(connections)
        .acquire_timeout(BUSY_WAIT)
        .test_before_acquire(false)
        .sqlx_logging(false);
    options
}

/// A pool of connections to a SQLite file.
pub async fn sqlite(file: &Path, connections: u32) -> Result<DatabaseConnection> {
    let mut options = options("sqlite:unused", connections);
    let path = file.to_owned();
    options.map_sqlx_sqlite_opts(move |sqlite| {
        sqlite
            .filename(&path)
            .journal_mode(SqliteJournalMode::Wal)
            // A 202 promises that the alert survives a power cut.
            .synchronous(SqliteSynchronous::Full)
            .pragma("secure_delete", "on")
            // Index pages are rewritten by commit after commit. A longer journal copies each back
            // only once.
            .pragma("wal_autocheckpoint", "10000")
            .pragma("cache_size", "-8000")
            .busy_timeout(BUSY_WAIT)
    });
    Database::connect(options)
        .await
        .with_context(|| format!("cannot open the database {}", file.display()))
}

async fn postgres(url: &str) -> Result<DatabaseConnection> {
    // The driver's own complaint would quote the URL, with its password.
    let is_valid =
        url::Url::parse(url).is_ok_and(|url| ["postgres", "postgresql"].contains(&url.scheme()));
    ensure!(
        is_valid,
        "`database_url` must look like postgres://USER:PASSWORD@HOST/DATABASE"
    );
    let mut options = options(url, CONNECTIONS);
    options
        .set_application_name("sentinelsandbox")
        .test_before_acquire_if_idle_for(Duration::from_secs(1));
    // A process that freezes must not keep its locks, and a 202 must not outrun the disk.
    options.map_sqlx_postgres_opts(|postgres| {
        postgres.options([
            ("idle_in_transaction_session_timeout", "30s"),
            ("synchronous_commit", "on"),
        ])
    });
    Database::connect(options)
        .await
        .context("cannot reach PostgreSQL; check `database_url`")
}
