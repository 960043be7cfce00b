//! Someone who can sign in.

use sea_orm::entity::prelude::*;

use crate::domain::{Role, UserId};

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "users")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: UserId,
    pub name: String,
    pub role: Role,
    pub password_hash: Option<String>,
    pub sso_subject: Option<String>,
    pub disabled: bool,
    pub signed_in_at: Option<i64>,
    /// A keyed digest of the row, so that a change made in the database shows.
    #[sea_orm(column_name = "proof")]
    pub mac: String,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
