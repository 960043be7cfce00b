//! What admins change at run time: retention, policy and mirrors. It is sealed, so that writing to the database is not
//! enough to make a worker clear an attack.

use anyhow::{Result, ensure};
use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder,
};
use sentinelsandbox_engine::files::Source;
use sentinelsandbox_engine::{Mirror, Policy};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Store;
use super::entities::configuration::{Column, Entity, Model};
use crate::audit::{Actor, Event};
use crate::keys::{KeyRing, Purpose};
use crate::settings::Span;
use crate::support::error::UserError;
use crate::support::name::Name;

pub(super) const IDENTITY: &str = "identity";
const RETENTION: &str = "retention";
const POLICY: &str = "policy";
const MIRROR: &str = "mirror/";
const RULE: &str = "rule/";
/// Changes whenever the policy or a mirror does, so that workers need read only this.
const REVISION: &str = "revision";

/// What is not chosen here comes from the settings file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionChoices {
    pub raw: Option<Span>,
    pub verdicts: Option<Span>,
    pub audit: Option<Span>,
    /// While it is on, nothing is purged.
    pub legal_hold: bool,
}

impl RetentionChoices {
    /// A slip of the unit must not wipe the records, nor an admin their own tracks.
    pub fn validate(&self) -> Result<(), UserError> {
        for (name, chosen, least) in [
            ("verdicts", self.verdicts, Span::hours(1)),
            ("audit", self.audit, Span::hours(7 * 24)),
        ] {
            if chosen.is_some_and(|chosen| chosen.0 < least.0) {
                return Err(UserError::invalid(format!(
                    "`{name}` must be at least {least}; `m` is minutes, so write months in days"
                )));
            }
        }
        Ok(())
    }
}

/// What is not chosen here comes from each worker's settings file, as its limits always do.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyChoices {
    pub threshold: Option<u8>,
    pub forbidden_classes: Option<Vec<Name>>,
}

impl PolicyChoices {
    pub fn over(&self, mut policy: Policy) -> Policy {
        policy.threshold = self.threshold.unwrap_or(policy.threshold);
        if let Some(classes) = &self.forbidden_classes {
            policy.forbidden_classes = classes.iter().map(Name::to_string).collect();
        }
        policy
    }
}

pub struct StoredMirror {
    pub mirror: Mirror,
    pub toml: String,
}

impl StoredMirror {
    pub fn parse(toml: String) -> Result<Self, UserError> {
        Ok(Self {
            mirror: Mirror::parse(&toml).map_err(UserError::invalid)?,
            toml,
        })
    }
}

impl Store {
    pub async fn retention_choices(&self) -> Result<RetentionChoices> {
        self.retention_choices_in(&self.reader).await
    }

    pub(super) async fn retention_choices_in(
        &self,
        database: &impl ConnectionTrait,
    ) -> Result<RetentionChoices> {
        Ok(read(database, &self.keys, RETENTION)
            .await?
            .unwrap_or_default())
    }

    pub async fn choose_retention(
        &self,
        actor: &Actor,
        choose: impl FnOnce(&RetentionChoices) -> Result<RetentionChoices, UserError>,
    ) -> Result<()> {
        let change = self.change().await?;
        let chosen = choose(&self.retention_choices_in(&*change).await?)?;
        chosen.validate()?;
        write(&*change, &self.keys, RETENTION, &chosen).await?;
        let RetentionChoices {
            raw,
            verdicts,
            audit,
            legal_hold,
        } = chosen;
        change
            .commit(
                actor,
                [Event::RetentionChanged {
                    raw,
                    verdicts,
                    audit,
                    legal_hold,
                }
                .about(RETENTION)],
            )
            .await
    }

    pub async fn policy_choices(&self) -> Result<PolicyChoices> {
        Ok(read(&self.reader, &self.keys, POLICY)
            .await?
            .unwrap_or_default())
    }

    pub async fn choose_policy(
        &self,
        actor: &Actor,
        choose: impl FnOnce(&PolicyChoices) -> Result<PolicyChoices, UserError>,
    ) -> Result<()> {
        let change = self.change().await?;
        let chosen = choose(
            &read(&*change, &self.keys, POLICY)
                .await?
                .unwrap_or_default(),
        )?;
        chosen
            .over(Policy::default())
            .validate()
            .map_err(UserError::invalid)?;
        write(&*change, &self.keys, POLICY, &chosen).await?;
        self.revise(&*change).await?;
        let PolicyChoices {
            threshold,
            forbidden_classes,
        } = chosen;
        change
            .commit(
                actor,
                [Event::PolicyChanged {
                    threshold,
                    forbidden_classes,
                }
                .about(POLICY)],
            )
            .await
    }

