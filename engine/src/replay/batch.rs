//! A run of alerts that may share a sandbox, and the rules for when they may not.

use std::collections::VecDeque;

use futures_util::Stream;
use sentinelsandbox_protocol::replay::{Doubt, Exhibit, Finding, Interpreter, Report, Trial, Wear};
use serde::Serialize;

use sentinelsandbox_model::{Alert, Judgement};

use super::engine::Engine;
use super::investigation::InvestigationSpec;
use super::judge::Judge;
use crate::policy::{Approved, Refusal};
use crate::sandbox::{Sandbox, SandboxError};

const SANDBOX_TRIES: usize = 3;

/// One input in one context, with what the vulnerable fixture and the control made of it. It holds raw request text.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Explanation {
    pub class: String,
    pub parameter: String,
    pub context: String,
    pub interpreter: Interpreter,
    pub vulnerable: Exhibit,
    pub control: Exhibit,
}

/// Alerts of one sender, judged one after another, each in a fresh process.
pub struct Batch<'a> {
    engine: &'a Engine,
    sandbox: Option<Sandbox>,
}

/// When an alert has its turn, which says what sandbox it may have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    /// It must leave its sandbox clean, or wait.
    Early,
    /// It has a clean sandbox, and may wear it.
    Alone,
    /// It has waited, and may follow others that have. Those that could do the most to a sandbox wait longest.
    Late(Wear),
}

type Explained = (Judgement, Vec<Explanation>);

impl<'a> Batch<'a> {
    pub(crate) fn new(engine: &'a Engine) -> Self {
        Self {
            engine,
            sandbox: None,
        }
    }

    pub async fn judge(&mut self, alert: &Alert) -> Judgement {
        self.finish(alert, Slot::Alone, false).await.0
    }

    /// Judges an alert and also returns its first trials; the deciding one, if any, is the last.
    pub async fn explain(&mut self, alert: &Alert) -> (Judgement, Vec<Explanation>) {
        self.finish(alert, Slot::Alone, true).await
    }

    /// Tries a proposed reading of one of an alert's inputs. It can reproduce an attack, and can never clear one.
    /// Its verdict neither comes from the cache nor goes there.
    pub async fn investigate(&mut self, alert: &Alert, spec: &InvestigationSpec) -> Judgement {
        let rules = self.engine.rules();
        let judge = Judge {
            policy: &rules.policy,
            isolation: self.engine.isolation(),
        };
        let original = match rules.policy.approve(alert, false) {
            Ok(original) => original,
            Err(refusal) => return judge.refused(&refusal),
        };
        // Not one that a mirror says goes nowhere.
        let input = spec.input(&original.candidates).filter(|input| {
            original
                .plan()
                .inputs
                .iter()
                .any(|live| live.text == input.text)
        });
        let judgement = match input
            .as_ref()
            .and_then(|input| spec.alert_of(input))
            .map(|alert| rules.policy.approve(&alert, false))
        {
            None => judge.refused(&Refusal::NoRequest),
            Some(Err(refusal)) => judge.refused(&refusal),
            Some(Ok(approved)) => {
                let report = self.report_on(&approved, Slot::Alone).await;
                report.map_or_else(
                    || judge.failed(),
                    |report| judge.replayed(&approved, &report),
                )
            }
        };
        spec.conclude(input.as_ref(), judgement)
    }

