//! Finds the key ring, connects, and brings the schema up to date.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use sea_orm::{ConnectionTrait, DbBackend, EntityTrait, Statement};
use sentinelsandbox_migrations::{Migrator, MigratorTrait};

use crate::keys::{Identity, KeyRing};
use crate::store::audit::write_head;
use crate::store::config::sealed;
use crate::store::db::connection::{Lock, Store, begin};
use crate::store::db::database::{Database, Transaction};
use crate::store::db::entities::audit_head;
use crate::store::db::pools::Address;
use crate::store::db::reserve;

const DATABASE_FILE: &str = "sentinelsandbox.db";
const KEY_FILE: &str = "keys";
/// The name of the sealed value that holds the installation's identity.
const IDENTITY: &str = "identity";
/// The name of the trigger that marks a SQLite database as moved to PostgreSQL.
pub const MOVED: &str = "moved";

/// The settings that say where an installation's database and key ring are.
#[derive(Clone)]
pub struct StoreLocation {
    pub data_dir: PathBuf,
    /// A PostgreSQL database to use instead of SQLite in the data folder.
    pub database_url: Option<String>,
    /// The key ring itself, or its file, instead of the one in the data folder.
    pub keys: Option<String>,
    pub key_file: Option<PathBuf>,
}

impl StoreLocation {
    /// The key ring's file, for when `keys` does not hold the ring itself.
    pub fn ring_file(&self) -> PathBuf {
        let own_file = || self.data_dir.join(KEY_FILE);
        self.key_file.clone().unwrap_or_else(own_file)
    }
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
        Self::prepare(&Database::connect(Address::postgres(url)?).await?, keys).await
    }

    /// Opens a database that must exist, for commands whose success on a new, empty one would
    /// mislead.
    pub async fn open_existing(location: &StoreLocation) -> Result<Self> {
        check_exists(location)?;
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
        // Even opening the database takes a little space.
        let _ = reserve::tend(&file);
        let database = Database::connect(Address::Sqlite(file)).await?;
        let mark = format!("SELECT 1 FROM sqlite_master WHERE name = '{MOVED}'");
        let mark = database.query_one_raw(Statement::from_string(DbBackend::Sqlite, mark));
        ensure!(
            mark.await?.is_none(),
            "the installation in {} has moved to PostgreSQL; set `database_url`",
            location.data_dir.display()
        );
        Self::prepare(&database, keys).await
    }

    /// Brings the schema up to date, and reads the installation's identity or makes one.
    pub(super) async fn prepare(database: &Database, keys: KeyRing) -> Result<Self> {
        let transaction = begin(database, Some(Lock::Schema)).await?;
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
        let store = Self::new(database, Arc::new(keys), identity);
        if let Err(error) = store.fill_listings().await {
            tracing::error!("some older jobs stay open with a medium priority: {error:#}");
        }
        Ok(store)
    }
}

/// Fails if the data folder should have a database, and has none.
pub fn check_exists(location: &StoreLocation) -> Result<()> {
    ensure!(
        location.database_url.is_some() || database_file(location).exists(),
        "there is no installation in {}; check --data-dir",
        location.data_dir.display()
    );
    Ok(())
}

/// Whether an older release wrote a database last.
pub async fn lacks_a_migration(database: &Database) -> Result<bool> {
    let transaction = begin(database, Some(Lock::Schema)).await?;
    let applied = Migrator::get_migration_models(transaction.for_migrations()).await?;
    transaction.commit().await?;
    Ok(applied.len() < Migrator::migrations().len())
}

/// Applies the steps that the schema lacks.
pub async fn migrate(transaction: &Transaction) -> Result<()> {
    let transaction = transaction.for_migrations();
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
    // A file that the settings name must be there.
    let file = location.ring_file();
    if location.key_file.is_some() || file.exists() {
        return Ok(Some(KeyRing::from_file(&file)?));
    }
    Ok(None)
}
