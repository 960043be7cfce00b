//! API tokens.

use anyhow::{Result, ensure};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder};

use crate::audit::{Actor, Event};
use crate::domain::{ApiToken, Role, Token};
use crate::store::access::row_mac::RowMac;
use crate::store::db::connection::Store;
use crate::store::db::entities::api_token::{Column, Entity, Model};
use crate::store::db::time::{after, now, time_of};
use crate::support::error::UserError;
use crate::support::id::new_id;
use crate::support::name::Name;
use crate::support::values::Span;

const LONGEST_LIFE: Span = Span::hours(3660 * 24);

impl From<Model> for ApiToken {
    fn from(row: Model) -> Self {
        Self {
            name: Name::like(&row.name),
            role: row.role,
            created_at: time_of(row.created_at),
            expires_at: row.expires_at.map(time_of),
        }
    }
}

impl Store {
    /// Adds a token, and returns its secret. Only a digest of that is stored.
    pub async fn create_token(
        &self,
        actor: &Actor,
        name: &Name,
        role: Role,
        expires_in: Option<Span>,
    ) -> Result<Token> {
        ensure!(
            expires_in.is_none_or(|life| !life.0.is_zero() && life.0 <= LONGEST_LIFE.0),
            UserError::invalid(format!(
                "a token expires in over 0s and at most {LONGEST_LIFE}, or never"
            ))
        );
        let change = self.change().await?;
        let namesake = Entity::find()
            .filter(Column::Name.eq(name.as_str()))
            .one(&change.transaction)
            .await?;
        ensure!(
            namesake.is_none(),
            UserError::conflict(
                "there is a token of that name already; choose another, or revoke it first"
            )
        );
        let token = Token::generate();
        let row = Model {
            id: new_id(),
            name: name.to_string(),
            role,
            digest: token.digest(),
            created_at: now(),
            expires_at: expires_in.map(|life| after(life.0)),
            mac: String::new(),
        }
        .with_mac(&self.identity);
        Entity::insert(row.into_active_model())
            .exec_without_returning(&change.transaction)
            .await?;
        change
            .commit(
                actor,
                [Event::TokenCreated { role, expires_in }.about(name.as_str())],
            )
            .await?;
        Ok(token)
    }

    /// Deletes the token of this name.
    pub async fn revoke_token(&self, actor: &Actor, name: &str) -> Result<()> {
        let change = self.change().await?;
        let revoked = Entity::delete_many()
            .filter(Column::Name.eq(name))
            .exec(&change.transaction)
            .await?;
        ensure!(
            revoked.rows_affected > 0,
            UserError::Missing("token; see the list of tokens")
        );
        change
            .commit(actor, [Event::TokenRevoked.about(name)])
            .await
    }

    /// Every token, by name.
    pub async fn tokens(&self) -> Result<Vec<ApiToken>> {
        Ok(Entity::find()
            .order_by_asc(Column::Name)
            .all(&self.reader)
            .await?
            .into_iter()
            .map(ApiToken::from)
            .collect())
    }

    /// The token with this secret, unless it has expired or was changed in the database.
    pub async fn api_token(&self, token: &Token) -> Result<Option<ApiToken>> {
        let row = Entity::find()
            .filter(Column::Digest.eq(token.digest()))
            .one(&self.lookup)
            .await?;
        Ok(row
            .and_then(|row| row.if_genuine(&self.identity))
            .map(ApiToken::from)
            .filter(|token| !token.has_expired()))
    }
}
