//! The audit trail. A change and its entries commit together, or not at all.

use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use futures_util::{Stream, stream};
use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ColumnTrait, ConnectionTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder, QuerySelect, QueryTrait,
};
use serde::Deserialize;

use super::entities::audit_entry::{Column, Entity, Model};
use super::entities::audit_head;
use super::{Lock, ROWS_PER_STATEMENT, Store, begin, insert_all, time_of};
use crate::audit::{Actor, Entry, Event, Head, Record, Verified, Verifier};
use crate::keys::Identity;

const HEAD: &str = "head";
const PAGE: usize = 100;

/// A transaction that can be committed only by saying who did what.
pub(super) struct Change<'a> {
    transaction: DatabaseTransaction,
    pub identity: &'a Identity,
}

impl Deref for Change<'_> {
    type Target = DatabaseTransaction;

    fn deref(&self) -> &DatabaseTransaction {
        &self.transaction
    }
}

impl Change<'_> {
    pub async fn commit(self, actor: &Actor, records: impl Into<Vec<Record>>) -> Result<()> {
        self.record(actor, records.into()).await?;
        Ok(self.transaction.commit().await?)
    }

    /// Appends entries ahead of the commit.
    pub async fn record(&self, actor: &Actor, mut records: Vec<Record>) -> Result<()> {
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
                last.map(|last| Head {
                    seq: last.seq,
                    hash: last.hash,
                })
                .unwrap_or_default()
            }
        };
        let entries = head.extend(actor, records, &self.identity.audit_key);
        insert_all(
            self,
            entries
                .into_iter()
                .map(|entry| Model::from(entry).into_active_model()),
        )
        .await?;
        write_head(self, self.identity, head).await
    }
}

#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    pub actor: Option<String>,
    pub action: Option<String>,
    pub subject: Option<String>,
    /// Only entries with a lower number: the `next` of the page before.
    pub before: Option<i64>,
}

impl Store {
    pub(super) async fn change(&self) -> Result<Change<'_>> {
        Ok(Change {
            transaction: begin(&self.writer, Some(Lock::Audit)).await?,
            identity: &self.identity,
        })
    }

    /// Records something that changes nothing else.
    pub async fn audit(&self, actor: &Actor, record: Record) -> Result<()> {
        self.change().await?.commit(actor, [record]).await
    }

    /// The newest entries first, and the number to go on from if there are more.
    pub async fn audit_page(&self, filter: &AuditFilter) -> Result<(Vec<Entry>, Option<i64>)> {
        let mut entries = Entity::find().apply_if(filter.before, |entries, seq| {
            entries.filter(Column::Seq.lt(seq))
        });
        for (column, wanted) in [
            (Column::Actor, &filter.actor),
            (Column::Action, &filter.action),
            (Column::Subject, &filter.subject),
        ] {
            entries = entries.apply_if(wanted.as_ref(), |entries, wanted| {
                entries.filter(column.eq(wanted))
            });
        }
        let mut rows = entries
            .order_by_desc(Column::Seq)
            .limit(PAGE as u64 + 1)
            .all(&self.reader)
            .await?;
        let next = rows
            .drain(PAGE.min(rows.len())..)
            .next()
            .map(|beyond| beyond.seq + 1);
        Ok((rows.into_iter().map(Entry::from).collect(), next))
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

    /// The next entries, oldest first. Numbers follow the order of commits, so a reader that goes on from the last one
    /// misses none.
    pub async fn audit_after(&self, seq: i64) -> Result<Vec<Entry>> {
        entries_after(&self.reader, seq).await
    }

    pub async fn last_audit_seq(&self) -> Result<i64> {
        Ok(Entity::find()
            .order_by_desc(Column::Seq)
            .one(&self.reader)
            .await?
            .map_or(0, |last| last.seq))
    }

    /// The inner error is a fault in the trail; the outer, in reading it.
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

async fn entries_after(database: &impl ConnectionTrait, seq: i64) -> Result<Vec<Entry>> {
    let next = Entity::find()
        .filter(Column::Seq.gt(seq))
        .order_by_asc(Column::Seq)
        .limit(ROWS_PER_STATEMENT as u64);
    Ok(next
        .all(database)
        .await?
        .into_iter()
        .map(Entry::from)
        .collect())
}

fn proof(identity: &Identity, head: &Head) -> String {
    identity.fingerprint(
        "the audit head",
        &[&head.seq.to_be_bytes(), head.hash.as_bytes()],
    )
}

async fn read_head(transaction: &DatabaseTransaction, identity: &Identity) -> Result<Option<Head>> {
    Ok(audit_head::Entity::find_by_id(HEAD)
        .one(transaction)
        .await?
        .and_then(|row| {
            Some(Head {
                seq: row.seq,
                hash: row.hash,
            })
            .filter(|head| proof(identity, head) == row.proof)
        }))
}

pub(super) async fn write_head(
    transaction: &DatabaseTransaction,
    identity: &Identity,
    head: Head,
) -> Result<()> {
    use audit_head::Column::{Hash, Id, Proof, Seq};
    let row = audit_head::Model {
        id: HEAD.to_owned(),
        proof: proof(identity, &head),
        seq: head.seq,
        hash: head.hash,
    };
    audit_head::Entity::insert(row.into_active_model())
        .on_conflict(
            OnConflict::column(Id)
                .update_columns([Seq, Hash, Proof])
                .to_owned(),
        )
        .exec_without_returning(transaction)
        .await?;
    Ok(())
}

impl From<Entry> for Model {
    fn from(
        Entry {
            seq,
            at,
            actor,
            action,
            subject,
            detail,
            previous,
            hash,
            signature,
        }: Entry,
    ) -> Self {
        let (at, detail) = (at.timestamp_millis(), detail.to_string());
        Self {
            seq,
            at,
            actor,
            action,
            subject,
            detail,
            previous,
            hash,
            signature,
        }
    }
}

impl From<Model> for Entry {
    fn from(
        Model {
            seq,
            at,
            actor,
            action,
            subject,
            detail,
            previous,
            hash,
            signature,
        }: Model,
    ) -> Self {
        let (at, detail) = (
            time_of(at),
            serde_json::from_str(&detail).unwrap_or_else(|_| detail.into()),
        );
        Self {
            seq,
            at,
            actor,
            action,
            subject,
            detail,
            previous,
            hash,
            signature,
        }
    }
}
