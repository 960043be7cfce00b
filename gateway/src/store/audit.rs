//! The audit trail's rows. A change and its entries commit together, or not at all.

use anyhow::{Context, Result, ensure};
use futures_util::{Stream, stream};
use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
    QuerySelect,
};

use crate::audit::{
    Actor, AuditEntry, AuditFilter, AuditHead, AuditRecord, Event, Verified, Verifier,
};
use crate::keys::Identity;
use crate::store::db::connection::{Lock, Store, begin};
use crate::store::db::database::Transaction;
use crate::store::db::entities::audit_entry::{Column, Entity, Model};
use crate::store::db::entities::audit_head;
use crate::store::db::rows::ROWS_PER_STATEMENT;
use crate::store::db::time::time_of;
use crate::store::db::writes::insert_all;

const HEAD: &str = "head";
const PAGE: usize = 100;

/// A transaction that can be committed only by saying who did what. It holds the audit lock, so
/// changes happen one at a time.
pub struct Change<'a> {
    pub(in crate::store) transaction: Transaction,
    pub(in crate::store) identity: &'a Identity,
}

impl Change<'_> {
    /// Commits the change together with these entries.
    pub async fn commit(self, actor: &Actor, records: impl Into<Vec<AuditRecord>>) -> Result<()> {
        self.record(actor, records.into()).await?;
        Ok(self.transaction.commit().await?)
    }

    /// Appends entries ahead of the commit.
    pub(in crate::store) async fn record(
        &self,
        actor: &Actor,
        mut records: Vec<AuditRecord>,
    ) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let mut head = match read_head(&self.transaction, self.identity).await? {
            Some(head) => head,
            // Work must go on, but a new head must not cover up what happened to the old one.
            None => {
                tracing::error!("the audit trail's head is missing or forged; run `audit verify`");
                records.insert(0, Event::HeadLost.about("audit"));
                let last = Entity::find()
                    .order_by_desc(Column::Seq)
                    .one(&self.transaction)
                    .await?;
                last.map(|last| AuditHead {
                    seq: last.seq,
                    hash: last.hash,
                })
                .unwrap_or_default()
            }
        };
        let entries = head.extend(actor, records, &self.identity.audit_key);
        let rows = entries
            .into_iter()
            .map(|entry| Model::from(entry).into_active_model());
        insert_all(&self.transaction, rows).await?;
        write_head(&self.transaction, self.identity, head).await
    }
}

impl Store {
    /// Starts an audited transaction.
    pub async fn change(&self) -> Result<Change<'_>> {
        Ok(Change {
            transaction: begin(&self.writer, Some(Lock::Audit)).await?,
            identity: &self.identity,
        })
    }

    /// Records something that changes nothing else.
    pub async fn audit(&self, actor: &Actor, record: AuditRecord) -> Result<()> {
        self.change().await?.commit(actor, [record]).await
    }

    /// A page of entries, the newest first, and the number to go on from if there are more.
    pub async fn audit_page(&self, filter: &AuditFilter) -> Result<(Vec<AuditEntry>, Option<i64>)> {
        let mut entries = Entity::find();
        if let Some(seq) = filter.before {
            entries = entries.filter(Column::Seq.lt(seq));
        }
        if let Some(from) = filter.from {
            entries = entries.filter(Column::At.gte(from.start().timestamp_millis()));
        }
        if let Some(to) = filter.to {
            entries = entries.filter(Column::At.lt(to.end().timestamp_millis()));
        }
        for (column, wanted) in [
            (Column::Actor, &filter.actor),
            (Column::Action, &filter.action),
            (Column::Subject, &filter.subject),
        ] {
            if let Some(wanted) = wanted {
                entries = entries.filter(column.eq(wanted));
            }
        }
        let mut rows = entries
            .order_by_desc(Column::Seq)
            .limit(PAGE as u64 + 1)
            .all(&self.reader)
            .await?;
        let next = rows.get(PAGE).map(|beyond| beyond.seq + 1);
        rows.truncate(PAGE);
        Ok((rows.into_iter().map(AuditEntry::from).collect(), next))
    }

    /// The whole trail as JSON Lines, a piece at a time.
    pub fn audit_lines(self) -> impl Stream<Item = Result<String>> {
        stream::try_unfold((self, i64::MIN), async |(store, seen): (Self, i64)| {
            let entries = store.audit_after(seen).await?;
            let lines = entries
                .iter()
                .map(|entry| Ok(serde_json::to_string(entry)? + "\n"))
                .collect::<Result<String>>()?;
            Ok(entries.last().map(|last| (lines, (store, last.seq))))
        })
    }

    /// The entries after this one, oldest first. Numbers follow the order of commits, so a reader
    /// that goes on from its last entry misses none.
    pub async fn audit_after(&self, seq: i64) -> Result<Vec<AuditEntry>> {
        entries_after(&self.reader, seq).await
    }

    /// The number of the newest entry, or 0.
    pub async fn last_audit_seq(&self) -> Result<i64> {
        Ok(Entity::find()
            .order_by_desc(Column::Seq)
            .one(&self.reader)
            .await?
            .map_or(0, |last| last.seq))
    }

    /// Checks the whole trail. The inner error is a fault in the trail, and the outer one a failure
    /// to read it.
    pub async fn verify_audit(&self) -> Result<Result<Verified>> {
        let snapshot = self.snapshot().await?;
        let mut verifier = Verifier::new(self.identity.audit_key.verifying_key());
        let mut entries = entries_after(&snapshot, i64::MIN).await?;
        while let Some(last) = entries.last() {
            if let Err(fault) = entries.iter().try_for_each(|entry| verifier.read(entry)) {
                return Ok(Err(fault));
            }
            entries = entries_after(&snapshot, last.seq).await?;
        }
        let head = read_head(&snapshot, &self.identity).await?;
        Ok(verifier.finish().and_then(|verified| {
            let head = head.context("the record of the trail's end is missing or forged")?;
            let found = verified.head.seq;
            ensure!(
                head == verified.head,
                "the trail ends at entry {found}, not {}: entries were removed",
                head.seq
            );
            Ok(verified)
        }))
    }
}

