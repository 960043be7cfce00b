//! Connectors, with their secrets and settings sealed.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use sea_orm::sea_query::Expr;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder, QuerySelect, QueryTrait, Select, Set,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entities::connector::{Column, Entity, Model};
use super::entities::delivery;
use super::{DeliveryState, Store, now};
use crate::audit::{Actor, Event};
use crate::connector::{ConnectorSettings, StoredConnector};
use crate::keys::Purpose;
use crate::support::error::UserError;
use crate::support::name::Name;

/// How long a gateway may use a connector that it has read. A change waits this out before it reports success, so a
/// revoked secret is then dead on every gateway, and yet a webhook costs no read.
pub const CONNECTOR_LEASE: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
struct Sealed {
    secrets: Vec<String>,
    settings: ConnectorSettings,
}

impl Store {
    pub async fn add_connector(&self, actor: &Actor, new: &StoredConnector) -> Result<()> {
        let change = self.change().await?;
        ensure!(
            named(&new.name).one(&*change).await?.is_none(),
            UserError::conflict(format!("there is a connector named {} already", new.name))
        );
        let row = Model {
            id: new.id.clone(),
            name: new.name.clone(),
            kind: new.kind.clone(),
            sealed_settings: self.seal(new)?,
            revision: new.revision,
            created_at: now(),
            removed_at: None,
        };
        Entity::insert(row.into_active_model())
            .exec_without_returning(&*change)
            .await?;
        change
            .commit(
                actor,
                [Event::ConnectorAdded {
                    kind: Name::like(&new.kind),
                }
                .about(&new.name)],
            )
            .await
    }

    pub async fn connector(&self, name: &str) -> Result<Option<StoredConnector>> {
        named(name)
            .one(&self.reader)
            .await?
            .map(|row| self.unseal(row))
            .transpose()
    }

    pub async fn connectors(&self) -> Result<Vec<StoredConnector>> {
        let rows = live().order_by_asc(Column::Name).all(&self.reader).await?;
        rows.into_iter().map(|row| self.unseal(row)).collect()
    }

    pub(super) async fn has_destination(
        &self,
        database: &impl ConnectionTrait,
        id: &str,
    ) -> Result<bool> {
        let connector = live()
            .filter(Column::Id.eq(id))
            .one(database)
            .await?
            .map(|row| self.unseal(row))
            .transpose()?;
        Ok(connector.is_some_and(|connector| connector.settings.destination.is_some()))
    }

    /// Replaces each setting that `changes` names.
    pub async fn change_connector(
        &self,
        actor: &Actor,
        name: &str,
        changes: &Value,
    ) -> Result<StoredConnector> {
        self.edit_connector(actor, name, |connector| {
            let before = std::mem::take(&mut connector.settings);
            connector.settings = before.changed(changes)?;
            Ok(Event::ConnectorChanged {
                settings: before.differences(&connector.settings),
            })
        })
        .await
    }

    pub async fn rotate_secret(
        &self,
        actor: &Actor,
        name: &str,
        revoke_old: bool,
    ) -> Result<StoredConnector> {
        self.edit_connector(actor, name, |connector| {
            connector.rotate(revoke_old);
            Ok(Event::SecretRotated {
                old_revoked: revoke_old,
            })
        })
        .await
    }

    /// Its credentials are erased. Its waiting alerts are still judged, and its verdicts stay for their retention.
    pub async fn remove_connector(&self, actor: &Actor, name: &str) -> Result<()> {
        self.edit_connector(actor, name, |connector| {
            let raw_retention = connector.settings.raw_retention;
            (connector.secrets, connector.settings) = (
                Vec::new(),
                ConnectorSettings {
                    raw_retention,
                    ..Default::default()
                },
            );
            Ok(Event::ConnectorRemoved)
        })
        .await
        .map(drop)
    }

    async fn edit_connector(
        &self,
        actor: &Actor,
        name: &str,
        edit: impl FnOnce(&mut StoredConnector) -> Result<Event, UserError>,
    ) -> Result<StoredConnector> {
        let change = self.change().await?;
        let row = named(name)
            .one(&*change)
            .await?
            .ok_or(UserError::Missing("connector"))?;
        let mut edited = self.unseal(row.clone())?;
        let event = edit(&mut edited)?;
        let is_removed = matches!(event, Event::ConnectorRemoved);
        edited.revision += 1;
        let mut row = row.into_active_model();
        (row.sealed_settings, row.revision) = (Set(self.seal(&edited)?), Set(edited.revision));
        row.removed_at = Set(is_removed.then(now));
        row.update(&*change).await?;
        // Waiting deliveries try the new settings at once; one that is being sent keeps its lease.
        delivery::Entity::update_many()
            .col_expr(delivery::Column::DueAt, Expr::value(now()))
            .col_expr(
                delivery::Column::State,
                Expr::value(if is_removed {
                    DeliveryState::Dead
                } else {
                    DeliveryState::Pending
                }),
            )
            .filter(delivery::Column::State.eq(DeliveryState::Pending))
            .filter(delivery::Column::ConnectorId.eq(&edited.id))
            .apply_if(
                (!is_removed).then(|| delivery::Column::Sender.is_null()),
                QueryFilter::filter,
            )
            .exec(&*change)
            .await?;
        change.commit(actor, [event.about(name)]).await?;
        tokio::time::sleep(CONNECTOR_LEASE).await;
        Ok(edited)
    }

    fn seal(&self, connector: &StoredConnector) -> Result<Vec<u8>> {
        let sealed = Sealed {
            secrets: connector.secrets.clone(),
            settings: connector.settings.clone(),
        };
        self.keys.seal(
            Purpose::ConnectorSettings,
            &connector.id,
            &serde_json::to_vec(&sealed)?,
        )
    }

    pub(super) fn unseal(&self, row: Model) -> Result<StoredConnector> {
        let Sealed { secrets, settings } = serde_json::from_slice(&self.keys.open(
            Purpose::ConnectorSettings,
            &row.id,
            &row.sealed_settings,
        )?)?;
        Ok(StoredConnector {
            id: row.id,
            name: row.name,
            kind: row.kind,
            revision: row.revision,
            secrets,
            settings,
        })
    }
}

/// Every connector's name by its id, those of removed ones too.
pub(super) async fn names(database: &impl ConnectionTrait) -> Result<HashMap<String, String>> {
    let names = Entity::find()
        .select_only()
        .columns([Column::Id, Column::Name]);
    Ok(names
        .into_tuple()
        .all(database)
        .await?
        .into_iter()
        .collect())
}

fn live() -> Select<Entity> {
    Entity::find().filter(Column::RemovedAt.is_null())
}

fn named(name: &str) -> Select<Entity> {
    live().filter(Column::Name.eq(name))
}
