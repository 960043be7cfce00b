//! Moves a SQLite installation to PostgreSQL.
//!
//! It copies whatever tables the schema has, so a new one needs nothing here.

use anyhow::{Context, Result, bail, ensure};
use sea_orm::sea_query::{Expr, ExprTrait, Query};
use sea_orm::{ConnectionTrait, DbBackend, Order, QueryResult, Statement, Value};

use super::open::{MOVED, StoreLocation, migrate};
use crate::audit::{Actor, Event};
use crate::store::db::connection::{Lock, Store, begin};
use crate::store::db::database::{Database, Transaction};
use crate::store::db::pools::Address;
use crate::store::db::rows::{ROWS_PER_STATEMENT, keys_of_a_batch};

/// The size at which a batch takes no further row.
const BYTES_PER_BATCH: i64 = 8 << 20;
/// The tables that the migrations fill.
const NOT_COPIED: [&str; 2] = ["seaql_migrations", "probes"];
/// The tables that any command fills when it opens a new database.
const FILLED_ON_OPENING: [&str; 2] = ["configuration", "audit_head"];

struct Table {
    name: String,
    /// Each column's name, and its type in PostgreSQL.
    columns: Vec<(String, String)>,
}

impl Store {
    /// Copies the data folder's database into the empty one at `database_url`, checks every row, and
    /// closes the old one for good. It returns each table's name and number of rows.
    pub async fn move_to_postgres(
        actor: &Actor,
        location: &StoreLocation,
    ) -> Result<Vec<(String, u64)>> {
        let url = location.database_url.as_deref();
        let url = url.context("set `database_url` to the PostgreSQL database to move to")?;
        let on_sqlite = StoreLocation {
            database_url: None,
            ..location.clone()
        };
        let old = Self::open_existing(&on_sqlite).await?;
        let new = Database::connect(Address::postgres(url)?).await?;

        // The write lock is held to the end, so a gateway that still runs accepts nothing.
        let source = begin(&old.upkeep, None).await?;
        let target = begin(&new, Some(Lock::Schema)).await?;
        migrate(&target).await?;
        let tables = tables_of(&source, &target).await?;
        clear(&target, &tables).await?;
        let mut counts = Vec::new();
        for table in tables {
            let rows = table.copy(&source, &target).await;
            let rows = rows.with_context(|| format!("cannot copy the table `{}`", table.name))?;
            counts.push((table.name, rows));
        }
        target.commit().await?;
        close_for_good(&source).await?;
        source.commit().await?;

        let rows = counts.iter().map(|(_, rows)| rows).sum();
        let event = Event::MovedToPostgres { rows }.about("database");
        Self::open(location).await?.audit(actor, event).await?;
        Ok(counts)
    }
}

async fn tables_of(source: &Transaction, target: &Transaction) -> Result<Vec<Table>> {
    let names = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%' ORDER BY name";
    let columns = "SELECT column_name::text, data_type::text FROM information_schema.columns \
        WHERE table_schema = current_schema() AND table_name = $1 ORDER BY ordinal_position";
    let mut tables = Vec::new();
    for row in source
        .query_all_raw(Statement::from_string(DbBackend::Sqlite, names))
        .await?
    {
        let name: String = row.try_get_by_index(0)?;
        if NOT_COPIED.contains(&name.as_str()) {
            continue;
        }
        let columns =
            Statement::from_sql_and_values(DbBackend::Postgres, columns, [(&name).into()]);
        let mut table = Table {
            name,
            columns: Vec::new(),
        };
        for row in target.query_all_raw(columns).await? {
            table
                .columns
                .push((row.try_get_by_index(0)?, row.try_get_by_index(1)?));
        }
        ensure!(
            !table.columns.is_empty(),
            "the table `{}` is not one of this product's; drop it first",
            table.name
        );
        tables.push(table);
    }
    Ok(tables)
}

/// Empties a database that has only been opened, and refuses one that has been used.
async fn clear(target: &Transaction, tables: &[Table]) -> Result<()> {
    for table in tables {
        if FILLED_ON_OPENING.contains(&table.name.as_str()) {
            let mut delete = Query::delete();
            target
                .execute(delete.from_table(table.name.clone()))
                .await?;
        } else if table.count(target).await? > 0 {
            bail!("the PostgreSQL database holds an installation already; name an empty one");
        }
    }
    Ok(())
}