async fn entries_after(database: &impl ConnectionTrait, seq: i64) -> Result<Vec<AuditEntry>> {
    let next = Entity::find()
        .filter(Column::Seq.gt(seq))
        .order_by_asc(Column::Seq)
        .limit(ROWS_PER_STATEMENT as u64);
    Ok(next
        .all(database)
        .await?
        .into_iter()
        .map(AuditEntry::from)
        .collect())
}

fn head_mac(identity: &Identity, head: &AuditHead) -> String {
    identity.fingerprint(
        "the audit head",
        &[&head.seq.to_be_bytes(), head.hash.as_bytes()],
    )
}

async fn read_head(transaction: &Transaction, identity: &Identity) -> Result<Option<AuditHead>> {
    let Some(row) = audit_head::Entity::find_by_id(HEAD)
        .one(transaction)
        .await?
    else {
        return Ok(None);
    };
    let head = AuditHead {
        seq: row.seq,
        hash: row.hash,
    };
    if head_mac(identity, &head) != row.mac {
        return Ok(None);
    }
    Ok(Some(head))
}

/// Records where the trail ends.
pub async fn write_head(
    transaction: &Transaction,
    identity: &Identity,
    head: AuditHead,
) -> Result<()> {
    use audit_head::Column::{Hash, Id, Mac, Seq};
    let row = audit_head::Model {
        id: HEAD.to_owned(),
        mac: head_mac(identity, &head),
        seq: head.seq,
        hash: head.hash,
    };
    audit_head::Entity::insert(row.into_active_model())
        .on_conflict(
            OnConflict::column(Id)
                .update_columns([Seq, Hash, Mac])
                .to_owned(),
        )
        .exec_without_returning(transaction)
        .await?;
    Ok(())
}

impl From<AuditEntry> for Model {
    fn from(entry: AuditEntry) -> Self {
        Self {
            seq: entry.seq,
            at: entry.at.timestamp_millis(),
            actor: entry.actor,
            action: entry.action,
            subject: entry.subject,
            detail: entry.detail.to_string(),
            previous: entry.previous,
            hash: entry.hash,
            signature: entry.signature,
        }
    }
}

impl From<Model> for AuditEntry {
    fn from(row: Model) -> Self {
        // A detail that is not JSON is kept as text, so that the verifier can report its entry.
        let detail = serde_json::from_str(&row.detail).unwrap_or_else(|_| row.detail.into());
        Self {
            seq: row.seq,
            at: time_of(row.at),
            actor: row.actor,
            action: row.action,
            subject: row.subject,
            detail,
            previous: row.previous,
            hash: row.hash,
            signature: row.signature,
        }
    }
}
