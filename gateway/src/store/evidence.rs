//! A verdict's evidence, as readers get it.

use anyhow::{Result, ensure};
use sea_orm::EntityTrait;

use super::Store;
use super::entities::verdict;
use super::review::{add_note, find, raw_of};
use crate::audit::{Actor, Event};
use crate::evidence::{self, Attestation, INDICATORS, INPUT, REPORT, VERDICT};
use crate::support::error::UserError;
use crate::support::name::Name;

impl Store {
    /// The signed statement, and each sanitised artifact by its name.
    pub async fn evidence(
        &self,
        job_id: &str,
    ) -> Result<(Attestation, Vec<(&'static str, Vec<u8>)>)> {
        let job = self.job(job_id).await?;
        let row = verdict::Entity::find_by_id(&job.id)
            .one(&self.reader)
            .await?;
        let row = row.ok_or_else(|| UserError::conflict("this job has no verdict yet"))?;
        let (statement, signature) = row
            .statement
            .zip(row.signature)
            .ok_or(UserError::Missing("evidence"))?;
        let mut artifacts = vec![(VERDICT, row.judgement.into_bytes())];
        for name in [REPORT, INDICATORS] {
            artifacts.extend(
                self.artifact(job_id, name)
                    .await?
                    .map(|bytes| (name, bytes)),
            );
        }
        Ok((
            Attestation {
                statement,
                signature,
            },
            artifacts,
        ))
    }

    /// A job's input or a run's output, unsanitised. Who took it and why is recorded before it is returned.
    pub async fn raw_artifact(
        &self,
        actor: &Actor,
        job_id: &str,
        name: &str,
        reason: &str,
    ) -> Result<Vec<u8>> {
        ensure!(evidence::is_raw(name), UserError::Missing("raw artifact"));
        let job = find(&self.reader, job_id).await?;
        let raw = raw_of(&self.reader, &job).await?;
        let bytes = match (name, &job.analysis) {
            (INPUT, Some(_)) => self.open_file(&job.alert_id).await?.content,
            (INPUT, None) => {
                evidence::input_of_alert(&self.identity, &job.alert_id, &self.open_raw(&raw)?)?
            }
            _ => self
                .artifact(job_id, name)
                .await?
                .ok_or(UserError::Missing("raw artifact"))?,
        };
        let change = self.change().await?;
        let note = add_note(&change, actor, job_id, None, reason).await?;
        change
            .commit(
                actor,
                [Event::RawDownloaded {
                    artifact: Name::like(name),
                    note,
                }
                .about(job_id)],
            )
            .await?;
        Ok(bytes)
    }
}
