//! API tokens.

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder};
use serde::Serialize;

use super::entities::api_token::{Column, Entity, Model};
use super::proofs::Grant;
use super::{Store, now, time_of};
use crate::audit::{Actor, Event};
use crate::auth::{Role, Token};
use crate::support::error::UserError;
use crate::support::id::new_id;
use crate::support::name::Name;

#[derive(Serialize, utoipa::ToSchema)]
pub struct ApiToken {
    pub name: Name,
    pub role: Role,
    pub created_at: DateTime<Utc>,
}

impl From<Model> for ApiToken {
    fn from(row: Model) -> Self {
        Self {
            name: Name::like(&row.name),
            role: row.role,
            created_at: time_of(row.created_at),
        }
    }
}

impl Store {
    pub async fn create_token(&self, actor: &Actor, name: &Name, role: Role) -> Result<Token> {
        let change = self.change().await?;
        ensure!(
            Entity::find()
                .filter(Column::Name.eq(name.as_str()))
                .one(&*change)
                .await?
                .is_none(),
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
            proof: String::new(),
        }
        .proved(&self.identity);
        Entity::insert(row.into_active_model())
            .exec_without_returning(&*change)
            .await?;
        change
            .commit(actor, [Event::TokenCreated { role }.about(name.as_str())])
            .await?;
        Ok(token)
    }

    pub async fn revoke_token(&self, actor: &Actor, name: &str) -> Result<()> {
        let change = self.change().await?;
        let revoked = Entity::delete_many()
            .filter(Column::Name.eq(name))
            .exec(&*change)
            .await?;
        ensure!(
            revoked.rows_affected > 0,
            UserError::Missing("token; see the list of tokens")
        );
        change
            .commit(actor, [Event::TokenRevoked.about(name)])
            .await
    }

    pub async fn tokens(&self) -> Result<Vec<ApiToken>> {
        Ok(Entity::find()
            .order_by_asc(Column::Name)
            .all(&self.reader)
            .await?
            .into_iter()
            .map(ApiToken::from)
            .collect())
    }

    pub async fn api_token(&self, token: &Token) -> Result<Option<ApiToken>> {
        let row = Entity::find()
            .filter(Column::Digest.eq(token.digest()))
            .one(&self.reader)
            .await?;
        Ok(row
            .and_then(|row| row.if_genuine(&self.identity))
            .map(ApiToken::from))
    }
}
