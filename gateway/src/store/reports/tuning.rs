//! Where the WAF's cleared alerts come from.

use std::time::Duration;

use anyhow::Result;
use sea_orm::sea_query::{Expr, ExprTrait, Func};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use sentinelsandbox_connectors::exclusion::RuleSite;
use sentinelsandbox_engine::Verdict;

use crate::store::db::connection::Store;
use crate::store::db::entities::listing::{Column, Entity};
use crate::store::db::entities::twin_replay;
use crate::support::id::aged;

const MOST_SHOWN: u64 = 50;

/// One rule on one host, route and parameter, with its jobs by the verdicts that stand.
pub struct Hotspot {
    pub place: RuleSite,
    pub cleared: i64,
    pub reproduced: i64,
    pub undecided: i64,
}

impl Store {
    /// The places with the most cleared alerts, by the verdicts that stand.
    pub async fn hotspots(&self, since: Duration) -> Result<Vec<Hotspot>> {
        let place = [Column::Rule, Column::Host, Column::Route, Column::Target];
        let mut places = Entity::find().select_only().columns(place);
        for column in place {
            places = places.group_by(column);
        }
        let places = places
            .expr_as(
                count(has_verdict(Verdict::is_cleared).and(worked_on_a_twin().not())),
                "cleared",
            )
            .expr(count(
                has_verdict(Verdict::is_confirmed).or(worked_on_a_twin()),
            ))
            .expr(Column::Id.count())
            // The cast stops SQLite choosing the primary key over the index that fits GROUP BY.
            .filter(Expr::col(Column::Id).cast_as("TEXT").gte(aged(since)))
            // No WAF rule flagged a file, so files alone make no place to tune.
            .having(count(has_verdict(|verdict| verdict == Verdict::NotReproduced)).gt(0))
            .order_by_desc(Expr::cust("cleared"))
            .limit(MOST_SHOWN);
        let rows: Vec<(String, String, String, String, i64, i64, i64)> =
            places.into_tuple().all(&self.reader).await?;
        let mut hotspots = Vec::new();
        for (rule, host, route, target, cleared, reproduced, all) in rows {
            hotspots.push(Hotspot {
                place: RuleSite {
                    rule,
                    host,
                    route,
                    target,
                },
                cleared,
                reproduced,
                undecided: all - cleared - reproduced,
            });
        }
        Ok(hotspots)
    }
}

/// The SQL that counts a group's listings that meet a condition.
fn count(condition: Expr) -> Expr {
    Func::count(Expr::case(condition, 1)).into()
}

/// The SQL for a request that had an effect on a twin. It is an attack, whatever its verdict.
fn worked_on_a_twin() -> Expr {
    let attacks = twin_replay::Entity::find().filter(twin_replay::Column::Class.is_not_null());
    Column::Id.in_subquery(
        attacks
            .select_only()
            .column(twin_replay::Column::Id)
            .into_query(),
    )
}

/// The SQL for a listing whose verdict passes a test.
fn has_verdict(test: fn(Verdict) -> bool) -> Expr {
    let codes = Verdict::ALL
        .into_iter()
        .filter(|verdict| test(*verdict))
        .map(Verdict::code);
    Column::Verdict.is_in(codes)
}
