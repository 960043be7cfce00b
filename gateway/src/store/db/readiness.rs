//! Whether the database can take an alert now.

use anyhow::{Result, ensure};
use sea_orm::sea_query::Query;
use sea_orm::{ConnectionTrait, DbBackend, Statement};

use super::connection::Store;
use super::pools::Address;
use super::reserve::{self, Disk};
use crate::support::error::UserError;
use crate::support::id::new_id;

/// How many ids the probe writes, which is about the size of a large alert's rows.
const PROBE_IDS: usize = 1000;

impl Store {
    /// Fails unless the database has room, and commits a write.
    pub async fn check(&self) -> Result<()> {
        self.check_room().await?;
        // Text that cannot be compressed, and that differs each time, must really be written.
        let filler = String::from_iter((0..PROBE_IDS).map(|_| new_id::<String>()));
        let mut probe = Query::update();
        probe.table("probes").value("filler", filler);
        self.urgent_writer.execute(&probe).await?;
        Ok(())
    }

    /// Fails while SQLite's disk is too full for new alerts. PostgreSQL's shows only in a write.
    pub async fn check_room(&self) -> Result<()> {
        let Some(disk) = self.disk()?.filter(|disk| !disk.is_roomy()) else {
            return Ok(());
        };
        let unused =
            "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size";
        let unused = Statement::from_string(DbBackend::Sqlite, unused);
        let unused_bytes: i64 = match self.lookup.query_one_raw(unused).await? {
            Some(row) => row.try_get_by_index(0)?,
            None => 0,
        };
        ensure!(
            disk.has_room_with(unused_bytes.unsigned_abs()),
            UserError::DiskFull
        );
        Ok(())
    }

    /// The disk that the database is on, if that is this machine's.
    pub fn disk(&self) -> Result<Option<Disk>> {
        match self.writer.address() {
            Address::Sqlite(file) => Ok(Some(Disk::of(file)?)),
            Address::Postgres(_) => Ok(None),
        }
    }

    /// Frees the reserve if the disk is nearly full, ahead of a write that is meant to make room.
    pub(in crate::store) fn tend_reserve(&self) {
        if let Address::Sqlite(file) = self.writer.address() {
            // Not every file system can reserve space, and the write may succeed without it.
            let _ = reserve::tend(file);
        }
    }
}
