//! Users, and the one-time links by which they set their own passwords.

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder, Select,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::audit::Change;
use super::entities::user::{Column, Entity, Model};
use super::entities::{invitation, session};
use super::proofs::Grant;
use super::{Store, after, time_of};
use crate::audit::{Actor, Event};
use crate::auth::password::Hashed;
use crate::auth::{Role, Token};
use crate::keys::Identity;
use crate::support::error::UserError;
use crate::support::id::new_id;
use crate::support::name::Name;

const INVITATION_LASTS: Duration = Duration::from_hours(24);

#[derive(Serialize, ToSchema)]
pub struct User {
    pub name: Name,
    pub role: Role,
    pub disabled: bool,
    /// Signs in at the identity provider, which also sets the role.
    pub sso: bool,
    pub has_password: bool,
    pub signed_in_at: Option<DateTime<Utc>>,
}

impl User {
    pub fn standing(&self) -> &'static str {
        match self {
            Self { disabled: true, .. } => "disabled",
            Self { sso: true, .. } => "single sign-on",
            Self {
                has_password: true, ..
            } => "password",
            _ => "invited",
        }
    }
}

impl From<Model> for User {
    fn from(row: Model) -> Self {
        Self {
            name: Name::like(&row.name),
            role: row.role,
            disabled: row.disabled,
            sso: row.sso_subject.is_some(),
            has_password: row.password_hash.is_some(),
            signed_in_at: row.signed_in_at.map(time_of),
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UserChange {
    pub role: Option<Role>,
    pub disabled: Option<bool>,
}

impl Store {
    pub async fn users(&self) -> Result<Vec<User>> {
        Ok(Entity::find()
            .order_by_asc(Column::Name)
            .all(&self.reader)
            .await?
            .into_iter()
            .map(User::from)
            .collect())
    }

    pub async fn add_user(&self, actor: &Actor, name: &Name, role: Role) -> Result<()> {
        let change = self.change().await?;
        let user = insert(&change, name, role).await?;
        change
            .commit(actor, [Event::UserAdded { role }.about(&user.name)])
            .await
    }

    pub async fn change_user(&self, actor: &Actor, name: &str, wanted: UserChange) -> Result<User> {
        let change = self.change().await?;
        let user = other_than(actor, named(&*change, &self.identity, name).await?)?;
        ensure!(
            user.sso_subject.is_none() || wanted.role.is_none_or(|role| role == user.role),
            UserError::conflict(
                "this user's role comes from the identity provider; change it there"
            )
        );
        let (role, disabled) = (
            wanted.role.unwrap_or(user.role),
            wanted.disabled.unwrap_or(user.disabled),
        );
        let user = save(
            &change,
            Model {
                role,
                disabled,
                ..user
            },
        )
        .await?;
        if disabled {
            shut_out(&change, &user).await?;
        }
        change
            .commit(
                actor,
                [Event::UserChanged { role, disabled }.about(&user.name)],
            )
            .await?;
        Ok(user.into())
    }

    pub async fn remove_user(&self, actor: &Actor, name: &str) -> Result<()> {
        let change = self.change().await?;
        // One whose row has been tampered with can still be removed.
        let user = other_than(actor, by_name(name).one(&*change).await?)?;
        shut_out(&change, &user).await?;
        Entity::delete_by_id(&user.id).exec(&*change).await?;
        change
            .commit(actor, [Event::UserRemoved.about(&user.name)])
            .await
    }

    /// Ends the user's sessions and earlier links.
    pub async fn set_password(&self, actor: &Actor, name: &str, password: Hashed) -> Result<()> {
        let change = self.change().await?;
        let user = replace_password(&change, local(&change, name).await?, password).await?;
        change
            .commit(actor, [Event::PasswordSet.about(&user.name)])
            .await
    }

    /// A link by which this user sets a password. It replaces any earlier one.
    pub async fn invite(&self, actor: &Actor, name: &str) -> Result<Token> {
        let change = self.change().await?;
        let user = local(&change, name).await?;
        ensure!(
            !user.disabled,
            UserError::conflict("this user is disabled; enable them first")
        );
        let token = add_invitation(&change, Some(user.id)).await?;
        change
            .commit(actor, [Event::UserInvited.about(&user.name)])
            .await?;
        Ok(token)
    }

    /// While there is no user, a link that makes the first admin.
    pub async fn invite_first_admin(&self) -> Result<Option<Token>> {
        let change = self.change().await?;
        if Entity::find().one(&*change).await?.is_some() {
            return Ok(None);
        }
        let token = add_invitation(&change, None).await?;
        change
            .commit(&Actor::Gateway, [Event::UserInvited.about("first-admin")])
            .await?;
        Ok(Some(token))
    }
}

/// Names are kept in lower case, so that no user can pass for another.
fn by_name(name: &str) -> Select<Entity> {
    Entity::find().filter(Column::Name.eq(Name::like(name).as_str().to_lowercase()))
}

pub(super) async fn named(
    database: &impl ConnectionTrait,
    identity: &Identity,
    name: &str,
) -> Result<Option<Model>> {
    Ok(by_name(name)
        .one(database)
        .await?
        .and_then(|user| user.if_genuine(identity)))
}

pub(super) async fn insert(change: &Change<'_>, name: &Name, role: Role) -> Result<Model> {
    ensure!(
        by_name(name.as_str()).one(&**change).await?.is_none(),
        UserError::conflict("there is a user of that name already")
    );
    // From now on, no link makes a first admin.
    invitation::Entity::delete_many()
        .filter(invitation::Column::UserId.is_null())
        .exec(&**change)
        .await?;
    let (id, name) = (new_id(), name.as_str().to_lowercase());
    let user = Model {
        id,
        name,
        role,
        password_hash: None,
        sso_subject: None,
        disabled: false,
        signed_in_at: None,
        proof: String::new(),
    };
    Ok(user
        .proved(change.identity)
        .into_active_model()
        .insert(&**change)
        .await?)
}

pub(super) async fn save(change: &Change<'_>, user: Model) -> Result<Model> {
    Ok(user
        .proved(change.identity)
        .into_active_model()
        .reset_all()
        .update(&**change)
        .await?)
}

pub(super) async fn replace_password(
    change: &Change<'_>,
    user: Model,
    password: Hashed,
) -> Result<Model> {
    shut_out(change, &user).await?;
    save(
        change,
        Model {
            password_hash: Some(password.0),
            ..user
        },
    )
    .await
}

pub(super) async fn shut_out(change: &Change<'_>, user: &Model) -> Result<()> {
    session::Entity::delete_many()
        .filter(session::Column::UserId.eq(&user.id))
        .exec(&**change)
        .await?;
    invitation::Entity::delete_many()
        .filter(invitation::Column::UserId.eq(&user.id))
        .exec(&**change)
        .await?;
    Ok(())
}

/// So the last admin cannot lock everyone out.
fn other_than(actor: &Actor, user: Option<Model>) -> Result<Model> {
    let user = user.ok_or(UserError::Missing("user; see the list of users"))?;
    ensure!(
        *actor != Actor::User(Name::like(&user.name)),
        UserError::conflict("ask another admin to change your own account")
    );
    Ok(user)
}

async fn local(change: &Change<'_>, name: &str) -> Result<Model> {
    let user = named(&**change, change.identity, name)
        .await?
        .ok_or(UserError::Missing("user; see the list of users"))?;
    ensure!(
        user.sso_subject.is_none(),
        UserError::conflict("this user signs in at the identity provider, and has no password")
    );
    Ok(user)
}

async fn add_invitation(change: &Change<'_>, user_id: Option<String>) -> Result<Token> {
    if let Some(id) = &user_id {
        invitation::Entity::delete_many()
            .filter(invitation::Column::UserId.eq(id))
            .exec(&**change)
            .await?;
    }
    let token = Token::generate();
    let row = invitation::Model {
        id: token.digest(),
        user_id,
        expires_at: after(INVITATION_LASTS),
        proof: String::new(),
    }
    .proved(change.identity);
    invitation::Entity::insert(row.into_active_model())
        .exec_without_returning(&**change)
        .await?;
    Ok(token)
}