    pub async fn mirrors(&self) -> Result<Vec<StoredMirror>> {
        let rows = Entity::find()
            .filter(Column::Id.starts_with(MIRROR))
            .order_by_asc(Column::Id)
            .all(&self.reader)
            .await?;
        rows.iter()
            .map(|row| Ok(StoredMirror::parse(unseal(&self.keys, row)?)?))
            .collect()
    }

    /// Adds a mirror, or replaces the one of its name.
    pub async fn save_mirror(
        &self,
        actor: &Actor,
        StoredMirror { mirror, toml }: &StoredMirror,
    ) -> Result<()> {
        let change = self.change().await?;
        write(
            &*change,
            &self.keys,
            &format!("{MIRROR}{}", mirror.name()),
            toml,
        )
        .await?;
        self.revise(&*change).await?;
        change
            .commit(
                actor,
                [Event::MirrorSaved {
                    version: Name::like(&mirror.version()),
                }
                .about(mirror.name())],
            )
            .await
    }

    pub async fn remove_mirror(&self, actor: &Actor, name: &str) -> Result<()> {
        let change = self.change().await?;
        let removed = Entity::delete_by_id(format!("{MIRROR}{name}"))
            .exec(&*change)
            .await?;
        ensure!(removed.rows_affected > 0, UserError::Missing("mirror"));
        self.revise(&*change).await?;
        change
            .commit(actor, [Event::MirrorRemoved.about(name)])
            .await
    }

    /// The model-written YARA rules that an admin has approved, each named by its id.
    pub async fn approved_rules(&self) -> Result<Vec<Source>> {
        let rows = Entity::find()
            .filter(Column::Id.starts_with(RULE))
            .order_by_asc(Column::Id)
            .all(&self.reader)
            .await?;
        rows.iter()
            .map(|row| {
                Ok(Source {
                    name: row.id.replacen(RULE, "", 1),
                    text: unseal(&self.keys, row)?,
                })
            })
            .collect()
    }

    pub(super) async fn save_rule(&self, actor: &Actor, id: &str, text: &str) -> Result<()> {
        let change = self.change().await?;
        write(&*change, &self.keys, &format!("{RULE}{id}"), &text).await?;
        let sha256 = Name::like(&crate::evidence::sha256(text.as_bytes()));
        change
            .commit(
                actor,
                [Event::RuleApproved { sha256 }.about(&format!("rule.{id}"))],
            )
            .await
    }

    pub async fn remove_rule(&self, actor: &Actor, id: &str) -> Result<()> {
        let change = self.change().await?;
        let removed = Entity::delete_by_id(format!("{RULE}{id}"))
            .exec(&*change)
            .await?;
        ensure!(removed.rows_affected > 0, UserError::Missing("rule"));
        change
            .commit(actor, [Event::RuleRemoved.about(&format!("rule.{id}"))])
            .await
    }

    pub async fn policy_revision(&self) -> Result<String> {
        Ok(read(&self.reader, &self.keys, REVISION)
            .await?
            .unwrap_or_default())
    }

    async fn revise(&self, database: &impl ConnectionTrait) -> Result<()> {
        write(
            database,
            &self.keys,
            REVISION,
            &crate::support::id::new_id(),
        )
        .await
    }
}

pub(super) async fn read<T: DeserializeOwned>(
    database: &impl ConnectionTrait,
    keys: &KeyRing,
    id: &str,
) -> Result<Option<T>> {
    Entity::find_by_id(id)
        .one(database)
        .await?
        .map(|row| unseal(keys, &row))
        .transpose()
}

pub(super) async fn write(
    database: &impl ConnectionTrait,
    keys: &KeyRing,
    id: &str,
    value: &impl Serialize,
) -> Result<()> {
    let sealed_value = keys.seal(Purpose::Configuration, id, &serde_json::to_vec(value)?)?;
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

fn unseal<T: DeserializeOwned>(keys: &KeyRing, row: &Model) -> Result<T> {
    Ok(serde_json::from_slice(&keys.open(
        Purpose::Configuration,
        &row.id,
        &row.sealed_value,
    )?)?)
}
