//! Copies of a SQLite database. They hold no key.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sea_orm::{ConnectionTrait, DbBackend, EntityTrait, Statement};
use tempfile::NamedTempFile;

use super::{Store, entities, open};
use crate::audit::{Actor, Event};
use crate::settings::Settings;

const NOT_SQLITE: &str = "this installation is on PostgreSQL; use pg_dump and pg_restore";

impl Store {
    /// Writes the database as it stands at one moment, while the gateway goes on.
    pub async fn back_up(&self, actor: &Actor, file: &Path) -> Result<()> {
        ensure!(!self.is_postgres(), NOT_SQLITE);
        ensure!(
            !file.exists(),
            "{} exists already; name a new file",
            file.display()
        );
        let draft = beside(file)?;
        self.audit(actor, Event::BackedUp.about("database")).await?;
        let path = draft
            .path()
            .to_str()
            .context("the backup's path must be UTF-8")?;
        self.reader
            .execute_raw(Statement::from_sql_and_values(
                DbBackend::Sqlite,
                "VACUUM INTO ?",
                [path.into()],
            ))
            .await?;
        put_in_place(draft, file)
    }

    /// Makes a backup the database of a data folder that has none. A backup that does not work leaves nothing behind.
    pub async fn restore(actor: &Actor, settings: &Settings, backup: &Path) -> Result<()> {
        ensure!(settings.database_url.is_none(), NOT_SQLITE);
        let _lock = open::lock_folder(&settings.data_dir)?;
        let file = open::database_file(settings);
        let journal = file.with_extension("db-wal");
        ensure!(
            !file.exists() && !journal.exists(),
            "{} has a database already; stop the gateway and move {}* away, or give another --data-dir",
            settings.data_dir.display(),
            file.display()
        );
        let keys = open::existing_ring(settings)?.with_context(|| {
            format!(
                "a backup needs its key ring; first copy that to {}, or set `key_file`",
                settings.data_dir.join("keys").display()
            )
        })?;
        let mut draft = beside(&file)?;
        File::open(backup)
            .and_then(|mut backup| std::io::copy(&mut backup, &mut draft))
            .with_context(|| format!("cannot copy {}", backup.display()))?;

        let damaged = || format!("{} is damaged, or is not a backup", backup.display());
        let database = open::sqlite(draft.path(), 1).await.with_context(damaged)?;
        let restored = async {
            let check = database
                .query_one_raw(Statement::from_string(
                    DbBackend::Sqlite,
                    "PRAGMA integrity_check",
                ))
                .await;
            let is_whole = check.ok().flatten().is_some_and(|row| {
                row.try_get_by_index::<String>(0)
                    .is_ok_and(|word| word == "ok")
            });
            ensure!(
                is_whole
                    && entities::configuration::Entity::find()
                        .one(&database)
                        .await
                        .is_ok(),
                damaged()
            );
            let store = Self::prepare(database.clone(), database.clone(), keys).await?;
            store
                .audit(actor, Event::Restored.about("database"))
                .await?;
            store.empty_journal().await
        }
        .await;
        database.close().await?;
        restored.and_then(|()| put_in_place(draft, &file))
    }
}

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
        .map(drop)
        .with_context(|| format!("cannot write {}", file.display()))
}
