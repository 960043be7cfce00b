//! A run of alerts that may share a sandbox: the steps from each alert to its verdict, and their order.

use std::collections::VecDeque;

use futures_util::Stream;
use sentinelsandbox_model::{Alert, Concern, Judgement};
use sentinelsandbox_protocol::replay::{ReplayFinding, Report, Taint, Trial};

use super::cache::is_repeatable;
use super::comparison;
use super::explanation::Explanation;
use super::investigation::InvestigationSpec;
use super::judge::Judge;
use super::lease::{Lease, SandboxUse};
use super::rules::CurrentRules;
use crate::policy::{Approved, Findings, Policy, PolicyRefusal};
use crate::sandbox::{Isolation, Pool};

/// Alerts of one sender, judged one after another, each in a fresh process.
pub struct Batch<'a> {
    rules: &'a CurrentRules,
    isolation: &'a Isolation,
    lease: Lease<'a>,
}

/// An alert that [`Batch::judge_all`] has yet to judge.
struct Waiting<'a> {
    /// Its place among the alerts that the caller gave.
    position: usize,
    alert: &'a Alert,
    usage: SandboxUse,
}

/// What came of trying to judge an alert.
#[expect(clippy::large_enum_variant, reason = "it is only ever returned")]
enum Progress {
    Judged(Judgement),
    /// It had to leave its sandbox clean, and could do as much as this to it.
    Deferred(Taint),
}

impl<'a> Batch<'a> {
    pub(super) fn new(rules: &'a CurrentRules, pool: &'a Pool) -> Self {
        Self {
            rules,
            isolation: pool.isolation(),
            lease: Lease::new(pool),
        }
    }

    /// Judges one alert. Whatever goes wrong, the verdict says so.
    pub async fn judge(&mut self, alert: &Alert) -> Judgement {
        match self.try_to_judge(alert, SandboxUse::MayTaint).await {
            Progress::Judged(judgement) => judgement,
            Progress::Deferred(_) => self.rules.get().judge(self.isolation).failed(),
        }
    }

    /// Judges an alert and also returns its first trials; the deciding one, if any, is the last.
    ///
    /// Its verdict neither comes from the cache nor goes there.
    pub async fn explain(&mut self, alert: &Alert) -> (Judgement, Vec<Explanation>) {
        let rules = self.rules.get();
        self.replay_once(&rules.judge(self.isolation), alert, true)
            .await
    }

    /// Tries a proposed reading of one of an alert's inputs. It can reproduce an attack, and can
    /// never clear one.
    ///
    /// Its verdict neither comes from the cache nor goes there.
    pub async fn investigate(&mut self, alert: &Alert, spec: &InvestigationSpec) -> Judgement {
        let rules = self.rules.get();
        let judge = rules.judge(self.isolation);
        let original = match rules.policy.approve(alert, false) {
            Ok(original) => original,
            Err(refusal) => return judge.refused(&refusal),
        };
        // An input that the plan leaves out is one that a mirror says the application never uses.
        let proposed = spec.input(&original.candidates);
        let input = proposed.filter(|input| original.replays(&input.text));
        let judgement = match input.and_then(|input| spec.alert_of(input)) {
            Some(decoded) => self.replay_once(&judge, &decoded, false).await.0,
            None => judge.refused(&PolicyRefusal::NoRequest),
        };
        spec.conclude(input, judgement)
    }

