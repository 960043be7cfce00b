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

use super::{Lock, Store, audit, begin, configuration, entities};
use crate::keys::{Identity, KeyRing};
use crate::settings::Settings;

const DATABASE_FILE: &str = "sentinelsandbox.db";
const KEY_FILE: &str = "keys";
pub(super) const BUSY_WAIT: Duration = Duration::from_secs(10);
const CONNECTIONS: u32 = 4;

impl Store {
    pub async fn open(settings: &Settings) -> Result<Self> {
        let Some(url) = &settings.database_url else {
            return Self::open_sqlite(settings).await;
        };
        let keys = existing_ring(settings)?.context(
            "PostgreSQL needs the key ring that all its gateways and workers share; make one with `keys generate`, and set `key_file` or SENTINEL_KEYS",
        )?;
        Self::prepare(postgres(url).await?, postgres(url).await?, keys).await
    }

    /// For commands whose success on a new, empty installation would mislead.
    pub async fn open_existing(settings: &Settings) -> Result<Self> {
        ensure!(
            settings.database_url.is_some() || database_file(settings).exists(),
            "there is no installation in {}; check --data-dir",
            settings.data_dir.display()
        );
        Self::open(settings).await
    }

    async fn open_sqlite(settings: &Settings) -> Result<Self> {
        // Two first starts must not both make the keys.
        let _lock = lock_folder(&settings.data_dir)?;
        let file = database_file(settings);
        let keys = match existing_ring(settings)? {
            Some(keys) => keys,
            None if file.exists() => bail!(
                "{} has a database but no `{KEY_FILE}` file; restore that file, since nothing stored can be read without it",
                settings.data_dir.display()
            ),
            None => KeyRing::create(&settings.data_dir.join(KEY_FILE))
                .with_context(|| unusable(&settings.data_dir))?,
        };
        File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(&file)
            .with_context(|| unusable(&settings.data_dir))?;
        Self::prepare(
            sqlite(&file, 1).await?,
            sqlite(&file, CONNECTIONS).await?,
            keys,
        )
        .await
    }

    pub(super) async fn prepare(
        writer: DatabaseConnection,
        reader: DatabaseConnection,
        keys: KeyRing,
    ) -> Result<Self> {
        let transaction = begin(&writer, Some(Lock::Schema)).await?;
        migrate(&transaction).await?;
        let stored = configuration::read(&transaction, &keys, configuration::IDENTITY).await;
        let stored = stored.context("this key ring is not this database's")?;
        let secret = stored
            .clone()
            .unwrap_or_else(|| rand::random::<[u8; 32]>().to_vec());
        let identity =
            Identity::new(secret.clone()).context("the installation's identity is damaged")?;
        if stored.is_none() {
            let is_new = entities::audit_head::Entity::find()
                .one(&transaction)
                .await?
                .is_none();
            ensure!(
                is_new,
                "the database has lost its identity row; restore it from a backup"
            );
            configuration::write(&transaction, &keys, configuration::IDENTITY, &secret).await?;
            audit::write_head(&transaction, &identity, Default::default()).await?;
        }
        transaction.commit().await?;
        Ok(Self {
            writer,
            reader,
            keys: Arc::new(keys),
            identity: Arc::new(identity),
        })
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

pub(super) fn database_file(settings: &Settings) -> PathBuf {
    settings.data_dir.join(DATABASE_FILE)
}

pub(super) fn lock_folder(data_dir: &Path) -> Result<File> {
    let folder = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(data_dir)
        .and_then(|()| File::open(data_dir));
    folder
        .and_then(|folder| folder.lock().map(|()| folder))
        .with_context(|| unusable(data_dir))
}

fn unusable(data_dir: &Path) -> String {
    format!(
        "cannot use the data folder {}; choose another with --data-dir",
        data_dir.display()
    )
}

pub(super) fn existing_ring(settings: &Settings) -> Result<Option<KeyRing>> {
    let own = Some(settings.data_dir.join(KEY_FILE)).filter(|file| file.exists());
    match &settings.keys {
        Some(text) => KeyRing::from_text(text)
            .context("the `keys` setting is wrong")
            .map(Some),
        None => settings
            .key_file
            .clone()
            .or(own)
            .map(|file| KeyRing::from_file(&file))
            .transpose(),
    }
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

pub(super) async fn sqlite(file: &Path, connections: u32) -> Result<DatabaseConnection> {
    let (mut options, path) = (options("sqlite:unused", connections), file.to_owned());
    options.map_sqlx_sqlite_opts(move |sqlite| {
        sqlite
            .filename(&path)
            .journal_mode(SqliteJournalMode::Wal)
            // A 202 promises that the alert survives a power cut.
            .synchronous(SqliteSynchronous::Full)
            .pragma("secure_delete", "on")
            // Index pages are rewritten by commit after commit. A longer journal copies each back only once.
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
