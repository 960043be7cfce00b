//! Works out the retention in force, and applies it.

use std::collections::BTreeMap;

use anyhow::Result;
use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, ConnectionTrait, DbBackend, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder,
    QuerySelect, QueryTrait, Statement,
};

use super::expiry::{expired_alerts, expired_raws, last_expired_checkpoint};
use super::purge::{
    PURGE_BATCH, forget_transients, purge_alerts, purge_audit, purge_leftovers, purge_raws,
};
use crate::audit::{Actor, Event};
use crate::domain::{AlertId, Expired, Retention, RetentionChoices, RetentionDefaults};
use crate::store::db::connection::Store;
use crate::store::db::entities::{audit_entry, connector, raw_alert};
use crate::store::db::error::unless_damaged;
use crate::store::db::pools::BUSY_WAIT;
use crate::store::db::rows::keys_of_a_batch;
use crate::store::files::quarantine::purge_raw_chunks;
use crate::support::values::Span;

/// The size at which a batch takes no further raw alert. Each byte is overwritten, through the journal.
const RAW_BYTES_PER_BATCH: i64 = 1 << 20;

impl Store {
    /// The retention in force.
    pub async fn retention(&self, defaults: RetentionDefaults) -> Result<Retention> {
        self.retention_in(&self.reader, defaults).await
    }

    /// Counts what a purge would delete now, under these choices and these connectors' own raw
    /// retentions.
    pub async fn preview_purge(
        &self,
        defaults: RetentionDefaults,
        choices: &RetentionChoices,
        connectors: &BTreeMap<String, Option<Span>>,
    ) -> Result<Expired> {
        choices.validate()?;
        let retention = self
            .resolve(&self.reader, defaults, choices, connectors)
            .await?;
        if retention.legal_hold {
            return Ok(Expired::default());
        }
        let last_entry = last_expired_checkpoint(&self.reader, &retention, i64::MAX)
            .await?
            .unwrap_or(0);
        Ok(Expired {
            raw_alerts: expired_raws(&retention).count(&self.reader).await?,
            verdicts: expired_alerts(&retention).count(&self.reader).await?,
            audit_entries: audit_entry::Entity::find()
                .filter(audit_entry::Column::Seq.lte(last_entry))
                .count(&self.reader)
                .await?,
        })
    }

    /// Deletes all that has outlived its retention, batch by batch, and counts it.
    pub async fn purge_expired(
        &self,
        actor: &Actor,
        defaults: RetentionDefaults,
    ) -> Result<Expired> {
        self.tend_reserve();
        // The last audit entry is noted first, so that this purge deletes none that it writes.
        let last_entry = self.last_audit_seq().await?;
        let mut purged = Expired::default();
        let mut passed = AlertId::from(String::new());
        loop {
            // The journal's space may be all that a full disk has.
            if self.disk()?.is_some_and(|disk| !disk.is_roomy()) {
                self.empty_journal().await?;
            }
            let raws = self.next_expired_raws(defaults, &passed).await?;
            if let Some(last) = raws.last() {
                passed = last.clone();
            }
            let change = self.change().await?;
            // Read again for each batch, so that a legal hold stops a purge that is under way.
            let retention = self.retention_in(&change.transaction, defaults).await?;
            forget_transients(&change.transaction).await?;
            if retention.legal_hold {
                change.commit(actor, []).await?;
                break;
            }
            let raw_alerts = purge_raws(&change.transaction, &retention, raws).await?;
            let verdicts = purge_alerts(&change.transaction, &retention).await?;
            let leftovers = purge_leftovers(&change.transaction, &retention).await?
                + purge_raw_chunks(&change.transaction).await?;
            let audit_entries = purge_audit(&change, actor, &retention, last_entry).await?;
            let mut records = Vec::new();
            if raw_alerts > 0 {
                records.push(Event::RawAlertsPurged { alerts: raw_alerts }.about("retention"));
            }
            if verdicts > 0 {
                records.push(Event::VerdictsPurged { alerts: verdicts }.about("retention"));
            }
            change.commit(actor, records).await?;
            purged.raw_alerts += raw_alerts;
            purged.verdicts += verdicts;
            purged.audit_entries += audit_entries;
            if raw_alerts + verdicts + leftovers + audit_entries == 0 {
                break;
            }
        }
        self.empty_journal().await?;
        Ok(purged)
    }

    /// The next batch of raw alerts to delete. They are found before the lock is taken, because one
    /// connector's short retention means looking past all the others' alerts.
    async fn next_expired_raws(
        &self,
        defaults: RetentionDefaults,
        passed: &AlertId,
    ) -> Result<Vec<AlertId>> {
        let raws = expired_raws(&self.retention(defaults).await?)
            .expr(Expr::cust("CAST(length(sealed_alert) AS BIGINT)"))
            .filter(raw_alert::Column::Id.gt(passed))
            .order_by_asc(raw_alert::Column::Id)
            .limit(PURGE_BATCH);
        keys_of_a_batch(&self.reader, &raws.into_query(), RAW_BYTES_PER_BATCH).await
    }

    /// Empties SQLite's journal, which still holds the old pages. If a long reader prevents that,
    /// the next purge does it.
    pub(super) async fn empty_journal(&self) -> Result<()> {
        if !self.is_postgres() {
            // The writer must not stand idle for long, so this waits less for readers than other
            // statements do.
            let truncate =
                Statement::from_string(DbBackend::Sqlite, "PRAGMA wal_checkpoint(TRUNCATE)");
            self.writer
                .execute_unprepared("PRAGMA busy_timeout = 1000")
                .await?;
            let emptied = self.writer.query_one_raw(truncate).await;
            self.writer
                .execute_unprepared(&format!("PRAGMA busy_timeout = {}", BUSY_WAIT.as_millis()))
                .await?;
            emptied?;
        }
        Ok(())
    }

    async fn retention_in(
        &self,
        database: &impl ConnectionTrait,
        defaults: RetentionDefaults,
    ) -> Result<Retention> {
        self.resolve(
            database,
            defaults,
            &self.retention_choices_in(database).await?,
            &BTreeMap::new(),
        )
        .await
    }

    /// The retention that these choices give. `proposed` stands in for connectors' own raw
    /// retentions, by name.
    async fn resolve(
        &self,
        database: &impl ConnectionTrait,
        defaults: RetentionDefaults,
        choices: &RetentionChoices,
        proposed: &BTreeMap<String, Option<Span>>,
    ) -> Result<Retention> {
        let mut retention = choices.over(defaults);
        for row in connector::Entity::find().all(database).await? {
            let is_live = row.removed_at.is_none();
            // A damaged connector's raw alerts get the usual retention.
            let Some(connector) = unless_damaged(self.unseal(row))? else {
                continue;
            };
            let own = match proposed.get(&connector.name) {
                Some(proposal) if is_live => *proposal,
                _ => connector.settings.raw_retention,
            };
            if let Some(own) = own {
                retention.raw_by_connector_id.push((connector.id, own));
                if is_live {
                    retention.connectors.insert(connector.name, own);
                }
            }
        }
        Ok(retention)
    }
}
