//! Approvals for deep runs, and the names, addresses and hashes that link one file to another.

use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::{big_integer, boolean, text, text_null};

use crate::tables::{create, index};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let approvals = [
            text("alert_id"),
            text("job_id"),
            boolean("memory_dump"),
            boolean("egress"),
            text("reason"),
            text("asker"),
            text("state"),
            big_integer("expires_at"),
            text_null("decider"),
            text_null("run_id"),
            text("mac"),
        ];
        create(manager, "approvals", approvals).await?;
        index(manager, "approvals", &["alert_id"]).await?;

        let sightings = ["digest", "alert_id", "job_id"].map(text);
        create(manager, "sightings", sightings).await?;
        index(manager, "sightings", &["digest", "alert_id"]).await?;
        index(manager, "sightings", &["alert_id"]).await
    }
}
