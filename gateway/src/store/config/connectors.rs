//! Connectors, with their secrets and settings sealed.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use sea_orm::sea_query::Expr;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder, QuerySelect, Select, Set,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::audit::{Actor, Event};
use crate::domain::{
    Addressee, ConnectorId, ConnectorSettings, DEFAULT_DESTINATION, DeliveryState, StoredConnector,
};
use crate::keys::SealPurpose;
use crate::store::audit::Change;
use crate::store::db::connection::Store;
use crate::store::db::entities::connector::{ActiveModel, Column, Entity, Model};
use crate::store::db::entities::delivery;
use crate::store::db::error::{name_damage, unless_damaged};
use crate::store::db::time::now;
use crate::support::error::UserError;
use crate::support::name::Name;

/// How long a gateway may cache a connector, so that a webhook costs no read. A change waits this
/// long before it reports success, so a revoked secret is by then dead on every gateway.
pub const CONNECTOR_LEASE: Duration = Duration::from_millis(50);

/// The part of a connector that is stored encrypted.
#[derive(Serialize, Deserialize)]
struct Sealed {
    secrets: Vec<String>,
    settings: ConnectorSettings,
}

impl Store {
    /// Adds a connector, unless its name is taken.
    pub async fn add_connector(&self, actor: &Actor, new: &StoredConnector) -> Result<()> {
        let change = self.change().await?;
        ensure!(
            named(&new.name).one(&change.transaction).await?.is_none(),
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
            .exec_without_returning(&change.transaction)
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

    /// The connector of this name.
    pub async fn connector(&self, name: &str) -> Result<Option<StoredConnector>> {
        match named(name).one(&self.lookup).await? {
            Some(row) => Ok(Some(self.unseal(row)?)),
            None => Ok(None),
        }
    }

    /// Every connector that has not been removed and is not damaged, by name.
    pub async fn connectors(&self) -> Result<Vec<StoredConnector>> {
        let mut all = Vec::new();
        for row in live().order_by_asc(Column::Name).all(&self.reader).await? {
            all.extend(unless_damaged(self.unseal(row))?);
        }
        Ok(all)
    }

    /// The names of the connectors that cannot be read, in order.
    pub async fn damaged_connectors(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for row in live().order_by_asc(Column::Name).all(&self.reader).await? {
            let name = row.name.clone();
            if unless_damaged(self.unseal(row))?.is_none() {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// The id and name of every connector that there has been, removed ones too, by name.
    pub async fn connector_history(&self) -> Result<Vec<(ConnectorId, String)>> {
        let mut all = Vec::from_iter(connector_names(&self.reader).await?);
        all.sort_by(|(id, name), (other_id, other_name)| (name, id).cmp(&(other_name, other_id)));
        Ok(all)
    }

    /// Everywhere that a connector's verdicts go, which is nowhere once it has been removed.
    pub(in crate::store) async fn addressees(
        &self,
        database: &impl ConnectionTrait,
        id: &ConnectorId,
    ) -> Result<Vec<Addressee>> {
        let mut all = self.addressees_of_each(database, &[id]).await?;
        Ok(all.remove(id).unwrap_or_default())
    }

    /// The same for several connectors. One that has been removed is left out.
    pub(in crate::store) async fn addressees_of_each(
        &self,
        database: &impl ConnectionTrait,
        ids: &[&ConnectorId],
    ) -> Result<HashMap<ConnectorId, Vec<Addressee>>> {
        let rows = live().filter(Column::Id.is_in(ids.iter().copied()));
        let mut all = HashMap::new();
        for row in rows.all(database).await? {
            let id = row.id.clone();
            let addressees = match unless_damaged(self.unseal(row))? {
                Some(connector) => connector.settings.addressees()?,
                // Its verdicts wait in the outbox, in case its row is restored.
                None => vec![Addressee::new(DEFAULT_DESTINATION, &Value::Null)?],
            };
            all.insert(id, addressees);
        }
        Ok(all)
    }

    /// Replaces each setting that `changes` names.
    pub async fn change_connector(
        &self,
        actor: &Actor,
        name: &str,
        changes: &Value,
    ) -> Result<StoredConnector> {
        self.change_settings(actor, name, |settings| settings.changed(changes))
            .await
    }

    /// Gives a connector the settings that `change` makes of its present ones.
    pub async fn change_settings(
        &self,
        actor: &Actor,
        name: &str,
        change: impl FnOnce(&ConnectorSettings) -> Result<ConnectorSettings, UserError>,
    ) -> Result<StoredConnector> {
        self.edit_connector(actor, name, |connector| {
            let before = std::mem::take(&mut connector.settings);
            connector.settings = change(&before)?;
            Ok(Event::ConnectorChanged {
                settings: before.differences(&connector.settings),
            })
        })
        .await
    }

    /// Gives a connector a new secret.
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

    /// Removes a connector and erases its credentials, even if it is damaged. Its waiting alerts are
    /// still judged, and its verdicts stay for their retention. It returns how many verdicts will
    /// now not be delivered.
    pub async fn remove_connector(&self, actor: &Actor, name: &str) -> Result<u64> {
        let change = self.change().await?;
        let row = named(name).one(&change.transaction).await?;
        let row = row.ok_or(UserError::Missing("connector"))?;
        self.erase_connector(change, actor, row).await
    }

    /// Commits a connector as removed, and counts the verdicts that will now not be delivered.
    pub(in crate::store) async fn erase_connector(
        &self,
        change: Change<'_>,
        actor: &Actor,
        row: Model,
    ) -> Result<u64> {
        let stored = unless_damaged(self.unseal(row.clone()))?;
        let erased = StoredConnector {
            settings: ConnectorSettings {
                raw_retention: stored.and_then(|stored| stored.settings.raw_retention),
                ..Default::default()
            },
            revision: row.revision + 1,
            ..blank(&row)
        };
        let row = ActiveModel {
            removed_at: Set(row.removed_at.or(Some(now()))),
            ..row.into_active_model()
        };
        self.save_connector(change, actor, row, &erased, Event::ConnectorRemoved)
            .await
    }

    async fn edit_connector(
        &self,
        actor: &Actor,
        name: &str,
        edit: impl FnOnce(&mut StoredConnector) -> Result<Event, UserError>,
    ) -> Result<StoredConnector> {
        let change = self.change().await?;
        let row = named(name).one(&change.transaction).await?;
        let row = row.ok_or(UserError::Missing("connector"))?;
        let mut edited = self.unseal(row.clone())?;
        let event = edit(&mut edited)?;
        edited.revision += 1;
        self.save_connector(change, actor, row.into_active_model(), &edited, event)
            .await?;
        Ok(edited)
    }

    /// Commits a connector's new revision, and counts the deliveries that have lost their destination.
    async fn save_connector(
        &self,
        change: Change<'_>,
        actor: &Actor,
        mut row: ActiveModel,
        edited: &StoredConnector,
        event: Event,
    ) -> Result<u64> {
        row.sealed_settings = Set(self.seal(edited)?);
        row.revision = Set(edited.revision);
        row.update(&change.transaction).await?;
        let pending = delivery::Entity::update_many()
            .col_expr(delivery::Column::DueAt, Expr::value(now()))
            .filter(delivery::Column::State.eq(DeliveryState::Pending))
            .filter(delivery::Column::ConnectorId.eq(&edited.id));
        // Waiting deliveries try the new settings at once. One that is being sent keeps its lease.
        let waiting = pending.clone().filter(delivery::Column::Sender.is_null());
        waiting.exec(&change.transaction).await?;
        let kept = edited.settings.destination_names();
        let abandoned = pending
            .filter(delivery::Column::Destination.is_not_in(kept))
            .col_expr(delivery::Column::State, Expr::value(DeliveryState::Dead))
            .col_expr(
                delivery::Column::LastError,
                Expr::value("the destination was removed"),
            )
            .exec(&change.transaction)
            .await?;
        change.commit(actor, [event.about(&edited.name)]).await?;
        tokio::time::sleep(CONNECTOR_LEASE).await;
        Ok(abandoned.rows_affected)
    }

    fn seal(&self, connector: &StoredConnector) -> Result<Vec<u8>> {
        let sealed = Sealed {
            secrets: connector.secrets.clone(),
            settings: connector.settings.clone(),
        };
        self.keys.seal(
            SealPurpose::ConnectorSettings,
            connector.id.as_ref(),
            &serde_json::to_vec(&sealed)?,
        )
    }

    /// The connector in a row.
    pub(in crate::store) fn unseal(&self, row: Model) -> Result<StoredConnector> {
        let json = self.keys.open(
            SealPurpose::ConnectorSettings,
            row.id.as_ref(),
            &row.sealed_settings,
        );
        let sealed = json.and_then(|json| Ok(serde_json::from_slice(&json)?));
        let Sealed { secrets, settings } =
            name_damage(sealed, || format!("the connector {}", row.name))?;
        Ok(StoredConnector {
            secrets,
            settings,
            ..blank(&row)
        })
    }
}

/// The connector in a row, without anything that is sealed.
fn blank(row: &Model) -> StoredConnector {
    StoredConnector {
        id: row.id.clone(),
        name: row.name.clone(),
        kind: row.kind.clone(),
        revision: row.revision,
        secrets: Vec::new(),
        settings: ConnectorSettings::default(),
    }
}

/// Every connector's name by its id, including the connectors that have been removed.
pub async fn connector_names(
    database: &impl ConnectionTrait,
) -> Result<HashMap<ConnectorId, String>> {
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
