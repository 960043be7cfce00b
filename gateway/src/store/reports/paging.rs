//! Pages through a list by position, so that a deep page costs no more than the first.
//!
//! A position is written as a row's urgency, a dot, and its job's id.

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};

use crate::domain::{JobFilter, JobId, Order};
use crate::support::id::aged;

/// Applies a filter's period, order and page. It asks for one row more than the page holds.
pub fn paged<E: EntityTrait>(
    mut rows: Select<E>,
    filter: &JobFilter,
    urgency: Option<E::Column>,
    job_id: E::Column,
) -> Select<E> {
    let urgency = match filter.order {
        Some(Order::Urgent) => urgency,
        Some(Order::Newest) | None => None,
    };
    if let Some(since) = filter.since {
        rows = rows.filter(job_id.gte(aged(since.0)));
    }
    if let Some(after) = &filter.after
        && let Some((last_urgency, last_id)) = after.split_once('.')
    {
        rows = match urgency {
            Some(urgency) => {
                let last_urgency: i32 = last_urgency.parse().unwrap_or(0);
                let last = Expr::tuple([Expr::value(last_urgency), Expr::value(last_id)]);
                rows.filter(Expr::tuple([Expr::col(urgency), Expr::col(job_id)]).lt(last))
            }
            None => rows.filter(job_id.lt(last_id)),
        };
    }
    if let Some(urgency) = urgency {
        rows = rows.order_by_desc(urgency);
    }
    rows.order_by_desc(job_id).limit(filter.page_size() + 1)
}

/// Drops the extra row that [`paged`] asked for. If there was one, it returns the position that the
/// next page starts after.
pub fn cut_to_page<Row>(
    rows: &mut Vec<Row>,
    filter: &JobFilter,
    position: impl Fn(&Row) -> (i32, &JobId),
) -> Option<String> {
    if rows.len() as u64 <= filter.page_size() {
        return None;
    }
    rows.pop();
    let (urgency, job_id) = position(rows.last()?);
    Some(format!("{urgency}.{job_id}"))
}
