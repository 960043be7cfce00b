//! A sandbox with an analyser in it, whichever backend started it.

use std::time::Duration;

use sentinelsandbox_protocol::analysis::{AnalyserGreeting, Event, Obstacle};
use sentinelsandbox_protocol::deep::{Assignment, Message};
use tokio::time::timeout;

use super::events;
use super::report::FileReport;
use super::services::Services;
use crate::sandbox::{Channel, ChannelError, Pool, SandboxError, SandboxSpec, check_version};

/// The length of all that one analyser may say.
const MOST_BYTES: u64 = 16 << 20;

/// An analyser that has greeted, and has not yet seen a file. Dropping it removes its sandbox.
pub struct Analyser {
    channel: Channel,
    /// The release of the kernel that it runs on.
    pub kernel: String,
}

/// What one analyser is given.
pub struct AnalyserJob<'a> {
    pub assignment: Assignment,
    pub content: &'a [u8],
    /// How long it may take.
    pub allowed: Duration,
}

/// Anything that an analyser says after its greeting.
enum Line {
    Event(Event),
    Deep(Message),
}

impl Line {
    /// An untagged enum would first build the whole line in memory, at up to 70 times its size.
    fn parse(line: &[u8]) -> Option<Self> {
        let event = serde_json::from_slice(line).map(Self::Event);
        event
            .or_else(|_| serde_json::from_slice(line).map(Self::Deep))
            .ok()
    }
}

impl Analyser {
    /// Starts an analyser, and checks that it has this version.
    pub async fn start(
        pool: &Pool,
        spec: &SandboxSpec,
        version: &'static str,
    ) -> Result<Self, SandboxError> {
        let mut channel = pool.launch(spec).await?;
        let greeting: AnalyserGreeting = channel.greeting().await?;
        check_version(&greeting.version, version)?;
        Ok(Self {
            channel,
            kernel: greeting.kernel,
        })
    }

    /// Sends the file, adds every event to the report, and removes the sandbox. Any end but the
    /// analyser's own [`Event::Done`] is a gap.
    pub async fn run(
        mut self,
        job: AnalyserJob<'_>,
        services: &mut Services<'_>,
        report: &mut FileReport,
    ) {
        match timeout(job.allowed, self.exchange(&job, services, report)).await {
            Ok(Ok(())) => {}
            Ok(Err(_)) if self.bytes_left() == 0 => {
                report.add_gap(Obstacle::RecordCut, "the report is too long");
            }
            Ok(Err(error)) => report.add_gap(Obstacle::AnalyserStopped, &error.words()),
            Err(_) => {
                let detail = format!("the limit is {} s", job.allowed.as_secs());
                report.add_gap(Obstacle::DeadlinePassed, &detail);
            }
        }
        // A program that crashed, or that stopped its supervisor, has had no dump yet.
        services.dump_once(&mut self.channel, report).await;
        self.close().await;
    }

    /// Removes the sandbox, and waits until it is gone.
    pub async fn close(self) {
        self.channel.close().await;
    }

    async fn exchange(
        &mut self,
        job: &AnalyserJob<'_>,
        services: &mut Services<'_>,
        report: &mut FileReport,
    ) -> Result<(), ChannelError> {
        self.channel.send(&job.assignment).await?;
        self.channel.send_bytes(job.content).await?;
        loop {
            match self
                .channel
                .receive_with(self.bytes_left(), Line::parse)
                .await?
            {
                Line::Event(Event::Done) => return Ok(()),
                Line::Event(event) => events::add_to(report, event),
                Line::Deep(Message::Fetch(fetch)) => {
                    let answer = services.answer(fetch, report).await;
                    self.channel.send(&answer).await?;
                }
                Line::Deep(Message::Paused) => {
                    services.dump_once(&mut self.channel, report).await;
                    self.channel.send(&()).await?;
                }
                Line::Deep(Message::Strings(text)) => {
                    if matches!(job.assignment, Assignment::SiftMemory { .. }) {
                        report.add_artifact("memory-strings.txt", text.into_bytes());
                    }
                }
            }
        }
    }

    fn bytes_left(&self) -> u64 {
        MOST_BYTES.saturating_sub(self.channel.bytes_received())
    }
}
