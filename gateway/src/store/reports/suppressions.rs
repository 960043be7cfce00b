//! Suppressions, and the jobs that they hide. Each is sealed, so none can be forged in the database.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder,
    QuerySelect, QueryTrait, Select,
};
use sentinelsandbox_connectors::exclusion::RuleSite;
use sentinelsandbox_engine::{Priority, Verdict};

use super::index::Relisting;
use super::listings::ListedJob;
use super::search::{count_by_priority, is_within, its_sites};
use crate::audit::{Actor, Event};
use crate::domain::{
    ANY, JobId, Suppression, SuppressionId, SuppressionPreview, Triage, Urgency, route_of,
};
use crate::store::audit::Change;
use crate::store::config::sealed;
use crate::store::db::connection::Store;
use crate::store::db::entities::listing::{Column, Entity, Model};
use crate::store::db::entities::{rule_site, twin_replay};
use crate::store::db::rows::ROWS_PER_STATEMENT;
use crate::support::error::UserError;

const SUPPRESSION: &str = "suppression/";
/// The most that are kept. Every batch of verdicts reads them all.
const MOST_KEPT: usize = 500;

impl Store {
    /// Every suppression with the number of jobs that it hides, the newest first.
    pub async fn suppressions(&self) -> Result<Vec<(Suppression, i64)>> {
        let mut all = Vec::new();
        for suppression in self
            .read_suppressions(&self.reader)
            .await?
            .into_iter()
            .rev()
        {
            let hidden = hidden_by(&suppression.id).count(&self.reader).await?;
            all.push((suppression, hidden.try_into()?));
        }
        Ok(all)
    }

    /// The routes on which a suppression may hide a new job.
    pub async fn suppressed_routes(&self) -> Result<HashSet<String>> {
        let all = self.read_suppressions(&self.reader).await?;
        let live = all.into_iter().filter(Suppression::is_live);
        Ok(live.map(|suppression| suppression.route).collect())
    }

    /// What a suppression would have hidden, had it always been there.
    pub async fn preview_suppression(
        &self,
        suppression: &Suppression,
    ) -> Result<SuppressionPreview> {
        let cleared = Triage::ALL.map(|triage| Urgency::all_with(triage, Priority::None));
        let hideable = covered_by(suppression)
            .filter(worked_on_a_twin().not())
            .filter(Column::Urgency.is_not_in(cleared.into_iter().flatten()));
        let count = async |rows: Select<Entity>| {
            anyhow::Ok(i64::try_from(rows.count(&self.reader).await?)?)
        };
        let by_priority = count_by_priority(hideable.clone(), &self.reader).await?;
        let is_reproduced = Column::Verdict.eq(Verdict::Reproduced.code());
        let most_urgent = hideable
            .clone()
            .order_by_desc(Column::Urgency)
            .one(&self.reader)
            .await?;
        Ok(SuppressionPreview {
            jobs: by_priority.values().sum(),
            by_priority,
            open: count(hideable.clone().filter(is_within(Triage::Open.urgencies()))).await?,
            reproduced: count(hideable.filter(is_reproduced)).await?,
            most_urgent: most_urgent.map(|row| row.id),
            twin_effects: count(covered_by(suppression).filter(worked_on_a_twin())).await?,
        })
    }

    /// Adds a suppression, hides the open jobs that it covers, and counts those.
    pub async fn add_suppression(&self, actor: &Actor, new: &Suppression) -> Result<usize> {
        let change = self.change().await?;
        let transaction = &change.transaction;
        let mut kept = 0;
        for old in self.read_suppressions(transaction).await? {
            if old.is_live() || hidden_by(&old.id).one(transaction).await?.is_some() {
                kept += 1;
            } else {
                sealed::remove(transaction, &name_of(&old.id)).await?;
            }
        }
        ensure!(
            kept < MOST_KEPT,
            UserError::conflict(format!(
                "there are {MOST_KEPT} suppressions, which is the limit"
            ))
        );
        sealed::write(transaction, &self.keys, &name_of(&new.id), new).await?;
        let hidden = change.hide(new, covered_by(new)).await?.len();
        change
            .commit(actor, [Event::SuppressionAdded { hidden }.about(&new.id)])
            .await?;
        Ok(hidden)
    }

    /// Removes a suppression, and opens the jobs that it hid.
    pub async fn remove_suppression(&self, actor: &Actor, id: &SuppressionId) -> Result<()> {
        let change = self.change().await?;
        let existed = sealed::remove(&change.transaction, &name_of(id)).await?;
        ensure!(existed, UserError::Missing("suppression"));
        let reopen = |row: &Model| row.with_triage(Triage::Open);
        let reopened = change.relist_all(hidden_by(id), reopen).await?.len();
        change
            .commit(actor, [Event::SuppressionRemoved { reopened }.about(id)])
            .await
    }

