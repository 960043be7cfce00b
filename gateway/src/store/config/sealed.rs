//! The `configuration` table: sealed JSON values, each under a name.

use anyhow::Result;
use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::keys::{KeyRing, SealPurpose};
use crate::store::db::entities::configuration::{Column, Entity, Model};
use crate::store::db::error::{name_damage, unless_damaged};

/// The value of this name, if there is one.
pub async fn read<T: DeserializeOwned>(
    database: &impl ConnectionTrait,
    keys: &KeyRing,
    id: &str,
) -> Result<Option<T>> {
    match Entity::find_by_id(id).one(database).await? {
        Some(row) => Ok(Some(unseal(keys, &row)?)),
        None => Ok(None),
    }
}

/// Adds a value, or replaces the one of its name.
pub async fn write(
    database: &impl ConnectionTrait,
    keys: &KeyRing,
    id: &str,
    value: &impl Serialize,
) -> Result<()> {
    let sealed_value = keys.seal(SealPurpose::Configuration, id, &serde_json::to_vec(value)?)?;
    Entity::insert(
        Model {
            id: id.to_owned(),
            sealed_value,
        }
        .into_active_model(),
    )
    .on_conflict(
        OnConflict::column(Column::Id)
            .update_column(Column::SealedValue)
            .to_owned(),
    )
    .exec_without_returning(database)
    .await?;
    Ok(())
}

/// Every value whose name starts with `prefix`, under the rest of its name, in order. A damaged
/// one is passed over.
pub async fn read_all<T: DeserializeOwned>(
    database: &impl ConnectionTrait,
    keys: &KeyRing,
    prefix: &str,
) -> Result<Vec<(String, T)>> {
    let rows = Entity::find()
        .filter(Column::Id.starts_with(prefix))
        .order_by_asc(Column::Id);
    let mut values = Vec::new();
    for row in rows.all(database).await? {
        if let Some(value) = unless_damaged(unseal(keys, &row))? {
            values.push((row.id.replacen(prefix, "", 1), value));
        }
    }
    Ok(values)
}

/// The rest of the name of each value that [`read_all`] passes over.
pub async fn damaged_names(
    database: &impl ConnectionTrait,
    keys: &KeyRing,
    prefix: &str,
) -> Result<Vec<String>> {
    let rows = Entity::find().filter(Column::Id.starts_with(prefix));
    let mut names = Vec::new();
    for row in rows.all(database).await? {
        if unless_damaged(unseal::<IgnoredAny>(keys, &row))?.is_none() {
            names.push(row.id.replacen(prefix, "", 1));
        }
    }
    Ok(names)
}

/// Deletes a value, and returns whether there was one.
pub async fn remove(database: &impl ConnectionTrait, id: &str) -> Result<bool> {
    Ok(Entity::delete_by_id(id).exec(database).await?.rows_affected > 0)
}

fn unseal<T: DeserializeOwned>(keys: &KeyRing, row: &Model) -> Result<T> {
    let json = keys.open(SealPurpose::Configuration, &row.id, &row.sealed_value);
    let value = json.and_then(|json| Ok(serde_json::from_slice(&json)?));
    name_damage(value, || format!("the setting `{}`", row.id))
}
