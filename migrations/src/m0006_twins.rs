//! The jobs that replay an alert on a twin, and what each alert has done there.

use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::{text, text_null};

use crate::tables::{create, index};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let jobs = Table::alter()
            .table("jobs")
            .add_column(text_null("twin"))
            .to_owned();
        manager.alter_table(jobs).await?;
        // It is partial, so that a job which is not a twin's costs no more to write.
        let queue = "CREATE INDEX jobs_of_twins ON jobs (state, due_at, id) WHERE twin IS NOT NULL";
        manager.get_connection().execute_unprepared(queue).await?;

        let asked = ["alert_id", "receipt_id", "twin", "twin_job_id"].map(text);
        let answered = ["image", "result", "route", "parameter", "class"].map(text_null);
        create(manager, "twin_replays", asked.into_iter().chain(answered)).await?;
        index(manager, "twin_replays", &["alert_id"]).await?;
        index(manager, "twin_replays", &["receipt_id", "result"]).await?;
        index(manager, "twin_replays", &["class"]).await
    }
}
