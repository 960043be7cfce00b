//! A one-time link to set a password, under the digest of its token.

use sea_orm::entity::prelude::*;

use crate::domain::UserId;

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "invitations")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: String,
    /// The invited user. A link that has none makes the first admin.
    pub user_id: Option<UserId>,
    pub expires_at: i64,
    /// A keyed digest of the row, so that a change made in the database shows.
    #[sea_orm(column_name = "proof")]
    pub mac: String,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