    /// Gives the verdicts that [`judge`](Self::judge) would, in far fewer containers: alerts that need a database
    /// or PHP go last, where they cost the others no clean sandbox.
    ///
    /// Each alert comes once, with its position. A worker should pass all the jobs of a claim, best some hundreds
    /// (`alerts_per_container`). It may drop the stream at any point and hand back the jobs that have not come, but
    /// one that does so after a fixed time should leave some seconds, or the same jobs may always be last.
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
        let queue: VecDeque<_> = alerts
            .into_iter()
            .enumerate()
            .map(|(at, alert)| (at, alert, Slot::Early))
            .collect();
        futures_util::stream::unfold((self, queue), |(batch, mut queue)| async move {
            loop {
                let (position, alert, slot) = queue.pop_front()?;
                let slot = if slot == Slot::Early && queue.is_empty() {
                    Slot::Alone
                } else {
                    slot
                };
                match batch.run(alert, slot, false).await {
                    Ok((judgement, _)) => return Some(((position, judgement), (batch, queue))),
                    Err(later) => queue.insert(
                        queue.partition_point(|(.., slot)| *slot <= later),
                        (position, alert, later),
                    ),
                }
            }
        })
    }

    async fn finish(&mut self, alert: &Alert, slot: Slot, explain: bool) -> Explained {
        self.run(alert, slot, explain)
            .await
            .unwrap_or_else(|_| (self.engine.give_up(), Vec::new()))
    }

    /// Fails with the slot that the alert must wait for.
    async fn run(&mut self, alert: &Alert, slot: Slot, explain: bool) -> Result<Explained, Slot> {
        let rules = self.engine.rules();
        let cached = rules
            .cache
            .as_ref()
            .filter(|_| !explain)
            .and_then(|cache| Some((cache, cache.key(alert)?)));
        let known = cached.and_then(|(cache, key)| cache.get(&key));
        if cached.is_some() && !matches!(slot, Slot::Late(_)) {
            self.engine.count_lookup(known.is_some());
        }
        if let Some(judgement) = known {
            return Ok((judgement, Vec::new()));
        }
        let judge = Judge {
            policy: &rules.policy,
            isolation: self.engine.isolation(),
        };
        let approved = match rules.policy.approve(alert, explain) {
            Ok(approved) => approved,
            Err(refusal) => return Ok((judge.refused(&refusal), Vec::new())),
        };
        let Some(report) = self.report_on(&approved, slot).await else {
            return Ok((judge.failed(), Vec::new()));
        };
        if let (Finding::Deferred(wear), Slot::Early) = (&report.finding, slot) {
            return Err(Slot::Late(*wear));
        }
        let judgement = judge.replayed(&approved, &report);
        if let Some((cache, key)) = cached.filter(|_| is_settled(&report.finding)) {
            cache.put(key, &judgement);
        }
        Ok((
            judgement,
            report
                .transcript
                .into_iter()
                .filter_map(|trial| explanation(&approved, trial))
                .collect(),
        ))
    }

    async fn report_on(&mut self, approved: &Approved, slot: Slot) -> Option<Report> {
        if let Some(worn) = self
            .sandbox
            .take_if(|sandbox| sandbox.wear > Wear::Clean)
            .filter(|_| matches!(slot, Slot::Late(_)))
        {
            match self.replay_in(worn, approved, slot).await {
                Ok(report) if may_stand_if_worn(&report.finding) => return Some(report),
                _ => self.sandbox = None,
            }
        }
        for attempt in 1..=SANDBOX_TRIES {
            match self.replay(approved, slot).await {
                // An installed interpreter's first start on a machine reads it from disk.
                Ok(report)
                    if attempt == 1
                        && report.wear == Wear::Spent
                        && report.finding == Finding::TimedOut => {}
                Ok(report) => return Some(report),
                Err(error) => tracing::warn!(attempt, %error, "a sandbox failed"),
            }
        }
        None
    }

    /// Replays in a clean sandbox.
    async fn replay(&mut self, approved: &Approved, slot: Slot) -> Result<Report, SandboxError> {
        let sandbox = match self
            .sandbox
            .take()
            .filter(|sandbox| sandbox.wear == Wear::Clean)
        {
            Some(sandbox) => sandbox,
            None => self.engine.pool.take().await?,
        };
        self.replay_in(sandbox, approved, slot).await
    }

    async fn replay_in(
        &mut self,
        mut sandbox: Sandbox,
        approved: &Approved,
        slot: Slot,
    ) -> Result<Report, SandboxError> {
        let pool = &self.engine.pool;
        let report = sandbox
            .replay(approved, slot != Slot::Early)
            .await
            .inspect_err(|_| pool.count_failure())?;
        self.sandbox = Some(sandbox).filter(|sandbox| pool.may_reuse(sandbox));
        Ok(report)
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        if let Some(sandbox) = self.sandbox.take() {
            self.engine.pool.hand_back(sandbox);
        }
    }
}

/// Whether the same plan would find the same again: no fault or shortage of time could have caused it.
fn is_settled(finding: &Finding) -> bool {
    match finding {
        Finding::Effect { .. } | Finding::NoEffect => true,
        Finding::Withheld { doubt, .. } => *doubt != Doubt::Undecided,
        Finding::ControlFailed { .. }
        | Finding::TimedOut
        | Finding::Crashed
        | Finding::Deferred(_) => false,
    }
}

/// A worn sandbox clears nothing, and its faults may be an earlier alert's doing.
fn may_stand_if_worn(finding: &Finding) -> bool {
    matches!(finding, Finding::Effect { .. } | Finding::Withheld { .. })
}

fn explanation(approved: &Approved, trial: Trial) -> Option<Explanation> {
    Some(Explanation {
        class: approved.plan().turns.get(trial.site.turn)?.class.clone(),
        parameter: approved.candidate(trial.site.input)?.location.to_string(),
        context: trial.context,
        interpreter: trial.interpreter,
        vulnerable: trial.vulnerable,
        control: trial.control,
    })
}
