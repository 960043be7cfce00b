//! Closes, reopens, assigns, annotates and overrules jobs. Each job gets an audit entry of its own.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Result, ensure};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use sentinelsandbox_engine::Verdict;

use super::addressing::{News, follow_up, send_now};
use crate::audit::{Actor, Event};
use crate::domain::{Act, JobId, JobRecord, Nature, Note, Triage, Urgency, Work, overruled};
use crate::store::audit::Change;
use crate::store::db::connection::Store;
use crate::store::db::entities::{delivery, listing, user};
use crate::store::db::rows::by_key;
use crate::store::jobs::notes::add_note;
use crate::store::jobs::records::read_readable_jobs;
use crate::store::reports::index::Relisting;
use crate::support::error::UserError;
use crate::support::name::Name;

/// The most jobs in one transaction. It holds the write lock, and must not hold up intake for long.
const BATCH: usize = 200;

/// How an analyst came to act on some jobs.
#[derive(Clone, Copy, PartialEq)]
pub enum Chosen {
    OneByOne,
    /// By a search or a campaign, so they may not have seen each.
    Together,
}

impl Store {
    /// Records an analyst's verdict on one job. The engine's stays as it is.
    pub async fn overrule(
        &self,
        actor: &Actor,
        id: &JobId,
        verdict: Verdict,
        reason: &str,
    ) -> Result<()> {
        let choices = self.job(id).await?.kind.overruling_choices();
        ensure!(
            choices.contains(&verdict),
            UserError::invalid(format!(
                "`verdict` must be one of: {}",
                choices.map(Verdict::code).join(", ")
            ))
        );
        let work = Work {
            act: Act::Overrule(verdict),
            note: Some(reason.to_owned()),
        };
        let changed = self
            .work(actor, std::slice::from_ref(id), &work, Chosen::OneByOne)
            .await?;
        ensure!(
            changed > 0,
            UserError::conflict("this job has no verdict yet")
        );
        Ok(())
    }

    /// Does one piece of work on each of these jobs that it applies to, and counts those. It commits
    /// in batches, so a failure can leave it done in part.
    pub async fn work(
        &self,
        actor: &Actor,
        ids: &[JobId],
        work: &Work,
        chosen: Chosen,
    ) -> Result<usize> {
        if work.needs_note() || work.note.is_some() {
            Note::checked_reason(work.note.as_deref().unwrap_or_default())?;
        }
        if let Act::Assign(Some(owner)) = &work.act {
            let user = user::Entity::find().filter(user::Column::Name.eq(owner.as_str()));
            let is_user = user.one(&self.reader).await?.is_some();
            ensure!(is_user, UserError::invalid("`owner` must be a user's name"));
        }
        let mut changed = 0;
        for ids in ids.chunks(BATCH) {
            changed += self.work_on_batch(actor, ids, work, chosen).await?;
        }
        Ok(changed)
    }

    async fn work_on_batch(
        &self,
        actor: &Actor,
        ids: &[JobId],
        work: &Work,
        chosen: Chosen,
    ) -> Result<usize> {
        let change = self.change().await?;
        let transaction = &change.transaction;
        let listings = listing::Entity::find().filter(listing::Column::Id.is_in(ids));
        let mut listings = by_key(listings.all(transaction).await?, |listing| &listing.id);
        let mut changes = Vec::new();
        let mut records = Vec::new();
        for job in read_readable_jobs(transaction, ids).await? {
            if chosen == Chosen::Together && work.dismisses() && job.worked_on_a_twin() {
                continue;
            }
            let Some(earlier) = listings.remove(&job.id) else {
                continue;
            };
            let Some(later) = after(&work.act, &job, &earlier) else {
                continue;
            };
            records.push(change.note_work(actor, &job, work).await?.about(&job.id));
            changes.push(Relisting { earlier, later });
        }
        change.relist(&changes).await?;
        if matches!(work.act, Act::Overrule(_)) {
            self.announce_overrulings(&change, &changes).await?;
        }
        change.commit(actor, records).await?;
        Ok(changes.len())
    }

    async fn announce_overrulings(&self, change: &Change<'_>, all: &[Relisting]) -> Result<()> {
        let transaction = &change.transaction;
        let mut by_connector = HashMap::new();
        for Relisting { later, .. } in all {
            let addressees = match by_connector.entry(&later.connector_id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(self.addressees(transaction, &later.connector_id).await?)
                }
            };
            let news = News {
                connector_id: &later.connector_id,
                about: &later.id,
                urgency: Urgency(later.urgency),
                carrier: &later.id,
            };
            follow_up(transaction, addressees, news).await?;
        }
        let ids = all.iter().map(|it| &it.later.id);
        send_now(transaction, delivery::Column::JobId.is_in(ids)).await
    }
}

impl Change<'_> {
    /// Stores the analyst's note and any verdict of theirs, and gives the audit trail's event.
    async fn note_work(&self, actor: &Actor, job: &JobRecord, work: &Work) -> Result<Event> {
        let text = work.note.as_deref();
        let add = async |verdict| {
            add_note(
                &self.transaction,
                actor,
                &job.id,
                verdict,
                text.unwrap_or_default(),
            )
            .await
        };
        let optional_note = async || -> Result<Option<Name>> {
            match text {
                Some(_) => Ok(Some(add(None).await?)),
                None => Ok(None),
            }
        };
        Ok(match &work.act {
            Act::Close => Event::Closed {
                note: optional_note().await?,
            },
            Act::Reopen => Event::Reopened {
                note: optional_note().await?,
            },
            Act::Note => Event::Noted {
                note: optional_note().await?,
            },
            Act::Assign(owner) => Event::Assigned {
                owner: owner.clone(),
                note: optional_note().await?,
            },
            Act::Overrule(verdict) => {
                if let Some(judgement) = job.judgement() {
                    self.index_nature(&job.id, Nature::of(&overruled(judgement, *verdict)))
                        .await?;
                }
                Event::Overruled {
                    verdict: *verdict,
                    note: add(Some(*verdict)).await?,
                }
            }
        })
    }
}

/// A job's listing after an act, unless the act does not apply to it.
fn after(act: &Act, job: &JobRecord, listing: &listing::Model) -> Option<listing::Model> {
    let moved_to = |triage| (listing.triage() != triage).then(|| listing.with_triage(triage));
    match act {
        Act::Close => moved_to(Triage::Closed),
        Act::Reopen => moved_to(Triage::Open),
        Act::Note => Some(listing.clone()),
        Act::Assign(owner) => Some(listing::Model {
            owner: owner.as_ref().map(Name::to_string),
            ..listing.clone()
        }),
        Act::Overrule(verdict) if job.kind.overruling_choices().contains(verdict) => {
            let restated = listing.restated(&job.alert, &overruled(job.judgement()?, *verdict));
            let triage = if verdict.is_cleared() {
                Triage::Closed
            } else {
                Triage::Open
            };
            Some(restated.with_triage(triage))
        }
        Act::Overrule(_) => None,
    }
}
