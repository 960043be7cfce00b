//! Users' accounts.

use anyhow::Result;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, Select,
};

use crate::domain::{Role, User, UserId};
use crate::store::access::row_mac::RowMac;
use crate::store::audit::Change;
use crate::store::db::connection::Store;
use crate::store::db::entities::user::{Column, Entity, Model};
use crate::store::db::time::time_of;
use crate::support::id::new_id;
use crate::support::name::Name;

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

impl Store {
    /// Every user, by name.
    pub async fn users(&self) -> Result<Vec<User>> {
        let rows = Entity::find()
            .order_by_asc(Column::Name)
            .all(&self.reader)
            .await?;
        Ok(rows.into_iter().map(User::from).collect())
    }

    /// The account of this name, unless it was changed in the database.
    pub async fn account(&self, name: &str) -> Result<Option<Model>> {
        let row = named(name).one(&self.reader).await?;
        Ok(row.and_then(|row| row.if_genuine(&self.identity)))
    }
}

impl Change<'_> {
    /// The account of this name, unless it was changed in the database.
    pub async fn account(&self, name: &str) -> Result<Option<Model>> {
        let row = self.unchecked_account(name).await?;
        Ok(row.and_then(|row| self.genuine_account(row)))
    }

    /// The account of this name, even if it was changed in the database.
    pub async fn unchecked_account(&self, name: &str) -> Result<Option<Model>> {
        Ok(named(name).one(&self.transaction).await?)
    }

    /// The account for an identity provider's subject, even if it was changed in the database.
    pub async fn unchecked_sso_account(&self, subject: &str) -> Result<Option<Model>> {
        let rows = Entity::find().filter(Column::SsoSubject.eq(subject));
        Ok(rows.one(&self.transaction).await?)
    }

    /// The same account, unless it was changed in the database.
    pub fn genuine_account(&self, unchecked: Model) -> Option<Model> {
        unchecked.if_genuine(self.identity)
    }

    /// Whether there is any user at all.
    pub async fn has_accounts(&self) -> Result<bool> {
        Ok(Entity::find().one(&self.transaction).await?.is_some())
    }

    /// Adds an account that has no way to sign in yet.
    pub async fn insert_account(&self, name: &Name, role: Role) -> Result<Model> {
        let account = Model {
            id: new_id(),
            name: name.as_str().to_lowercase(),
            role,
            password_hash: None,
            sso_subject: None,
            disabled: false,
            signed_in_at: None,
            mac: String::new(),
        };
        let row = account.with_mac(self.identity).into_active_model();
        Ok(row.insert(&self.transaction).await?)
    }

    /// Writes an account back.
    pub async fn save_account(&self, account: Model) -> Result<Model> {
        let row = account.with_mac(self.identity).into_active_model();
        Ok(row.reset_all().update(&self.transaction).await?)
    }

    /// Deletes an account.
    pub async fn delete_account(&self, id: &UserId) -> Result<()> {
        Entity::delete_by_id(id.clone())
            .exec(&self.transaction)
            .await?;
        Ok(())
    }
}

/// The query for a name. Names are kept in lower case, so that no user can pass for another.
fn named(name: &str) -> Select<Entity> {
    Entity::find().filter(Column::Name.eq(Name::like(name).as_str().to_lowercase()))
}
