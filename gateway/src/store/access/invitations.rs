//! The one-time links by which users set their own passwords.

use std::time::Duration;

use anyhow::Result;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, Select};

use crate::domain::{Token, UserId};
use crate::store::access::row_mac::RowMac;
use crate::store::audit::Change;
use crate::store::db::connection::Store;
use crate::store::db::entities::invitation::{Column, Entity, Model};
use crate::store::db::rows::delete_where;
use crate::store::db::time::{after, now};

impl Store {
    /// Whether a link exists and has not expired. It takes no lock.
    pub async fn has_invitation(&self, token: &Token) -> Result<bool> {
        Ok(live(token).one(&self.reader).await?.is_some())
    }
}

impl Change<'_> {
    /// A link's row, unless it has expired or was changed in the database.
    pub async fn invitation(&self, token: &Token) -> Result<Option<Model>> {
        let row = live(token).one(&self.transaction).await?;
        Ok(row.and_then(|row| row.if_genuine(self.identity)))
    }

    /// Adds a link for a user or, with none, for the first admin.
    pub async fn insert_invitation(
        &self,
        user_id: Option<UserId>,
        lifetime: Duration,
    ) -> Result<Token> {
        let token = Token::generate();
        let row = Model {
            id: token.digest(),
            user_id,
            expires_at: after(lifetime),
            mac: String::new(),
        };
        Entity::insert(row.with_mac(self.identity).into_active_model())
            .exec_without_returning(&self.transaction)
            .await?;
        Ok(token)
    }

    /// Deletes a user's links.
    pub async fn delete_invitations_of(&self, user_id: &UserId) -> Result<()> {
        delete_where::<Entity>(&self.transaction, Column::UserId.eq(user_id)).await?;
        Ok(())
    }

    /// Deletes the links that would make a first admin.
    pub async fn delete_first_admin_invitations(&self) -> Result<()> {
        delete_where::<Entity>(&self.transaction, Column::UserId.is_null()).await?;
        Ok(())
    }
}

fn live(token: &Token) -> Select<Entity> {
    Entity::find_by_id(token.digest()).filter(Column::ExpiresAt.gt(now()))
}