    /// Gives the verdicts that [`judge`](Self::judge) would, in far fewer containers: alerts that
    /// need a database or PHP go last, where they cost the others no clean sandbox.
    ///
    /// Each alert comes once, with its position. A worker should pass all the jobs of a claim, best
    /// some hundreds (`alerts_per_container`). It may drop the stream at any point and hand back the
    /// jobs that have not come. One that does so after a fixed time should allow some seconds, or
    /// the same jobs may always be last and never be judged.
    ///
    /// ```no_run
    /// # use sentinelsandbox_engine::{Alert, Engine};
    /// # use futures_util::StreamExt;
    /// # async fn turn(engine: &Engine, alerts: &[Alert]) {
    /// let mut batch = engine.batch();
    /// let mut judged = std::pin::pin!(batch.judge_all(alerts));
    /// while let Some((position, judgement)) = judged.next().await {
    ///     println!("{}: {}", alerts[position].id, judgement.verdict.code());
    /// }
    /// # }
    /// ```
    pub fn judge_all<'b>(
        &'b mut self,
        alerts: impl IntoIterator<Item = &'b Alert>,
    ) -> impl Stream<Item = (usize, Judgement)> + Send {
        let mut queue = VecDeque::new();
        for (position, alert) in alerts.into_iter().enumerate() {
            queue.push_back(Waiting {
                position,
                alert,
                usage: SandboxUse::KeepClean,
            });
        }
        futures_util::stream::unfold((self, queue), |(batch, mut queue)| async move {
            let judged = batch.judge_next(&mut queue).await?;
            Some((judged, (batch, queue)))
        })
    }

    /// Takes alerts from the queue until one has its verdict. A deferred one goes back in.
    async fn judge_next(
        &mut self,
        queue: &mut VecDeque<Waiting<'_>>,
    ) -> Option<(usize, Judgement)> {
        loop {
            let mut next = queue.pop_front()?;
            // The last alert has no other to keep the sandbox clean for.
            if next.usage == SandboxUse::KeepClean && queue.is_empty() {
                next.usage = SandboxUse::MayTaint;
            }
            match self.try_to_judge(next.alert, next.usage).await {
                Progress::Judged(judgement) => return Some((next.position, judgement)),
                Progress::Deferred(taint) => {
                    next.usage = SandboxUse::Deferred(taint);
                    let place = queue.partition_point(|waiting| waiting.usage <= next.usage);
                    queue.insert(place, next);
                }
            }
        }
    }

    /// Takes an alert through the cache, policy and a sandbox.
    async fn try_to_judge(&mut self, alert: &Alert, usage: SandboxUse) -> Progress {
        let rules = self.rules.get();
        let cache_entry = rules.cache.as_ref().and_then(|cache| cache.entry(alert));
        if let Some(entry) = &cache_entry {
            let known = entry.get();
            // A deferred alert was counted when it first came up.
            if !matches!(usage, SandboxUse::Deferred(_)) {
                self.rules.lookups.count(known.is_some());
            }
            if let Some(judgement) = known {
                return Progress::Judged(judgement);
            }
        }

        let judge = rules.judge(self.isolation);
        let mut approved = match rules.policy.approve(alert, false) {
            Ok(approved) => approved,
            Err(refusal) => return Progress::Judged(judge.refused(&refusal)),
        };
        let Some(report) = self.lease.replay(&approved, usage).await else {
            return Progress::Judged(judge.failed());
        };
        if let ReplayFinding::Deferred(taint) = report.finding
            && usage == SandboxUse::KeepClean
        {
            return Progress::Deferred(taint);
        }

        let mut judgement = judge.replayed(&approved, &report);
        let mut last_finding = report.finding.clone();
        if !judgement.verdict.is_cleared() {
            (judgement.only_concern, last_finding) = self
                .only_concern(judge.policy, alert, &mut approved, &report, usage)
                .await;
        }
        if let ReplayFinding::Deferred(taint) = last_finding
            && usage == SandboxUse::KeepClean
        {
            return Progress::Deferred(taint);
        }
        self.show_doubted_input(&mut judgement, &mut approved).await;
        if let Some(entry) = &cache_entry
            && is_repeatable(&report.finding)
            && is_repeatable(&last_finding)
        {
            entry.put(&judgement);
        }
        Progress::Judged(judgement)
    }

    /// The one concern left in an alert that was not cleared, and the finding that this rests on.
    /// That is a second replay's if the first ended at a file that the server did not find.
    async fn only_concern(
        &mut self,
        policy: &Policy,
        alert: &Alert,
        approved: &mut Approved,
        report: &Report,
        usage: SandboxUse,
    ) -> (Option<Concern>, ReplayFinding) {
        let mut second_report = None;
        if approved.skip_a_failed_read(alert, report) {
            let replayed = self.lease.replay(approved, usage).await;
            second_report = Some(replayed.unwrap_or_else(|| ReplayFinding::Crashed.into()));
        }
        let findings = Findings {
            policy,
            alert,
            approved,
            report: second_report.as_ref().unwrap_or(report),
            reads_a_file: second_report.is_some(),
        };
        (findings.only_concern(), findings.report.finding.clone())
    }

    /// Gives a judgement a trial of the input that withheld it, if it has one of another. That takes
    /// a replay of the input alone, whose trials are returned. No verdict depends on it.
    async fn show_doubted_input(
        &mut self,
        judgement: &mut Judgement,
        approved: &mut Approved,
    ) -> Option<Vec<Trial>> {
        let doubted = judgement.doubted_parameter.as_ref()?;
        let is_shown = judgement
            .comparison
            .as_ref()
            .is_some_and(|it| it.parameter == *doubted);
        if is_shown || !approved.narrow_to(doubted) {
            return None;
        }
        judgement.comparison = None;
        let report = self.lease.replay(approved, SandboxUse::KeepClean).await?;
        if let Some(trial) = &report.deciding_trial {
            comparison::add(judgement, approved, trial);
        }
        Some(report.transcript)
    }

    /// Takes an alert through policy and a clean sandbox, with no cache and no deferring.
    async fn replay_once(
        &mut self,
        judge: &Judge<'_>,
        alert: &Alert,
        explain: bool,
    ) -> (Judgement, Vec<Explanation>) {
        let mut approved = match judge.policy.approve(alert, explain) {
            Ok(approved) => approved,
            Err(refusal) => return (judge.refused(&refusal), Vec::new()),
        };
        let Some(mut report) = self.lease.replay(&approved, SandboxUse::MayTaint).await else {
            return (judge.failed(), Vec::new());
        };
        let mut judgement = judge.replayed(&approved, &report);
        let trials = std::mem::take(&mut report.transcript);
        let mut explanations = Explanation::of_all(&approved, trials);
        if !judgement.verdict.is_cleared() {
            let usage = SandboxUse::MayTaint;
            (judgement.only_concern, _) = self
                .only_concern(judge.policy, alert, &mut approved, &report, usage)
                .await;
        }
        if let Some(trials) = self.show_doubted_input(&mut judgement, &mut approved).await {
            explanations = Explanation::of_all(&approved, trials);
        }
        (judgement, explanations)
    }
}
