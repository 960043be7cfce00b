//! A sandbox with a runner in it, whichever backend started it.

use std::time::{Duration, Instant};

use sentinelsandbox_fixtures::RUNNER_VERSION;
use sentinelsandbox_protocol::InterpreterName;
use sentinelsandbox_protocol::challenge::{Challenge, Outcome};
use sentinelsandbox_protocol::classes::FixtureContract;
use sentinelsandbox_protocol::replay::{
    Greeting, Input, MAX_REPORT_BYTES, Order, Plan, Report, TEST_DEADLINE_MS, Taint, TestResult,
    longest_wait,
};
use sentinelsandbox_protocol::twin::{Conclusion, Examination};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::channel::{Channel, ChannelError, check_version};
use super::error::SandboxError;
use super::spec::USUAL_LIFETIME;

/// How long the runner, which enforces the deadline, may take to answer after its longest wait.
const GRACE: Duration = Duration::from_secs(3);

/// A runner that has greeted. Dropping it removes its sandbox.
pub struct Sandbox {
    channel: Channel,
    /// The interpreters that its image has.
    pub installed: Vec<InterpreterName>,
    /// How many plans or challenges it has been sent.
    pub replays: usize,
    /// The most that any replay has done to it.
    pub taint: Taint,
    started: Instant,
}

impl Sandbox {
    /// Waits until the runner has passed its self-test, and checks its version.
    pub async fn greet(mut channel: Channel) -> Result<Self, SandboxError> {
        let started = Instant::now();
        let greeting: Greeting = channel.greeting().await?;
        check_version(&greeting.version, RUNNER_VERSION)?;
        Ok(Self {
            channel,
            installed: greeting.installed,
            replays: 0,
            taint: Taint::Clean,
            started,
        })
    }

    /// Has the runner replay a plan that the policy has approved.
    pub async fn replay(&mut self, order: &Order<&Plan<&Input>>) -> Result<Report, SandboxError> {
        let report: Report = self.exchange(order, order.plan.deadline_ms).await?;
        self.taint = self.taint.max(report.taint);
        Ok(report)
    }

    /// Has a runner that was started for challenges attempt one.
    pub async fn challenge(&mut self, challenge: &Challenge) -> Result<Outcome, SandboxError> {
        self.exchange(challenge, challenge.deadline_ms).await
    }

    /// Has a runner that was started for the installed tests run those of this contract.
    pub async fn test_installed(
        &mut self,
        contract: &FixtureContract,
    ) -> Result<Vec<TestResult>, SandboxError> {
        let deadline_ms = TEST_DEADLINE_MS * contract.installed_tests.len() as u64;
        self.exchange(&contract.class, deadline_ms).await
    }

    /// Has a runner that was started for twins examine two visits. It gives `None` if its child did
    /// not finish.
    pub async fn examine(
        &mut self,
        examination: &Examination,
    ) -> Result<Option<Conclusion>, SandboxError> {
        self.exchange(examination, examination.deadline_ms).await
    }

    /// Whether an idle runner has ended. It says nothing unasked, so anything to read is its end.
    pub fn has_died(&mut self) -> bool {
        self.channel.is_readable()
    }

    /// Whether half its lifetime is over. It then gets no more work, so that no other worker takes
    /// it for abandoned in the middle of a replay.
    pub fn is_old(&self) -> bool {
        self.started.elapsed() > USUAL_LIFETIME / 2
    }

    async fn exchange<T: DeserializeOwned>(
        &mut self,
        message: &impl Serialize,
        deadline_ms: u64,
    ) -> Result<T, SandboxError> {
        self.replays += 1;
        let allowed = longest_wait(Duration::from_millis(deadline_ms)) + GRACE;
        match timeout(allowed, self.send_and_receive(message)).await {
            Ok(answer) => answer,
            Err(_) => Err(SandboxError::Silent),
        }
    }

    async fn send_and_receive<T: DeserializeOwned>(
        &mut self,
        message: &impl Serialize,
    ) -> Result<T, SandboxError> {
        self.channel.send(message).await?;
        let words = match self.channel.receive(MAX_REPORT_BYTES).await {
            Ok(answer) => return Ok(answer),
            // The line may quote an alert, and errors are logged.
            Err(ChannelError::Unreadable(_)) => "its report was unreadable".to_owned(),
            Err(error) => error.words(),
        };
        Err(SandboxError::Runner(words))
    }
}
