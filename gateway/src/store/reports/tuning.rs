//! Where the WAF's harmless alerts come from.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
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

/// The most places that are read, of the busiest.
const MOST_PLACES: u64 = 10_000;
/// A parameter on which this many rules fire falsely holds free text. Its next value will trip yet
/// another, so to exclude it rule by rule never ends.
const FEWEST_RULES_ON_FREE_TEXT: usize = 10;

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
    /// The places with the most harmless alerts, the busiest first. A parameter that holds free
    /// text has one more, for any rule.
    pub async fn hotspots(&self, since: Duration) -> Result<Vec<Hotspot>> {
        let places = by_site()
            .expr_as(count(Nature::Harmless), "harmless")
            .expr(count(Nature::Attack))
            .expr(count(Nature::Undecided))
            // The cast stops SQLite choosing the primary key over the index that fits GROUP BY.
            .filter(Expr::col(Column::JobId).cast_as("TEXT").gte(aged(since)))
            .filter(Column::Rule.ne(RuleSite::ANY_RULE))
            .having(count(Nature::Harmless).gt(0))
            .order_by_desc(Expr::cust("harmless"))
            .limit(MOST_PLACES);
        let rows: Vec<(String, String, String, String, i64, i64, i64)> =
            places.into_tuple().all(&self.reader).await?;
        let mut by_rule = Vec::new();
        for (host, route, rule, target, cleared, reproduced, undecided) in rows {
            by_rule.push(Hotspot {
                place: site((host, route, rule, target)),
                cleared,
                reproduced,
                undecided,
                has_caught_an_attack: false,
            });
        }
        let mut hotspots = free_text_among(&by_rule);
        hotspots.append(&mut by_rule);
        hotspots.sort_by_key(|hotspot| Reverse(hotspot.cleared));

        let routes = BTreeSet::from_iter(hotspots.iter().map(|it| it.place.route.clone()));
        let attacks = self.sites_on(&routes, Nature::Attack).await?;
        let doubts = self.sites_on(&routes, Nature::Undecided).await?;
        for hotspot in &mut hotspots {
            let place = &hotspot.place;
            let includes = |sites: &HashMap<String, Vec<RuleSite>>| {
                let mut on_its_route = sites.get(&place.route).into_iter().flatten();
                on_its_route.any(|site| place.may_include(site))
            };
            hotspot.has_caught_an_attack = includes(&attacks);
            // An undecided alert may have tripped only rules that never fired falsely.
            if place.rule == RuleSite::ANY_RULE && includes(&doubts) {
                hotspot.undecided = Ord::max(hotspot.undecided, 1);
            }
        }
        Ok(hotspots)
    }

    /// The sites of the jobs of one nature on these routes, by route.
    async fn sites_on(
        &self,
        routes: &BTreeSet<String>,
        nature: Nature,
    ) -> Result<HashMap<String, Vec<RuleSite>>> {
        let mut by_route = HashMap::<_, Vec<_>>::new();
        for routes in Vec::from_iter(routes).chunks(ROWS_PER_STATEMENT) {
            let sites = by_site()
                .filter(Column::Nature.eq(nature))
                .filter(Column::Route.is_in(routes.iter().copied()));
            for columns in sites.into_tuple().all(&self.reader).await? {
                let found = site(columns);
                by_route.entry(found.route.clone()).or_default().push(found);
            }
        }
        Ok(by_route)
    }
}

/// A place for any rule at each argument that many rules fire on. Each count is its busiest rule's.
fn free_text_among(hotspots: &[Hotspot]) -> Vec<Hotspot> {
    let mut by_argument = BTreeMap::<_, Vec<_>>::new();
    for hotspot in hotspots {
        if hotspot.place.target.starts_with("ARGS:") {
            let mut place = hotspot.place.clone();
            place.rule = RuleSite::ANY_RULE.to_owned();
            by_argument.entry(place).or_default().push(hotspot);
        }
    }
    by_argument.retain(|_, rules| rules.len() >= FEWEST_RULES_ON_FREE_TEXT);

    let mut found = Vec::new();
    for (place, rules) in by_argument {
        let most = |count: fn(&&Hotspot) -> i64| rules.iter().map(count).max().unwrap_or_default();
        found.push(Hotspot {
            place,
            cleared: most(|it| it.cleared),
            reproduced: most(|it| it.reproduced),
            undecided: most(|it| it.undecided),
            has_caught_an_attack: false,
        });
    }
    found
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