/// Makes SQLite refuse all new work, from a process that is running as from one that starts later.
async fn close_for_good(source: &Transaction) -> Result<()> {
    let refuse = "BEGIN SELECT RAISE(ABORT, 'this installation has moved to PostgreSQL'); END";
    let triggers = format!(
        "CREATE TRIGGER {MOVED} BEFORE INSERT ON receipts {refuse};
         CREATE TRIGGER {MOVED}_audit BEFORE INSERT ON audit_entries {refuse};
         CREATE TRIGGER {MOVED}_deliveries BEFORE UPDATE ON deliveries {refuse};
         CREATE TRIGGER {MOVED}_probes BEFORE UPDATE ON probes {refuse};"
    );
    source.execute_unprepared(&triggers).await?;
    Ok(())
}

impl Table {
    /// Copies every row, compares it with what PostgreSQL has stored, and counts the rows.
    async fn copy(&self, source: &Transaction, target: &Transaction) -> Result<u64> {
        let names = || self.columns.iter().map(|(name, _)| name.clone());
        let mut after = i64::MIN;
        while let Some(last) = self.end_of_batch(source, after).await? {
            let mut select = Query::select();
            select
                .columns(names())
                .from(self.name.clone())
                .and_where(Expr::col("rowid").gt(after))
                .and_where(Expr::col("rowid").lte(last))
                .order_by("rowid", Order::Asc);
            let rows = self.values_in(source.query_all(&select).await?)?;

            let mut insert = Query::insert();
            insert.into_table(self.name.clone()).columns(names());
            for row in &rows {
                insert.values(row.iter().cloned().map(Expr::from))?;
            }
            insert.returning(Query::returning().columns(names()));
            let stored = self.values_in(target.query_all(&insert).await?)?;
            ensure!(
                stored == rows,
                "PostgreSQL stored other values than it was given"
            );
            after = last;
        }
        let (copied, wanted) = (self.count(target).await?, self.count(source).await?);
        ensure!(
            copied == wanted,
            "PostgreSQL has {copied} of its {wanted} rows"
        );
        Ok(copied)
    }

    /// The number of the last row in the batch that follows a row, unless no row follows it.
    async fn end_of_batch(&self, source: &Transaction, after: i64) -> Result<Option<i64>> {
        let lengths = self
            .columns
            .iter()
            .map(|(name, _)| format!(r#"ifnull(length("{name}"), 0)"#));
        let mut sizes = Query::select();
        sizes
            .column("rowid")
            .expr(Expr::cust(Vec::from_iter(lengths).join(" + ")))
            .from(self.name.clone())
            .and_where(Expr::col("rowid").gt(after))
            .order_by("rowid", Order::Asc)
            .limit(ROWS_PER_STATEMENT as u64);
        Ok(keys_of_a_batch(source, &sizes, BYTES_PER_BATCH)
            .await?
            .pop())
    }

    fn values_in(&self, rows: Vec<QueryResult>) -> Result<Vec<Vec<Value>>> {
        let values_of = |row: QueryResult| {
            let kinds = self.columns.iter().map(|(_, kind)| kind);
            kinds
                .enumerate()
                .map(|(at, kind)| value_at(&row, at, kind))
                .collect()
        };
        rows.into_iter().map(values_of).collect()
    }

    async fn count(&self, database: &Transaction) -> Result<u64> {
        let mut count = Query::select();
        count.expr(Expr::cust("count(*)")).from(self.name.clone());
        let row = database.query_one(&count).await?.context("no count")?;
        Ok(row.try_get_by_index::<i64>(0)?.unsigned_abs())
    }
}

fn value_at(row: &QueryResult, at: usize, kind: &str) -> Result<Value> {
    Ok(match kind {
        "text" => row.try_get_by_index::<Option<String>>(at)?.into(),
        "bigint" => row.try_get_by_index::<Option<i64>>(at)?.into(),
        "integer" => row.try_get_by_index::<Option<i32>>(at)?.into(),
        "boolean" => row.try_get_by_index::<Option<bool>>(at)?.into(),
        "bytea" => row.try_get_by_index::<Option<Vec<u8>>>(at)?.into(),
        other => bail!("a column has the type {other}, which the schema never uses"),
    })
}
