//! Runs one twin, for one alert after another.
//!
//! Each alert finds the application and its database as their images have them, so nothing that
//! one alert did can decide another's answer.

use std::time::{Duration, Instant};

use sentinelsandbox_model::{Alert, Judgement, TwinAnswer, TwinResult, Verdict};
use sentinelsandbox_protocol::twin::{Conclusion, Examination, Visit};

use super::containers::{Containers, TwinError};
use super::decision::{self, Replayed};
use super::file::Twin;
use super::remainder;
use super::replay_plan::ReplayPlan;
use super::settings::TwinSettings;
use crate::Engine;
use crate::sandbox::Sandbox;
use crate::sandbox::spec::RunnerTask;

const EXAMINATION_MS: u64 = 20_000;
/// How long a twin that did not start is left alone, so that a queue does not wait for it once for
/// each alert.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(300);

/// A twin's containers, which are made when they are first needed. Dropping it removes them.
pub struct TwinSession<'a> {
    engine: &'a Engine,
    twin: Twin,
    settings: TwinSettings,
    containers: Option<Containers>,
    examiner: Option<Sandbox>,
    /// Whether the services are running, and have had nothing from an alert.
    is_fresh: bool,
    blind_spots: Vec<&'static str>,
    /// When it last failed to start, and why.
    failure: Option<(Instant, String)>,
}

impl Engine {
    /// A session with a twin. The caller vouches that an admin chose its images.
    pub fn twin_session(&self, twin: Twin, settings: &TwinSettings) -> TwinSession<'_> {
        TwinSession {
            engine: self,
            twin,
            settings: settings.clone(),
            containers: None,
            examiner: None,
            is_fresh: false,
            blind_spots: Vec::new(),
            failure: None,
        }
    }
}

