//! The database schema, for SQLite and PostgreSQL, as the steps that lead to it. A released step is never edited.
//! Times are Unix milliseconds.

#![deny(missing_docs)]

// A released migration is never edited, not even by the formatter.
#[rustfmt::skip]
mod m0001_alerts_and_queue;
#[rustfmt::skip]
mod m0002_console;
#[rustfmt::skip]
mod m0003_audit;
#[rustfmt::skip]
mod m0004_files;
#[rustfmt::skip]
mod m0005_advice;
mod m0006_twins;
mod m0007_triage;
mod m0008_load;
mod m0009_deep_runs;
#[rustfmt::skip]
mod tables;

pub use sea_orm_migration::MigratorTrait;
use sea_orm_migration::prelude::*;

/// Every step, in order. [`MigratorTrait::up`] applies those that a database lacks.
pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![
            Box::new(m0001_alerts_and_queue::Migration),
            Box::new(m0002_console::Migration),
            Box::new(m0003_audit::Migration),
            Box::new(m0004_files::Migration),
            Box::new(m0005_advice::Migration),
            Box::new(m0006_twins::Migration),
            Box::new(m0007_triage::Migration),
            Box::new(m0008_load::Migration),
            Box::new(m0009_deep_runs::Migration),
        ]
    }
}
