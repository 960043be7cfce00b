//! The admins' choices of retention and policy, their mirrors, and the rules that they have
//! approved.

use anyhow::{Result, ensure};
use sea_orm::ConnectionTrait;
use sentinelsandbox_engine::Policy;
use sentinelsandbox_engine::files::Source;

use crate::audit::{Actor, Event};
use crate::domain::{AdviceId, PolicyChoices, RetentionChoices, StoredMirror};
use crate::store::config::sealed;
use crate::store::db::connection::Store;
use crate::store::db::error::unless_damaged;
use crate::support::digest::sha256;
use crate::support::error::UserError;
use crate::support::id::new_id;
use crate::support::name::Name;

const RETENTION: &str = "retention";
const POLICY: &str = "policy";
const MIRROR: &str = "mirror/";
const RULE: &str = "rule/";
/// The name of a value that changes whenever the policy, a mirror or a twin does, so that workers need read
/// only that.
const REVISION: &str = "revision";

impl Store {
    /// The retention that admins have chosen.
    pub async fn retention_choices(&self) -> Result<RetentionChoices> {
        self.retention_choices_in(&self.reader).await
    }

    /// The same, read within a transaction.
    pub(in crate::store) async fn retention_choices_in(
        &self,
        database: &impl ConnectionTrait,
    ) -> Result<RetentionChoices> {
        Ok(sealed::read(database, &self.keys, RETENTION)
            .await?
            .unwrap_or_default())
    }

    /// Replaces the retention with what `choose` makes of the present one.
    pub async fn choose_retention(
        &self,
        actor: &Actor,
        choose: impl FnOnce(&RetentionChoices) -> Result<RetentionChoices, UserError>,
    ) -> Result<()> {
        self.tend_reserve();
        let change = self.change().await?;
        let chosen = choose(&self.retention_choices_in(&change.transaction).await?)?;
        chosen.validate()?;
        sealed::write(&change.transaction, &self.keys, RETENTION, &chosen).await?;
        let event = Event::RetentionChanged {
            raw: chosen.raw,
            verdicts: chosen.verdicts,
            audit: chosen.audit,
            legal_hold: chosen.legal_hold,
        };
        change.commit(actor, [event.about(RETENTION)]).await
    }

    /// The policy that admins have chosen.
    pub async fn policy_choices(&self) -> Result<PolicyChoices> {
        Ok(sealed::read(&self.reader, &self.keys, POLICY)
            .await?
            .unwrap_or_default())
    }

    /// Replaces the policy with what `choose` makes of the present one.
    pub async fn choose_policy(
        &self,
        actor: &Actor,
        choose: impl FnOnce(&PolicyChoices) -> Result<PolicyChoices, UserError>,
    ) -> Result<()> {
        let change = self.change().await?;
        let chosen = choose(
            &sealed::read(&change.transaction, &self.keys, POLICY)
                .await?
                .unwrap_or_default(),
        )?;
        chosen
            .over(Policy::default())
            .validate()
            .map_err(UserError::invalid)?;
        sealed::write(&change.transaction, &self.keys, POLICY, &chosen).await?;
        self.revise(&change.transaction).await?;
        let event = Event::PolicyChanged {
            threshold: chosen.threshold,
            forbidden_classes: chosen.forbidden_classes,
        };
        change.commit(actor, [event.about(POLICY)]).await
    }

    /// The mirrors in the database, by name.
    pub async fn mirrors(&self) -> Result<Vec<StoredMirror>> {
        let mut mirrors = Vec::new();
        for (_, toml) in sealed::read_all(&self.reader, &self.keys, MIRROR).await? {
            mirrors.push(StoredMirror::parse(toml)?);
        }
        Ok(mirrors)
    }

    /// Adds a mirror, or replaces the one of its name.
    pub async fn save_mirror(
        &self,
        actor: &Actor,
        StoredMirror { mirror, toml }: &StoredMirror,
    ) -> Result<()> {
        let change = self.change().await?;
        sealed::write(
            &change.transaction,
            &self.keys,
            &format!("{MIRROR}{}", mirror.name()),
            toml,
        )
        .await?;
        self.revise(&change.transaction).await?;
        change
            .commit(
                actor,
                [Event::MirrorSaved {
                    version: Name::like(mirror.version()),
                }
                .about(mirror.name())],
            )
            .await
    }

    /// Deletes the mirror of this name.
    pub async fn remove_mirror(&self, actor: &Actor, name: &str) -> Result<()> {
        let change = self.change().await?;
        let existed = sealed::remove(&change.transaction, &format!("{MIRROR}{name}")).await?;
        ensure!(existed, UserError::Missing("mirror"));
        self.revise(&change.transaction).await?;
        change
            .commit(actor, [Event::MirrorRemoved.about(name)])
            .await
    }

    /// The model-written YARA rules that an admin has approved, each named by its id.
    pub async fn approved_rules(&self) -> Result<Vec<Source>> {
        let rules = sealed::read_all(&self.reader, &self.keys, RULE).await?;
        Ok(rules
            .into_iter()
            .map(|(name, text)| Source { name, text })
            .collect())
    }

    /// The ids of the approved rules that cannot be read.
    pub async fn damaged_rules(&self) -> Result<Vec<String>> {
        sealed::damaged_names(&self.reader, &self.keys, RULE).await
    }

    /// Stores a rule as approved.
    pub async fn save_rule(&self, actor: &Actor, id: &AdviceId, text: &str) -> Result<()> {
        let change = self.change().await?;
        sealed::write(
            &change.transaction,
            &self.keys,
            &format!("{RULE}{id}"),
            &text,
        )
        .await?;
        let sha256 = Name::like(sha256(text.as_bytes()));
        change
            .commit(
                actor,
                [Event::RuleApproved { sha256 }.about(format!("rule.{id}"))],
            )
            .await
    }

    /// Deletes an approved rule.
    pub async fn remove_rule(&self, actor: &Actor, id: &AdviceId) -> Result<()> {
        let change = self.change().await?;
        let existed = sealed::remove(&change.transaction, &format!("{RULE}{id}")).await?;
        ensure!(existed, UserError::Missing("rule"));
        change
            .commit(actor, [Event::RuleRemoved.about(format!("rule.{id}"))])
            .await
    }

    /// A value that changes whenever the policy, a mirror or a twin does.
    pub async fn policy_revision(&self) -> Result<String> {
        let revision = unless_damaged(sealed::read(&self.lookup, &self.keys, REVISION).await)?;
        Ok(revision.flatten().unwrap_or_default())
    }

    /// Tells the workers that there is a change to read.
    pub(in crate::store) async fn revise(&self, database: &impl ConnectionTrait) -> Result<()> {
        sealed::write(database, &self.keys, REVISION, &new_id::<String>()).await
    }
}
