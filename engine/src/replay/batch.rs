//! A run of alerts: the steps from each to its verdict.

use futures_util::{Stream, stream};
use sentinelsandbox_model::inputs::Inputs;
use sentinelsandbox_model::redaction::{view_of, view_of_unread};
use sentinelsandbox_model::{Alert, Judgement, RedactedAlert};
use sentinelsandbox_protocol::replay::{ReplayFinding, Report, Trial};

use super::cache::{Cache, is_repeatable};
use super::comparison;
use super::effort::{Effort, QUICK_DEADLINE_MS};
use super::explanation::Explanation;
use super::investigation::InvestigationSpec;
use super::judge::Judge;
use super::lease::Lease;
use super::rules::{CurrentRules, Rules};
use super::stages;
use super::survey::Survey;
use crate::policy::{Approved, Findings, PolicyRefusal};
use crate::sandbox::{Isolation, Pool};

/// Alerts that are judged one after another, each in a fresh process.
///
/// Those that need a database or PHP may share a container, which goes when the batch is dropped.
pub struct Batch<'a> {
    rules: &'a CurrentRules,
    isolation: &'a Isolation,
    lease: Lease<'a>,
}

/// What came of an alert's replays.
struct Outcome {
    judgement: Judgement,
    /// Whether the same alert would get the same again, so that it may be remembered.
    is_repeatable: bool,
    /// The trials to show, if the plan asked for them.
    explanations: Vec<Explanation>,
}

