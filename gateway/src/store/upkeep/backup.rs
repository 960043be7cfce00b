//! Copies of a SQLite database. They hold no key.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sea_orm::{ConnectionTrait, DbBackend, EntityTrait, Statement};
use tempfile::NamedTempFile;

use super::open::StoreLocation;
use crate::audit::{Actor, Event};
use crate::store::db::connection::Store;
use crate::store::db::database::Database;
use crate::store::db::entities::configuration;
use crate::store::db::pools::{Address, Purpose};
use crate::store::upkeep::open;

const NOT_SQLITE: &str = "this installation is on PostgreSQL; use pg_dump and pg_restore";

impl Store {
    /// Writes the database as it stands at one moment, while the gateway goes on.
    ///
    /// An older release's database is left as it is, so that the copy can undo an upgrade. Its audit
    /// trail then gets no entry.
    pub async fn back_up(actor: &Actor, location: &StoreLocation, file: &Path) -> Result<()> {
        ensure!(location.database_url.is_none(), NOT_SQLITE);
        open::check_exists(location)?;
        ensure!(
            !file.exists(),
            "{} exists already; name a new file",
            file.display()
        );
        let draft = beside(file)?;
        let database = Database::connect(Address::Sqlite(open::database_file(location))).await?;
        if !open::lacks_a_migration(&database).await? {
            let store = Self::open(location).await?;
            store
                .audit(actor, Event::BackedUp.about("database"))
                .await?;
        }
        let path = draft
            .path()
            .to_str()
            .context("the backup's path must be UTF-8")?;
        database
            .for_purpose(Purpose::Upkeep)
            .execute_raw(Statement::from_sql_and_values(
                DbBackend::Sqlite,
                "VACUUM INTO ?",
                [path.into()],
            ))
            .await?;
        put_in_place(draft, file)
    }

    /// Makes a backup the database of a data folder that has none. A backup that does not work
    /// leaves nothing behind.
    pub async fn restore(actor: &Actor, location: &StoreLocation, backup: &Path) -> Result<()> {
        ensure!(location.database_url.is_none(), NOT_SQLITE);
        let _lock = open::lock_folder(&location.data_dir)?;
        let file = open::database_file(location);
        let journal = file.with_extension("db-wal");
        ensure!(
            !file.exists() && !journal.exists(),
            "{} has a database already; stop the gateway and move {}* away, or give another --data-dir",
            location.data_dir.display(),
            file.display()
        );
        let keys = open::existing_ring(location)?.with_context(|| {
            format!(
                "a backup needs its key ring; first copy that to {}, or set `key_file`",
                location.ring_file().display()
            )
        })?;
        let mut draft = beside(&file)?;
        File::open(backup)
            .and_then(|mut backup| std::io::copy(&mut backup, &mut draft))
            .with_context(|| format!("cannot copy {}", backup.display()))?;

        let damaged = || format!("{} is damaged, or is not a backup", backup.display());
        let address = Address::Sqlite(draft.path().to_owned());
        let database = Database::connect(address).await.with_context(damaged)?;
        let restored = async {
            ensure!(is_whole_backup(&database).await, damaged());
            let store = Self::prepare(&database, keys).await?;
            store
                .audit(actor, Event::Restored.about("database"))
                .await?;
            store.empty_journal().await
        }
        .await;
        database.close().await?;
        restored?;
        put_in_place(draft, &file)
    }
}

/// A temporary file in the same folder as `file`, so that it can be renamed to it.
fn beside(file: &Path) -> Result<NamedTempFile> {
    let folder = std::path::absolute(file)?
        .parent()
        .context("name a file")?
        .to_owned();
    NamedTempFile::new_in(&folder).with_context(|| format!("cannot write in {}", folder.display()))
}

fn put_in_place(draft: NamedTempFile, file: &Path) -> Result<()> {
    draft.as_file().sync_all()?;
    draft
        .persist_noclobber(file)
        .with_context(|| format!("cannot write {}", file.display()))?;
    Ok(())
}

/// Whether SQLite finds a file undamaged, and the file has this product's tables.
async fn is_whole_backup(database: &Database) -> bool {
    let check = Statement::from_string(DbBackend::Sqlite, "PRAGMA integrity_check");
    let Ok(Some(row)) = database.query_one_raw(check).await else {
        return false;
    };
    let is_undamaged = row
        .try_get_by_index::<String>(0)
        .is_ok_and(|word| word == "ok");
    is_undamaged && configuration::Entity::find().one(database).await.is_ok()
}