    /// Hides those of the jobs that have just been listed which a live suppression covers.
    pub(in crate::store) async fn suppress(
        &self,
        change: &Change<'_>,
        jobs: &[ListedJob],
    ) -> Result<HashSet<JobId>> {
        let mut hidden = HashSet::new();
        let may_be_hidden = |listed: &&ListedJob| {
            listed.urgency().triage() == Triage::Open && !listed.has_skipped_files
        };
        let open: Vec<_> = jobs
            .iter()
            .filter(may_be_hidden)
            .map(|it| (route_of(&it.alert), &it.job.id))
            .collect();
        if open.is_empty() {
            return Ok(hidden);
        }
        for suppression in self.read_suppressions(&change.transaction).await? {
            let on_its_route = open.iter().filter(|(route, _)| *route == suppression.route);
            let ids: Vec<_> = on_its_route.map(|(_, id)| *id).collect();
            if suppression.is_live() && !ids.is_empty() {
                let rows = covered_by(&suppression).filter(Column::Id.is_in(ids));
                hidden.extend(change.hide(&suppression, rows).await?);
            }
        }
        Ok(hidden)
    }

    async fn read_suppressions(&self, database: &impl ConnectionTrait) -> Result<Vec<Suppression>> {
        let named = sealed::read_all(database, &self.keys, SUPPRESSION).await?;
        Ok(named
            .into_iter()
            .map(|(_, suppression)| suppression)
            .collect())
    }
}

impl Change<'_> {
    /// Hides those of these jobs that are open and have not worked on a twin, and returns their ids.
    async fn hide(&self, suppression: &Suppression, rows: Select<Entity>) -> Result<Vec<JobId>> {
        let open = rows.filter(is_within(Triage::Open.urgencies()));
        let hide = |row: &Model| Model {
            suppression_id: Some(suppression.id.clone()),
            ..row.with_triage(Triage::Suppressed)
        };
        self.relist_all(open.filter(worked_on_a_twin().not()), hide)
            .await
    }

    /// Changes every listing that a query finds, and returns their ids.
    async fn relist_all(
        &self,
        rows: Select<Entity>,
        change: impl Fn(&Model) -> Model,
    ) -> Result<Vec<JobId>> {
        let ids = rows.select_only().column(Column::Id).into_tuple();
        let ids: Vec<JobId> = ids.all(&self.transaction).await?;
        for ids in ids.chunks(ROWS_PER_STATEMENT) {
            let mut changes = Vec::new();
            for earlier in Entity::find()
                .filter(Column::Id.is_in(ids))
                .all(&self.transaction)
                .await?
            {
                changes.push(Relisting {
                    later: change(&earlier),
                    earlier,
                });
            }
            self.relist(&changes).await?;
        }
        Ok(ids)
    }
}

fn name_of(id: &SuppressionId) -> String {
    format!("{SUPPRESSION}{id}")
}

fn hidden_by(id: &SuppressionId) -> Select<Entity> {
    Entity::find().filter(Column::SuppressionId.eq(id))
}

/// The jobs on a suppression's route that have no site outside it.
fn covered_by(suppression: &Suppression) -> Select<Entity> {
    use rule_site::Column::{Host, Route, Rule, Target};
    let mut on_its_route = its_sites().filter(Route.eq(&suppression.route));
    let mut is_outside = Condition::any().add(Host.ne(&suppression.host));
    if !suppression.rules.iter().any(|rule| rule == ANY) {
        is_outside = is_outside.add(
            Rule.is_not_in(&suppression.rules)
                .and(Rule.ne(RuleSite::ANY_RULE)),
        );
    }
    if !suppression
        .parameters
        .iter()
        .any(|parameter| parameter == ANY)
    {
        // A rule whose place the log does not give is covered by its id, beside one that has a place.
        on_its_route = on_its_route.filter(Target.is_in(&suppression.parameters));
        let has_no_place = Target.eq("").and(Rule.ne(""));
        is_outside = is_outside.add(
            Target
                .is_not_in(&suppression.parameters)
                .and(has_no_place.not()),
        );
    }
    Entity::find()
        .filter(Expr::exists(on_its_route.into_query()))
        .filter(Expr::exists(its_sites().filter(is_outside).into_query()).not())
}

/// The SQL for a listing whose request had an effect on a twin.
fn worked_on_a_twin() -> Expr {
    let attacks = twin_replay::Entity::find().filter(twin_replay::Column::Class.is_not_null());
    let ids = attacks.select_only().column(twin_replay::Column::Id);
    Column::Id.in_subquery(ids.into_query())
}