impl TwinSession<'_> {
    /// The twin's description.
    pub fn twin(&self) -> &Twin {
        &self.twin
    }

    /// What kept the observers from seeing everything while it last started, each as a clause.
    pub fn blind_spots(&self) -> &[&'static str] {
        &self.blind_spots
    }

    /// Starts the twin afresh and takes its steps, unless that is done. A caller with time to spare
    /// can do this ahead of the next alert.
    pub async fn prepare(&mut self) -> Result<(), TwinError> {
        if self
            .containers
            .take_if(|containers| containers.is_old())
            .is_some()
            || self.containers.is_none()
        {
            self.is_fresh = false;
        }
        if self.is_fresh {
            return Ok(());
        }
        let (started, is_new) = (Instant::now(), self.containers.is_none());
        // They are kept only if they have started.
        let mut containers = match self.containers.take() {
            Some(containers) => containers,
            None => Containers::create(&self.engine.pool, &self.twin, &self.settings).await?,
        };
        let (blind_spots, examiner) = tokio::join!(containers.restart(), self.take_examiner());
        self.examiner = Some(examiner?);
        self.blind_spots = blind_spots?
            .into_iter()
            .map(decision::blind_spot_in_words)
            .collect();
        self.containers = Some(containers);
        self.is_fresh = true;
        tracing::debug!(ms = started.elapsed().as_millis(), is_new, "a twin started");
        Ok(())
    }

    /// Replays an alert that the fixtures have judged. Whatever goes wrong, the answer says so.
    pub async fn replay(&mut self, alert: &Alert, judgement: &Judgement) -> TwinAnswer {
        let not_sent =
            |reason, summary| decision::answer(&self.twin, TwinResult::NotReached, reason, summary);
        if judgement.verdict == Verdict::PolicyRejected {
            return not_sent(
                "policy_rejected",
                "The policy refuses to replay this request, so it was not sent.",
            );
        }
        let Some(plan) = ReplayPlan::new(&self.twin, alert, judgement) else {
            return not_sent(
                "request_incomplete",
                "The log holds no path, so there was no request to send.",
            );
        };
        if let Err(detail) = self.prepare_unless_paused().await {
            let summary = "The twin did not start; `twin check` says why.";
            return self.error("not_started", summary, detail);
        }
        match self.run(&plan, judgement).await {
            Ok(replayed) => {
                let conclusion = &replayed.conclusion;
                // Code that an input ran may have left more than files and processes.
                if conclusion.effect.is_some() || conclusion.doubt.is_some() {
                    self.containers = None;
                }
                let answer = decision::decide(&self.twin, alert, judgement, &plan, &replayed);
                if answer.result != TwinResult::NoEffect || judgement.verdict.is_cleared() {
                    return answer;
                }
                let rest = plan.remainder(&conclusion.seen_markers);
                if remainder::is_harmless(&self.engine.batch().judge(&rest).await) {
                    return answer;
                }
                decision::with_another_input(&self.twin, &replayed)
            }
            Err(error) => {
                (self.containers, self.examiner) = (None, None);
                self.error(
                    "not_finished",
                    "The twin did not finish this replay.",
                    error.to_string(),
                )
            }
        }
    }

    fn error(&self, reason: &str, summary: &str, detail: String) -> TwinAnswer {
        let mut answer = decision::answer(&self.twin, TwinResult::Error, reason, summary);
        answer.detail = Some(detail);
        answer
    }

    async fn prepare_unless_paused(&mut self) -> Result<(), String> {
        if let Some((since, words)) = &self.failure
            && since.elapsed() < PAUSE_AFTER_FAILURE
        {
            return Err(words.clone());
        }
        let outcome = self.prepare().await.map_err(|error| error.to_string());
        self.failure = outcome.clone().err().map(|words| (Instant::now(), words));
        outcome
    }

    /// Sends the control and then the request, and has both examined.
    async fn run(
        &mut self,
        plan: &ReplayPlan,
        judgement: &Judgement,
    ) -> Result<Replayed, TwinError> {
        self.is_fresh = false;
        let started = Instant::now();
        let containers = self.containers.as_mut().ok_or(TwinError::Unfinished)?;
        // With no suspect the control would be the request itself, so it is not sent.
        let control = if plan.markers.is_empty() {
            Visit::default()
        } else {
            containers.visit(&plan.control).await?
        };
        let attack = match containers.visit(&plan.attack).await {
            // The control may have ended the session, and with it the way to a token.
            Err(TwinError::NotSent(_)) => {
                containers.restart().await?;
                containers.visit(&plan.attack).await?
            }
            visit => visit?,
        };
        let mut examination = Examination {
            inputs: plan.inputs.iter().map(|input| input.text.clone()).collect(),
            markers: plan.markers.clone(),
            database: self.twin.database.as_ref().map(|database| database.kind),
            control,
            attack,
            has_only_plain_links: remainder::is_harmless(judgement),
            deadline_ms: EXAMINATION_MS,
        };
        let sending_ms = started.elapsed().as_millis();
        let mut conclusion = self.examine(&examination).await?;
        let ms = started.elapsed().as_millis();
        tracing::debug!(ms, sending_ms, "a twin took a control and a request");

        // What the control wrote may have turned the request away, as a check for floods does.
        let status_of = |visit: &Visit| visit.response.as_ref().map(|page| page.status);
        let went_the_same_way = conclusion.is_input_seen
            && status_of(&examination.control) == status_of(&examination.attack);
        if conclusion.has_control_written && conclusion.effect.is_none() && !went_the_same_way {
            let containers = self.containers.as_mut().ok_or(TwinError::Unfinished)?;
            containers.restart().await?;
            examination.attack = containers.visit(&plan.attack).await?;
            conclusion = self.examine(&examination).await?;
        }
        Ok(Replayed {
            conclusion,
            status: status_of(&examination.attack),
            control_status: status_of(&examination.control),
            blind_spots: examination.attack.blind_spots,
        })
    }

    async fn examine(&mut self, examination: &Examination) -> Result<Conclusion, TwinError> {
        let examiner = self.take_examiner().await?;
        let conclusion = self.examiner.insert(examiner).examine(examination).await?;
        conclusion.ok_or(TwinError::Unfinished)
    }

    async fn take_examiner(&mut self) -> Result<Sandbox, TwinError> {
        if let Some(mut examiner) = self.examiner.take()
            && !examiner.is_old()
            && !examiner.has_died()
        {
            return Ok(examiner);
        }
        Ok(self.engine.pool.take_for(RunnerTask::Examinations).await?)
    }
}
