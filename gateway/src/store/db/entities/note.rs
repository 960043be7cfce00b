//! An analyst's words on a job, such as why they saw its raw alert or overruled its verdict.

use sea_orm::entity::prelude::*;

use crate::domain::{JobId, NoteId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "notes")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: NoteId,
    pub job_id: JobId,
    pub author: String,
    /// The analyst's verdict, if the note overrules the engine's.
    pub verdict: Option<String>,
    pub reason: String,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
