//! What a team needs to work its queue: owners, every rule's site, several destinations, and tokens
//! that expire.

use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::{big_integer_null, integer, integer_null, text, text_null};

use crate::tables::index;

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        listings(manager).await?;
        rule_sites(manager).await?;
        deliveries(manager).await?;
        add_column(manager, "api_tokens", big_integer_null("expires_at")).await
    }
}

/// The store fills the new columns from each verdict, in the rows whose `event_at` is null. Until
/// then a job counts as open, with a medium priority.
async fn listings(manager: &SchemaManager<'_>) -> Result<(), DbErr> {
    for column in [
        big_integer_null("event_at"),
        text_null("event_key"),
        integer_null("status"),
        text_null("owner"),
        text_null("suppression_id"),
    ] {
        add_column(manager, "listings", column).await?;
    }
    let statements = [
        "DROP INDEX listings_by_rule_host_route_target_verdict_id",
        "ALTER TABLE listings DROP COLUMN rule",
        "ALTER TABLE listings DROP COLUMN host",
        "ALTER TABLE listings DROP COLUMN route",
        "ALTER TABLE listings DROP COLUMN target",
        "UPDATE listings SET urgency = urgency + 220",
        "UPDATE campaigns SET urgency = urgency + 220",
        "CREATE INDEX listings_to_fill ON listings (id) WHERE event_at IS NULL",
        "CREATE INDEX listings_suppressed ON listings (suppression_id) WHERE suppression_id IS NOT NULL",
    ];
    run(manager, &statements).await?;
    index(manager, "listings", &["event_key", "id"]).await
}

async fn rule_sites(manager: &SchemaManager<'_>) -> Result<(), DbErr> {
    let mut table = Table::create();
    table
        .table("rule_sites")
        .col(text("job_id"))
        .col(integer("position"));
    let site = ["host", "route", "rule", "target", "nature"];
    for column in site {
        table.col(text(column));
    }
    table.primary_key(Index::create().col("job_id").col("position"));
    manager.create_table(table).await?;
    index(manager, "rule_sites", &[&site[..], &["job_id"]].concat()).await
}

/// A delivery had its job's id, and went to the connector's one destination.
async fn deliveries(manager: &SchemaManager<'_>) -> Result<(), DbErr> {
    let statements = [
        "ALTER TABLE deliveries ADD COLUMN job_id text NOT NULL DEFAULT ''",
        "ALTER TABLE deliveries ADD COLUMN destination text NOT NULL DEFAULT 'default'",
        "UPDATE deliveries SET job_id = id",
        "DROP INDEX deliveries_by_state_connector_id_due_at",
    ];
    run(manager, &statements).await?;
    let lane = ["state", "connector_id", "destination", "due_at"];
    index(manager, "deliveries", &lane).await?;
    index(manager, "deliveries", &["job_id"]).await
}

async fn add_column(
    manager: &SchemaManager<'_>,
    table: &'static str,
    column: ColumnDef,
) -> Result<(), DbErr> {
    let change = Table::alter().table(table).add_column(column).to_owned();
    manager.alter_table(change).await
}

async fn run(manager: &SchemaManager<'_>, statements: &[&str]) -> Result<(), DbErr> {
    for statement in statements {
        manager
            .get_connection()
            .execute_unprepared(statement)
            .await?;
    }
    Ok(())
}
