//! Takes a plan through its two stages, and spares each the work that has been done before.
//!
//! The linked stage gets every input that is not known to be inert. The installed stage gets a plan of
//! its own, with only the inputs that the first left unsettled. Requests that differ in their cookies
//! and carry the same attack thus have the same second plan, whose report is remembered.

use sentinelsandbox_protocol::replay::{Input, Plan, ReplayFinding, Report};

use super::cache::{Cache, is_repeatable};
use super::excerpt::Excerpt;
use super::lease::Lease;

/// The plan's report, or `None` if every sandbox failed. It is the same with or without a cache.
pub async fn replay(
    plan: &Plan,
    may_taint: bool,
    lease: &mut Lease<'_>,
    cache: Option<&Cache>,
) -> Option<Report> {
    // A transcript is of every input.
    if plan.explain {
        return both_stages(&Excerpt::all_of(plan).plan, may_taint, lease).await;
    }
    let mut linked = linked_stage(plan, lease, cache).await?;
    if linked.unsettled.is_empty() {
        return Some(linked);
    }
    linked.unsettled.sort_unstable();
    linked.unsettled.dedup();
    let unsettled = Excerpt::of(plan, linked.unsettled);

    let entry = cache.map(|cache| cache.report_entry(&unsettled.plan));
    let report = match entry.as_ref().and_then(|entry| entry.get()) {
        Some(remembered) => remembered,
        None => {
            let report = both_stages(&unsettled.plan, may_taint, lease).await?;
            if let Some(entry) = entry.filter(|_| may_be_remembered(&report)) {
                entry.put(&report);
            }
            report
        }
    };
    let mut report = unsettled.widen(report);
    if is_of_a_whole_run(&report.finding) {
        report.trials = report.trials.saturating_add(linked.trials);
        report.harmless.extend(linked.harmless);
        report.deciding_trial = report.deciding_trial.or(linked.deciding_trial);
    }
    Some(report)
}

async fn linked_stage(plan: &Plan, lease: &mut Lease<'_>, cache: Option<&Cache>) -> Option<Report> {
    let known = match cache {
        Some(cache) => cache.inert_inputs.among(plan, lease).await,
        None => vec![None; plan.inputs.len()],
    };
    let mut unknown = Excerpt::of(plan, (0..known.len()).filter(|at| known[*at].is_none()));
    let trials = known.iter().flatten().map(|inert| inert.trials);
    unknown.plan.trials_so_far = trials.fold(0, u32::saturating_add);

    let mut report = unknown.widen(lease.replay_linked(&unknown.plan).await?);
    for (position, inert) in known.into_iter().enumerate() {
        if inert.is_some_and(|inert| inert.ran_harmlessly) {
            report.harmless.push(position);
        }
    }
    Some(report)
}

async fn both_stages(
    plan: &Plan<&Input>,
    may_taint: bool,
    lease: &mut Lease<'_>,
) -> Option<Report> {
    if may_taint {
        lease.replay(plan).await
    } else {
        lease.replay_cleanly(plan).await
    }
}

fn may_be_remembered(report: &Report) -> bool {
    is_repeatable(&report.finding) && !report.has_lost_a_stage
}

fn is_of_a_whole_run(finding: &ReplayFinding) -> bool {
    !matches!(
        finding,
        ReplayFinding::TimedOut | ReplayFinding::Crashed | ReplayFinding::Deferred(_)
    )
}
