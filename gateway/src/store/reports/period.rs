//! What a report counts: the alerts whose requests were made in a period, each by its latest job.

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait, Func, Query, SelectStatement};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Select};
use sentinelsandbox_connectors::exclusion::RuleSite;

use super::search::in_period;
use crate::domain::{Flaw, JobId, Nature, PeriodCounts, Urgency};
use crate::store::db::connection::Store;
use crate::store::db::entities::listing::{Column, Entity};
use crate::store::db::entities::{rule_site, twin_replay};
use crate::store::db::time::time_of;
use crate::support::values::DayOrMoment;

impl Store {
    /// The counts of a period, which may be open at either end.
    pub async fn period_counts(
        &self,
        from: Option<DayOrMoment>,
        to: Option<DayOrMoment>,
    ) -> Result<PeriodCounts> {
        let alerts = in_period(from, to).filter(is_latest_of_its_event());
        let ids = || alerts.clone().select_only().column(Column::Id).into_query();
        let mut counts = PeriodCounts::default();
        self.count_alerts(alerts.clone(), &mut counts).await?;
        self.count_rules(ids(), &mut counts).await?;
        self.count_findings(ids(), &mut counts).await?;
        Ok(counts)
    }

    async fn count_alerts(&self, alerts: Select<Entity>, counts: &mut PeriodCounts) -> Result<()> {
        let mut groups = alerts
            .select_only()
            .expr(Column::EventAt.min())
            .expr(Column::Id.count())
            .group_by(Expr::cust("event_at / 3600000"));
        for column in [Column::Urgency, Column::Class] {
            groups = groups.column(column).group_by(column);
        }
        let groups: Vec<(i64, i64, i32, String)> = groups.into_tuple().all(&self.reader).await?;
        for (at, alerts, urgency, class) in groups {
            counts.add_alerts(Some(time_of(at)), Urgency(urgency), &class, alerts);
        }
        Ok(())
    }

    async fn count_rules(&self, ids: SelectStatement, counts: &mut PeriodCounts) -> Result<()> {
        use rule_site::Column::{JobId as Job, Nature as ItsNature, Rule};
        let groups = rule_site::Entity::find()
            .filter(Job.in_subquery(ids))
            .filter(Rule.is_not_in(["", RuleSite::ANY_RULE]))
            .select_only()
            .columns([Rule, ItsNature])
            .expr(Func::count_distinct(Expr::col(Job)))
            .expr(Job.max())
            .group_by(Rule)
            .group_by(ItsNature);
        let groups: Vec<(String, Nature, i64, JobId)> =
            groups.into_tuple().all(&self.reader).await?;
        for (rule, nature, alerts, _) in &groups {
            counts.add_rule(rule, *nature, *alerts);
        }
        // A rule's name is kept only in the alerts that it fired on.
        let noisiest: Vec<_> = counts
            .noisiest_rules()
            .into_iter()
            .map(|(id, _)| id)
            .collect();
        let examples = groups.iter().filter(|(rule, ..)| noisiest.contains(&rule));
        let examples: Vec<_> = examples.map(|(.., id)| id.clone()).collect();
        for job in self.readable_jobs(&examples).await? {
            counts.name_rules(&job.alert);
        }
        Ok(())
    }

    async fn count_findings(&self, ids: SelectStatement, counts: &mut PeriodCounts) -> Result<()> {
        use twin_replay::Column::{Class, Id, Parameter, Route, Twin};
        let mut groups = twin_replay::Entity::find()
            .filter(Class.is_not_null())
            .filter(Id.in_subquery(ids))
            .select_only()
            .expr(Id.count());
        for column in [Twin, Route, Parameter, Class] {
            groups = groups.column(column).group_by(column);
        }
        for (alerts, twin, route, parameter, class) in groups.into_tuple().all(&self.reader).await?
        {
            counts.add_finding(
                twin,
                Flaw {
                    route,
                    parameter,
                    class,
                },
                alerts,
            );
        }
        Ok(())
    }
}

/// The SQL for an alert's listing, unless the alert has since been replayed or sent again.
fn is_latest_of_its_event() -> Expr {
    let later = Query::select()
        .expr(1)
        .from_as(Entity, "later")
        .and_where(Expr::col(("later", Column::EventKey)).equals((Entity, Column::EventKey)))
        .and_where(Expr::col(("later", Column::Id)).gt(Expr::col((Entity, Column::Id))))
        .to_owned();
    Column::EventKey
        .is_not_null()
        .and(Expr::exists(later).not())
}