impl Outcome {
    fn without_report(judgement: Judgement) -> Self {
        Self {
            judgement,
            is_repeatable: false,
            explanations: Vec::new(),
        }
    }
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
        match self.judge_within(alert, Effort::Large).await {
            Ok((judgement, _)) => judgement,
            Err(_) => self.rules.get().judge(self.isolation).failed(),
        }
    }

    /// Gives an alert's verdict and its redacted view, or else the greater effort that they need.
    /// [`Effort::Large`] is always enough.
    pub async fn judge_within(
        &mut self,
        alert: &Alert,
        effort: Effort,
    ) -> Result<(Judgement, RedactedAlert), Effort> {
        let rules = self.rules.get();
        if let Err(refusal) = rules.policy.admit(alert) {
            let judgement = rules.judge(self.isolation).refused(&refusal);
            return Ok((judgement, view_of_unread(alert)));
        }
        let inputs = effort.inputs_of(alert)?;
        let view = view_of(alert, &inputs);
        Ok((
            self.recall_or_replay(&rules, alert, inputs, effort).await?,
            view,
        ))
    }

    /// Fills in the [other parameters](Judgement::other_parameters) of an alert's judgement, or else
    /// gives the greater effort that this needs. It takes a replay for each, and changes no verdict.
    pub async fn add_other_parameters(
        &mut self,
        alert: &Alert,
        judgement: &mut Judgement,
        effort: Effort,
    ) -> Result<(), Effort> {
        let rules = self.rules.get();
        // The verdict on a refused alert already says that nothing was replayed.
        let Ok(mut approved) = rules.policy.approve(alert, false) else {
            return Ok(());
        };
        let pace = Pace::new(&mut approved, effort, rules.cache.as_ref());
        let mut survey = Survey::of(approved);
        while survey.needs_a_replay() {
            let report = self.report_on(&survey.rest, pace).await?;
            survey.learn(&report.unwrap_or_else(|| ReplayFinding::Crashed.into()));
        }
        judgement.other_parameters = survey.others_than_in(judgement);
        Ok(())
    }

    /// Judges an alert and also returns its first trials; the deciding one, if any, is the last.
    ///
    /// Its verdict neither comes from the cache nor goes there.
    pub async fn explain(&mut self, alert: &Alert) -> (Judgement, Vec<Explanation>) {
        let rules = self.rules.get();
        let outcome = self.replay_afresh(&rules, alert, true).await;
        (outcome.judgement, outcome.explanations)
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
            Some(decoded) => self.replay_afresh(&rules, &decoded, false).await.judgement,
            None => judge.refused(&PolicyRefusal::NoRequest),
        };
        spec.conclude(input, judgement)
    }

    /// Gives each alert the verdict that [`judge`](Self::judge) would. Each comes once, with its
    /// position, and the stream may be dropped at any point.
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
        let waiting = Vec::from_iter(alerts).into_iter().enumerate();
        stream::unfold((self, waiting), |(batch, mut waiting)| async move {
            let (position, alert) = waiting.next()?;
            Some(((position, batch.judge(alert).await), (batch, waiting)))
        })
    }

    /// Takes an alert through the cache, policy and a sandbox.
    async fn recall_or_replay(
        &mut self,
        rules: &Rules,
        alert: &Alert,
        inputs: Inputs,
        effort: Effort,
    ) -> Result<Judgement, Effort> {
        let cache_entry = rules.cache.as_ref().map(|cache| cache.entry(alert));
        if let Some(judgement) = cache_entry.as_ref().and_then(|entry| entry.get()) {
            self.rules.lookups.count(true);
            return Ok(judgement);
        }
        let judge = rules.judge(self.isolation);
        let outcome = match rules.policy.plan(alert, inputs, false) {
            Ok(approved) => {
                let cache = rules.cache.as_ref();
                self.replay(&judge, alert, approved, effort, cache).await?
            }
            Err(refusal) => Outcome::without_report(judge.refused(&refusal)),
        };
        if let Some(entry) = cache_entry {
            self.rules.lookups.count(false);
            if outcome.is_repeatable {
                entry.put(&outcome.judgement);
            }
        }
        Ok(outcome.judgement)
    }

    /// Takes an alert through policy and a sandbox, with no cache.
    async fn replay_afresh(&mut self, rules: &Rules, alert: &Alert, explain: bool) -> Outcome {
        let judge = rules.judge(self.isolation);
        match rules.policy.approve(alert, explain) {
            Ok(approved) => {
                let outcome = self
                    .replay(&judge, alert, approved, Effort::Large, None)
                    .await;
                outcome.unwrap_or_else(|_| Outcome::without_report(judge.failed()))
            }
            Err(refusal) => Outcome::without_report(judge.refused(&refusal)),
        }
    }

    /// Replays an approved alert, as often as its verdict takes.
    async fn replay(
        &mut self,
        judge: &Judge<'_>,
        alert: &Alert,
        mut approved: Approved,
        effort: Effort,
        cache: Option<&Cache>,
    ) -> Result<Outcome, Effort> {
        let pace = Pace::new(&mut approved, effort, cache);
        let Some(mut report) = self.report_on(&approved, pace).await? else {
            return Ok(Outcome::without_report(judge.failed()));
        };
        let mut outcome = Outcome {
            judgement: judge.replayed(&approved, &report),
            is_repeatable: is_repeatable(&report.finding),
            explanations: Explanation::of_all(&approved, std::mem::take(&mut report.transcript)),
        };

        if !outcome.judgement.verdict.is_cleared() {
            // A replay that ended at a file which the server did not find has not tried the rest.
            let reads_a_file = approved.skip_a_failed_read(alert, &report);
            if reads_a_file {
                let second = self.report_on(&approved, pace).await?;
                report = second.unwrap_or_else(|| ReplayFinding::Crashed.into());
                outcome.is_repeatable &= is_repeatable(&report.finding);
            }
            let findings = Findings {
                policy: judge.policy,
                alert,
                approved: &approved,
                report: &report,
                reads_a_file,
            };
            outcome.judgement.only_concern = findings.only_concern();
        }
        let shown = self.show_doubted_input(&mut outcome.judgement, &mut approved, pace);
        if let Some(trials) = shown.await? {
            outcome.explanations = Explanation::of_all(&approved, trials);
        }
        Ok(outcome)
    }

    /// One replay's report, or `None` if every sandbox failed.
    async fn report_on(
        &mut self,
        approved: &Approved,
        pace: Pace<'_>,
    ) -> Result<Option<Report>, Effort> {
        let is_deferred = |report: &Report| matches!(report.finding, ReplayFinding::Deferred(_));
        match stages::replay(approved.plan(), pace.may_taint, &mut self.lease, pace.cache).await {
            Some(report) if !pace.may_taint && is_deferred(&report) => Err(Effort::Slow),
            Some(report) if pace.has_cut_short(&report) => Err(Effort::Slow),
            report => Ok(report),
        }
    }

    /// Gives a judgement a trial of the input that withheld it, if it has one of another. That takes
    /// a replay of the input alone, whose trials are returned. No verdict depends on it.
    async fn show_doubted_input(
        &mut self,
        judgement: &mut Judgement,
        approved: &mut Approved,
        pace: Pace<'_>,
    ) -> Result<Option<Vec<Trial>>, Effort> {
        let Some(doubted) = &judgement.doubted_parameter else {
            return Ok(None);
        };
        let shown = judgement.comparison.as_ref().map(|it| &it.parameter);
        if shown == Some(doubted) || !approved.narrow_to(doubted) {
            return Ok(None);
        }
        judgement.comparison = None;
        let replay = stages::replay(approved.plan(), false, &mut self.lease, None);
        let Some(report) = replay.await else {
            return Ok(None);
        };
        if pace.has_cut_short(&report) {
            return Err(Effort::Slow);
        }
        if let Some(trial) = &report.deciding_trial {
            comparison::add(judgement, approved, trial);
        }
        Ok(Some(report.transcript))
    }
}

/// What each of an alert's replays may use.
#[derive(Clone, Copy)]
struct Pace<'a> {
    cache: Option<&'a Cache>,
    may_taint: bool,
    /// Whether it has less time than the policy gives.
    is_hurried: bool,
}

impl<'a> Pace<'a> {
    /// The pace that an effort allows. A quick plan has its deadline shortened.
    fn new(approved: &mut Approved, effort: Effort, cache: Option<&'a Cache>) -> Self {
        Self {
            cache,
            may_taint: effort > Effort::Quick,
            is_hurried: effort == Effort::Quick && approved.hurry(QUICK_DEADLINE_MS),
        }
    }

    /// Whether the policy's own deadline could have led to another report.
    fn has_cut_short(self, report: &Report) -> bool {
        let is_late = report.finding == ReplayFinding::TimedOut || report.has_lost_a_stage;
        self.is_hurried && is_late
    }
}
