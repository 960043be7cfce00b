//! Findings: the effects on a twin, grouped by the flaw that they show.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use sea_orm::{ColumnTrait, EntityTrait, FromQueryResult, QueryFilter, QuerySelect};
use sentinelsandbox_engine::twin::{Twin, TwinResult};

use crate::domain::{Finding, Flaw, JobId, Outcomes};
use crate::store::db::connection::Store;
use crate::store::db::entities::twin_replay::{Column, Entity};
use crate::support::id::made_at;

/// The attacks on one flaw that last had the same result on the same image.
#[derive(FromQueryResult)]
struct Group {
    route: String,
    parameter: String,
    class: String,
    image: Option<String>,
    result: Option<String>,
    attacks: i64,
    first: JobId,
    last: JobId,
}

impl Store {
    /// A twin's findings: the open ones first, and then the latest.
    pub async fn findings(&self, twin: &Twin) -> Result<Vec<Finding>> {
        let mut groups = Entity::find()
            .filter(Column::Twin.eq(twin.name()))
            .filter(Column::Class.is_not_null())
            .select_only()
            .column_as(Column::Id.count(), "attacks")
            .column_as(Column::Id.min(), "first")
            .column_as(Column::Id.max(), "last");
        for column in [
            Column::Route,
            Column::Parameter,
            Column::Class,
            Column::Image,
            Column::Result,
        ] {
            groups = groups.column(column).group_by(column);
        }
        let mut by_flaw = BTreeMap::<Flaw, Vec<Group>>::new();
        for group in groups.into_model::<Group>().all(&self.reader).await? {
            let flaw = Flaw {
                route: group.route.clone(),
                parameter: group.parameter.clone(),
                class: group.class.clone(),
            };
            by_flaw.entry(flaw).or_default().push(group);
        }
        let mut findings: Vec<_> = by_flaw
            .into_iter()
            .filter_map(|(flaw, groups)| finding(twin, flaw, &groups))
            .collect();
        findings.sort_by_key(|finding| (finding.state, Reverse(finding.last_at)));
        Ok(findings)
    }
}

fn finding(twin: &Twin, flaw: Flaw, groups: &[Group]) -> Option<Finding> {
    let mut outcomes = Outcomes::default();
    for group in groups {
        let count = match group.result.as_deref() {
            None => &mut outcomes.waiting,
            // These were purged before the image changed, so they say nothing of it.
            Some(_) if group.image.as_deref() != Some(twin.image()) => continue,
            Some(code) if code == TwinResult::Effect.code() => &mut outcomes.effect,
            Some(code) if code == TwinResult::NoEffect.code() => &mut outcomes.no_effect,
            Some(_) => &mut outcomes.unproven,
        };
        *count += group.attacks;
    }
    let first = groups.iter().map(|group| &group.first).min()?;
    let last = groups.iter().map(|group| &group.last).max()?;
    Some(Finding {
        twin: twin.name().to_owned(),
        flaw,
        state: outcomes.state(),
        attacks: groups.iter().map(|group| group.attacks).sum(),
        first_at: made_at(first),
        last_at: made_at(last),
        last_job_id: last.clone(),
    })
}
