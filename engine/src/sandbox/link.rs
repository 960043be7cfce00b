//! The conversation with one runner, whichever backend started it.

use std::pin::Pin;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sentinelsandbox_fixtures::RUNNER_VERSION;
use sentinelsandbox_protocol::challenge::{Challenge, Outcome};
use sentinelsandbox_protocol::replay::{
    Greeting, Interpreter, MAX_REPORT_BYTES, Order, Report, Wear,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::SandboxError;
use super::container::ENDS_WITHIN;
use crate::policy::Approved;

const GREETING_WAIT: Duration = Duration::from_secs(30);
/// The runner enforces the deadline. This is how much longer it may take to say so.
const GRACE: Duration = Duration::from_secs(3);

/// A started runner's two streams, and how to be rid of it.
pub struct Streams {
    pub reader: Pin<Box<dyn AsyncBufRead + Send>>,
    pub writer: Pin<Box<dyn AsyncWrite + Send>>,
    pub teardown: Option<BoxFuture<'static, ()>>,
}

/// A runner that has greeted. Dropping it removes it.
pub struct Sandbox {
    streams: Streams,
    teardowns: TaskTracker,
    pub installed: Vec<Interpreter>,
    pub replays: usize,
    pub wear: Wear,
    started: Instant,
}

impl Sandbox {
    pub async fn greet(streams: Streams, teardowns: TaskTracker) -> Result<Self, SandboxError> {
        let mut sandbox = Self {
            streams,
            teardowns,
            installed: Vec::new(),
            replays: 0,
            wear: Wear::Clean,
            started: Instant::now(),
        };
        let greeting: Greeting = timeout(GREETING_WAIT, sandbox.receive())
            .await
            .map_err(|_| SandboxError::Silent)??;
        if greeting.version != RUNNER_VERSION {
            return Err(SandboxError::Stale {
                found: crate::neutralise(&greeting.version),
                wanted: RUNNER_VERSION,
            });
        }
        sandbox.installed = greeting.installed;
        Ok(sandbox)
    }

    pub async fn replay(
        &mut self,
        approved: &Approved,
        may_wear: bool,
    ) -> Result<Report, SandboxError> {
        let plan = approved.plan();
        let report: Report = self
            .exchange(&Order { plan, may_wear }, plan.deadline_ms)
            .await?;
        self.wear = self.wear.max(report.wear);
        Ok(report)
    }

    pub async fn challenge(&mut self, challenge: &Challenge) -> Result<Outcome, SandboxError> {
        self.exchange(challenge, challenge.deadline_ms).await
    }

    /// A runner says nothing unasked, so anything to read from an idle one is its end.
    pub fn has_died(&mut self) -> bool {
        self.streams.reader.fill_buf().now_or_never().is_some()
    }

    /// Whether another worker's sweep could come before more work was done.
    pub fn is_old(&self) -> bool {
        self.started.elapsed() > ENDS_WITHIN.usual / 2
    }

    async fn exchange<T: DeserializeOwned>(
        &mut self,
        message: &impl Serialize,
        deadline_ms: u64,
    ) -> Result<T, SandboxError> {
        self.replays += 1;
        let mut line = serde_json::to_vec(message).map_err(std::io::Error::from)?;
        line.push(b'\n');
        let exchange = async {
            self.streams.writer.write_all(&line).await?;
            self.streams.writer.flush().await?;
            self.receive().await
        };
        timeout(Duration::from_millis(deadline_ms) + GRACE, exchange)
            .await
            .map_err(|_| SandboxError::Silent)?
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, SandboxError> {
        let mut line = Vec::new();
        self.streams
            .reader
            .as_mut()
            .take(MAX_REPORT_BYTES)
            .read_until(b'\n', &mut line)
            .await?;
        serde_json::from_slice(&line).map_err(|_| {
            // Before its first plan a runner has seen no request, so its last words are safe to repeat.
            SandboxError::Runner(match String::from_utf8_lossy(&line).trim() {
                "" => "it exited".to_owned(),
                words if self.replays == 0 => crate::neutralise(words),
                _ => "its report was unreadable".to_owned(),
            })
        })
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let (Some(teardown), Ok(runtime)) = (
            self.streams.teardown.take(),
            tokio::runtime::Handle::try_current(),
        ) {
            self.teardowns.spawn_on(teardown, &runtime);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{BufReader, repeat, sink};

    use super::*;

    #[tokio::test]
    async fn a_runner_that_never_ends_its_line_is_not_read_for_ever() {
        let streams = Streams {
            reader: Box::pin(BufReader::new(repeat(b' '))),
            writer: Box::pin(sink()),
            teardown: None,
        };
        assert!(matches!(
            Sandbox::greet(streams, TaskTracker::new()).await,
            Err(SandboxError::Runner(_))
        ));
    }
}
