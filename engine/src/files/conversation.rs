//! The conversation with one analyser, whichever backend started it.

use std::io;
use std::time::Duration;

use bollard::models::ContainerCreateBody;
use sentinelsandbox_analysers::ANALYSER_VERSION;
use sentinelsandbox_analysers::entry::ENTRY;
use sentinelsandbox_protocol::analysis::{Event, Greeting, Obstacle, Request};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::FileReport;
use crate::neutralise;
use crate::sandbox::{Host, SandboxError, Streams, container, embedded, image};

const GREETING_WAIT: Duration = Duration::from_secs(30);
/// All that one analyser may say.
const MOST_BYTES: u64 = 16 << 20;

/// An analyser that has greeted. Dropping it removes it.
pub struct Conversation {
    streams: Streams,
    bytes_left: u64,
    /// The release of the kernel that it runs on.
    pub kernel: String,
}

impl Conversation {
    /// `runtime` and `adjust` change the hardened container, if the backend has one.
    pub async fn start(
        host: Host<'_>,
        memory_mb: u32,
        runtime: Option<&str>,
        adjust: impl FnOnce(&mut ContainerCreateBody),
    ) -> Result<Self, SandboxError> {
        let streams = match host {
            Host::Embedded { runner } => embedded::spawn(runner, ENTRY, &[])?,
            Host::Docker {
                client,
                image,
                settings,
            } => {
                let mut settings = settings.clone();
                settings.memory_mb = memory_mb;
                settings.runtime = runtime.map(str::to_owned).or(settings.runtime);
                let mut specification = container::specification(image, &settings);
                specification.entrypoint = Some(image::entry_point(client, image, ENTRY).await?);
                adjust(&mut specification);
                container::launch(client, specification).await?
            }
        };
        let mut conversation = Self {
            streams,
            bytes_left: MOST_BYTES,
            kernel: String::new(),
        };
        let greeting: Greeting = timeout(GREETING_WAIT, conversation.receive())
            .await
            .map_err(io::Error::from)??;
        if greeting.version != ANALYSER_VERSION {
            return Err(SandboxError::Stale {
                found: neutralise(&greeting.version),
                wanted: ANALYSER_VERSION,
            });
        }
        conversation.kernel = greeting.kernel;
        Ok(conversation)
    }

    /// Sends the file and takes down every event. Any end but the analyser's own last word is a gap.
    pub async fn hold(
        mut self,
        request: &Request,
        content: &[u8],
        allowed: Duration,
        report: &mut FileReport,
    ) {
        match timeout(allowed, self.exchange(request, content, report)).await {
            Ok(Ok(())) => {}
            Ok(Err(_)) if self.bytes_left == 0 => {
                report.add_gap(Obstacle::RecordCut, "the report is too long")
            }
            Ok(Err(error)) => report.add_gap(Obstacle::AnalyserStopped, &error.to_string()),
            Err(_) => report.add_gap(
                Obstacle::DeadlinePassed,
                &format!("the limit is {} s", allowed.as_secs()),
            ),
        }
        self.end().await;
    }

    pub async fn end(mut self) {
        if let Some(teardown) = self.streams.teardown.take() {
            teardown.await;
        }
    }

    async fn exchange(
        &mut self,
        request: &Request,
        content: &[u8],
        report: &mut FileReport,
    ) -> io::Result<()> {
        for part in [&serde_json::to_vec(request)?, b"\n".as_slice(), content] {
            self.streams.writer.write_all(part).await?;
        }
        self.streams.writer.flush().await?;
        loop {
            match self.receive().await? {
                Event::Done => return Ok(()),
                event => report.take_down(event),
            }
        }
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        self.bytes_left -= self
            .streams
            .reader
            .as_mut()
            .take(self.bytes_left)
            .read_until(b'\n', &mut line)
            .await? as u64;
        serde_json::from_slice(&line).map_err(|_| match String::from_utf8_lossy(&line).trim() {
            "" => io::Error::other("it exited"),
            last_words => io::Error::other(neutralise(last_words)),
        })
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        if let (Some(teardown), Ok(runtime)) = (
            self.streams.teardown.take(),
            tokio::runtime::Handle::try_current(),
        ) {
            runtime.spawn(teardown);
        }
    }
}
