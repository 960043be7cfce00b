//! What keeps the queue and the outbox fair under load, and the store small.

use sea_orm_migration::prelude::*;

#[derive(DeriveMigrationName)]
pub struct Migration;

/// Each index holds only the rows that wait, so a job or a delivery that is done costs it nothing.
const STATEMENTS: [&str; 12] = [
    "ALTER TABLE jobs ADD COLUMN effort integer NOT NULL DEFAULT 0",
    "ALTER TABLE jobs ADD COLUMN rank integer NOT NULL DEFAULT 1",
    // A job that was claimed alone, or that is too large to be claimed with others, stays so.
    "UPDATE jobs SET effort = 2 WHERE state IN ('queued', 'running') AND (proposal IS NOT NULL \
     OR failures > 0 OR interruptions >= 3 \
     OR (SELECT length(sealed_alert) FROM raw_alerts WHERE raw_alerts.id = jobs.alert_id) > 65536)",
    "DROP INDEX jobs_by_state_connector_id_id",
    "CREATE INDEX jobs_of_alerts_waiting ON jobs (connector_id, effort, rank, id) \
     WHERE state = 'queued' AND analysis IS NULL AND twin IS NULL",
    "CREATE INDEX jobs_running ON jobs (worker) WHERE state = 'running'",
    "CREATE INDEX deliveries_untried ON deliveries (connector_id, destination, due_at) \
     WHERE state = 'pending' AND attempts = 0",
    "CREATE INDEX deliveries_under_way ON deliveries (connector_id, destination) \
     WHERE sender IS NOT NULL",
    "DROP INDEX deliveries_by_receipt_id",
    "CREATE INDEX deliveries_of_receipt ON deliveries (receipt_id) WHERE state = 'pending'",
    "CREATE TABLE probes (id integer NOT NULL PRIMARY KEY, filler text NOT NULL)",
    "INSERT INTO probes VALUES (1, '')",
];

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let database = manager.get_connection();
        for statement in STATEMENTS {
            database.execute_unprepared(statement).await?;
        }
        Ok(())
    }
}
