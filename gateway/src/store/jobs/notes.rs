//! The reasons that analysts give. They are free text, so the audit trail holds only their ids.

use std::collections::HashMap;

use anyhow::Result;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use sentinelsandbox_engine::Verdict;

use crate::audit::{Actor, AuditFilter, Event};
use crate::domain::{JobId, Note, NoteId, TimelineEntry};
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::store::db::entities::note;
use crate::support::id::{made_at, new_id};
use crate::support::name::Name;

impl From<&note::Model> for Note {
    fn from(row: &note::Model) -> Self {
        let verdict = row.verdict.as_deref().and_then(Verdict::from_code);
        Self {
            at: made_at(&row.id),
            author: row.author.clone(),
            verdict,
            reason: row.reason.clone(),
        }
    }
}

impl Store {
    /// Records who is about to download a raw artifact, and why.
    pub async fn note_raw_download(
        &self,
        actor: &Actor,
        id: &JobId,
        name: &str,
        reason: &str,
    ) -> Result<()> {
        let change = self.change().await?;
        let note = add_note(&change.transaction, actor, id, None, reason).await?;
        let event = Event::RawDownloaded {
            artifact: Name::like(name),
            note,
        };
        change.commit(actor, [event.about(id)]).await
    }

    /// A job's latest audit entries, oldest first, each with the reason that was given.
    pub async fn timeline(&self, id: &JobId) -> Result<Vec<TimelineEntry>> {
        let about = AuditFilter {
            subject: Some(id.to_string()),
            ..AuditFilter::default()
        };
        let (entries, _) = self.audit_page(&about).await?;
        let notes = note::Entity::find()
            .filter(note::Column::JobId.eq(id))
            .all(&self.reader)
            .await?;
        let mut reasons: HashMap<_, _> = notes
            .into_iter()
            .map(|note| (note.id.to_string(), note.reason))
            .collect();
        let timeline = entries.into_iter().rev().map(|entry| TimelineEntry {
            reason: entry.detail["note"]
                .as_str()
                .and_then(|note| reasons.remove(note)),
            at: entry.at,
            actor: entry.actor,
            action: entry.action,
            detail: entry.detail,
        });
        Ok(timeline.collect())
    }
}

/// Stores an analyst's reason, and returns the note's id for the audit trail.
pub async fn add_note(
    transaction: &Transaction,
    actor: &Actor,
    job_id: &JobId,
    verdict: Option<Verdict>,
    reason: &str,
) -> Result<Name> {
    let reason = Note::checked_reason(reason)?;
    let id: NoteId = new_id();
    let row = note::Model {
        id: id.clone(),
        job_id: job_id.clone(),
        author: actor.to_string(),
        verdict: verdict.map(|verdict| verdict.code().to_owned()),
        reason,
    };
    note::Entity::insert(row.into_active_model())
        .exec_without_returning(transaction)
        .await?;
    Ok(Name::like(&id))
}
