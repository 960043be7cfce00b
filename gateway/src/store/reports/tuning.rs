//! Where the WAF's harmless alerts come from.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait, Func};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};
use sentinelsandbox_connectors::exclusion::RuleSite;

use crate::domain::Nature;
use crate::store::db::connection::Store;
use crate::store::db::entities::rule_site::{Column, Entity};
use crate::store::db::rows::ROWS_PER_STATEMENT;
use crate::support::id::aged;

/// One rule on one host, route and parameter, with its jobs by the verdicts that stand.
pub struct Hotspot {
    pub place: RuleSite,
    pub cleared: i64,
    pub reproduced: i64,
    pub undecided: i64,
    /// Whether any attack that is kept, of whatever age, may have tripped the rule there.
    pub has_caught_an_attack: bool,
}

type SiteColumns = (String, String, String, String);

impl Store {
    /// The places with the most harmless alerts, the busiest first.
    pub async fn hotspots(&self, since: Duration, most: u64) -> Result<Vec<Hotspot>> {
        let places = by_site()
            .expr_as(count(Nature::Harmless), "harmless")
            .expr(count(Nature::Attack))
            .expr(count(Nature::Undecided))
            // The cast stops SQLite choosing the primary key over the index that fits GROUP BY.
            .filter(Expr::col(Column::JobId).cast_as("TEXT").gte(aged(since)))
            .filter(Column::Rule.ne(RuleSite::ANY_RULE))
            .having(count(Nature::Harmless).gt(0))
            .order_by_desc(Expr::cust("harmless"))
            .limit(most);
        let rows: Vec<(String, String, String, String, i64, i64, i64)> =
            places.into_tuple().all(&self.reader).await?;
        let attacks = self
            .attacks_on(rows.iter().map(|row| row.1.clone()).collect())
            .await?;

        let mut hotspots = Vec::new();
        for (host, route, rule, target, cleared, reproduced, undecided) in rows {
            let place = site((host, route, rule, target));
            let mut on_its_route = attacks.get(&place.route).into_iter().flatten();
            hotspots.push(Hotspot {
                has_caught_an_attack: on_its_route.any(|attack| place.may_include(attack)),
                place,
                cleared,
                reproduced,
                undecided,
            });
        }
        Ok(hotspots)
    }

    /// The sites of the attacks on these routes, by route.
    async fn attacks_on(&self, routes: BTreeSet<String>) -> Result<HashMap<String, Vec<RuleSite>>> {
        let mut attacks = HashMap::<_, Vec<_>>::new();
        for routes in Vec::from_iter(routes).chunks(ROWS_PER_STATEMENT) {
            let sites = by_site()
                .filter(Column::Nature.eq(Nature::Attack))
                .filter(Column::Route.is_in(routes));
            for columns in sites.into_tuple().all(&self.reader).await? {
                let attack = site(columns);
                attacks
                    .entry(attack.route.clone())
                    .or_default()
                    .push(attack);
            }
        }
        Ok(attacks)
    }
}

/// The query for each site once, with its [`SiteColumns`].
fn by_site() -> Select<Entity> {
    let mut sites = Entity::find().select_only();
    for column in [Column::Host, Column::Route, Column::Rule, Column::Target] {
        sites = sites.column(column).group_by(column);
    }
    sites
}

fn site((host, route, rule, target): SiteColumns) -> RuleSite {
    RuleSite {
        rule,
        host,
        route,
        target,
    }
}

/// The SQL that counts a site's jobs of one nature.
fn count(nature: Nature) -> Expr {
    Func::count(Expr::case(Column::Nature.eq(nature), 1)).into()
}
