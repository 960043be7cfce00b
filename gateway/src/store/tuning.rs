//! Where the WAF's cleared alerts come from.

use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait, Func};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use sentinelsandbox_connectors::exclusion::Place;
use sentinelsandbox_engine::Verdict;

use super::Store;
use super::entities::listing::{Column, Entity};
use crate::support::id::aged;

const MOST_SHOWN: u64 = 50;

pub struct Hotspot {
    pub place: Place,
    pub cleared: i64,
    pub reproduced: i64,
    pub undecided: i64,
}

impl Store {
    /// The places with the most cleared alerts, by the verdicts that stand.
    pub async fn hotspots(&self, since: Duration) -> Result<Vec<Hotspot>> {
        let count = |verdict: Verdict| {
            Expr::from(Func::count(Expr::case(
                Column::Verdict.eq(verdict.code()),
                1,
            )))
        };
        let place = [Column::Rule, Column::Host, Column::Route, Column::Target];
        let rows = place
            .into_iter()
            .fold(
                Entity::find().select_only().columns(place),
                QuerySelect::group_by,
            )
            .expr_as(count(Verdict::NotReproduced), "cleared")
            .expr(count(Verdict::Reproduced))
            .expr(Column::Id.count())
            // The cast keeps SQLite on the index that is in the groups' order, and off the key's.
            .filter(Expr::col(Column::Id).cast_as("TEXT").gte(aged(since)))
            .having(count(Verdict::NotReproduced).gt(0))
            .order_by_desc(Expr::cust("cleared"))
            .limit(MOST_SHOWN);
        let hotspot =
            |(rule, host, route, target, cleared, reproduced, all): (_, _, _, _, i64, i64, i64)| {
                Hotspot {
                    place: Place {
                        rule,
                        host,
                        route,
                        target,
                    },
                    cleared,
                    reproduced,
                    undecided: all - cleared - reproduced,
                }
            };
        Ok(rows
            .into_tuple()
            .all(&self.reader)
            .await?
            .into_iter()
            .map(hotspot)
            .collect())
    }
}
