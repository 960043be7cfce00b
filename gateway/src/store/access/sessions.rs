//! Signed-in browsers. They are rows, so every gateway sees the same ones.

use std::time::Duration;

use anyhow::Result;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};

use crate::domain::{Token, UserId};
use crate::store::access::row_mac::RowMac;
use crate::store::audit::Change;
use crate::store::db::connection::Store;
use crate::store::db::entities::session::{Column, Entity, Model};
use crate::store::db::entities::user;
use crate::store::db::rows::delete_where;
use crate::store::db::time::{after, now};

impl Store {
    /// The account behind a session that has not expired.
    pub async fn session_account(&self, token: &Token) -> Result<Option<user::Model>> {
        let live = Entity::find_by_id(token.digest()).filter(Column::ExpiresAt.gt(now()));
        let session = live.one(&self.reader).await?;
        let Some(session) = session.and_then(|row| row.if_genuine(&self.identity)) else {
            return Ok(None);
        };
        let account = user::Entity::find_by_id(session.user_id)
            .one(&self.reader)
            .await?;
        Ok(account.and_then(|row| row.if_genuine(&self.identity)))
    }
}

impl Change<'_> {
    /// Starts a session, and notes the time of the sign-in on the account.
    pub async fn start_session(
        &self,
        mut account: user::Model,
        lifetime: Duration,
    ) -> Result<Token> {
        account.signed_in_at = Some(now());
        let account = self.save_account(account).await?;
        let token = Token::generate();
        let session = Model {
            id: token.digest(),
            user_id: account.id,
            expires_at: after(lifetime),
            mac: String::new(),
        };
        Entity::insert(session.with_mac(self.identity).into_active_model())
            .exec_without_returning(&self.transaction)
            .await?;
        Ok(token)
    }

    /// Ends one session.
    pub async fn end_session(&self, token: &Token) -> Result<()> {
        Entity::delete_by_id(token.digest())
            .exec(&self.transaction)
            .await?;
        Ok(())
    }

    /// Ends all of a user's sessions.
    pub async fn end_sessions_of(&self, user_id: &UserId) -> Result<()> {
        delete_where::<Entity>(&self.transaction, Column::UserId.eq(user_id)).await?;
        Ok(())
    }
}
