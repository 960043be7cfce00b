//! The engine's end of the [line protocol](lines), for the runner and the analyser alike.

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use sentinelsandbox_protocol::lines;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::backend::{Control, Reader, Streams, Writer};
use super::error::SandboxError;
use crate::neutralise;

const GREETING_WAIT: Duration = Duration::from_secs(30);
const LONGEST_GREETING: u64 = 1 << 20;

/// Messages to and from one sandbox. Dropping it removes the sandbox in the background.
pub struct Channel {
    reader: Reader,
    writer: Writer,
    /// It is taken when the sandbox is removed.
    control: Option<Box<dyn Control>>,
    removals: TaskTracker,
    bytes_received: u64,
    /// The start of a line whose reading was given up before its end had come.
    unfinished: Vec<u8>,
}

/// Why a message was not sent or received.
#[derive(Debug)]
pub enum ChannelError {
    Io(io::Error),
    /// The sandbox's output ended, or held only white space.
    Ended,
    /// The line is too long, or is no such message. This is its text, which may be hostile.
    Unreadable(String),
}

impl From<io::Error> for ChannelError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl ChannelError {
    /// Words for the error that are safe to print. They may quote what the sandbox was sent.
    pub fn words(&self) -> String {
        match self {
            Self::Io(error) => error.to_string(),
            Self::Ended => "it exited".to_owned(),
            Self::Unreadable(last_words) => neutralise(last_words),
        }
    }
}

impl Channel {
    /// `removals` tracks the removal after a drop, so that its owner can wait for it.
    pub fn new(streams: Streams, removals: TaskTracker) -> Self {
        Self {
            reader: streams.reader,
            writer: streams.writer,
            control: Some(streams.control),
            removals,
            bytes_received: 0,
            unfinished: Vec::new(),
        }
    }

    /// Waits for the sandbox's first line. It has been sent nothing yet, so whatever it says in
    /// place of a greeting is safe to repeat in the error.
    pub async fn greeting<T: DeserializeOwned>(&mut self) -> Result<T, SandboxError> {
        match timeout(GREETING_WAIT, self.receive(LONGEST_GREETING)).await {
            Ok(Ok(greeting)) => Ok(greeting),
            Ok(Err(error)) => Err(SandboxError::Runner(error.words())),
            Err(_) => Err(SandboxError::Silent),
        }
    }

    /// Sends a message.
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let line = lines::encode(message)?;
        self.send_bytes(&line).await
    }

    /// Sends bytes as they are. The message before them must have said how many follow.
    pub async fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes).await?;
        self.writer.flush().await
    }

    /// Waits for the next message, and reads no more than `most_bytes` of its line. Nothing is
    /// lost if the wait is given up.
    pub async fn receive<T: DeserializeOwned>(
        &mut self,
        most_bytes: u64,
    ) -> Result<T, ChannelError> {
        let parse = |line: &[u8]| serde_json::from_slice(line).ok();
        self.receive_with(most_bytes, parse).await
    }

    /// The same, for a line that `parse` reads.
    pub async fn receive_with<T>(
        &mut self,
        most_bytes: u64,
        parse: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<T, ChannelError> {
        let room = most_bytes.saturating_sub(self.unfinished.len() as u64);
        let mut bounded = self.reader.as_mut().take(room);
        let read = bounded.read_until(b'\n', &mut self.unfinished).await;
        let line = std::mem::take(&mut self.unfinished);
        self.bytes_received += line.len() as u64;
        read?;

        if let Some(message) = parse(&line) {
            return Ok(message);
        }
        match String::from_utf8_lossy(&line).trim() {
            "" => Err(ChannelError::Ended),
            text => Err(ChannelError::Unreadable(text.to_owned())),
        }
    }

    /// The length of all the lines that have been read.
    pub fn bytes_received(&self) -> u64 {
        self.bytes_received
    }

    /// Whether reading would not wait, because the sandbox has said something or has ended.
    pub fn is_readable(&mut self) -> bool {
        self.reader.fill_buf().now_or_never().is_some()
    }

    /// See [`Control::dump_memory`].
    pub async fn dump_memory(
        &mut self,
        most_bytes: usize,
    ) -> Result<Option<Vec<u8>>, SandboxError> {
        let control = self.control.as_ref().ok_or(SandboxError::Silent)?;
        control.dump_memory(most_bytes).await
    }

    /// Removes the sandbox, and waits until it is gone.
    pub async fn close(mut self) {
        if let Some(control) = self.control.take() {
            remove(control).await;
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // With no runtime left, the sandbox still ends, because its standard input closes.
        if let Some(control) = self.control.take()
            && let Ok(runtime) = Handle::try_current()
        {
            self.removals.spawn_on(remove(control), &runtime);
        }
    }
}

async fn remove(control: Box<dyn Control>) {
    if let Err(error) = control.remove().await {
        tracing::warn!(%error, "a sandbox was not removed");
    }
}

/// Refuses a sandbox that has greeted with another version than this executable's.
pub fn check_version(found: &str, wanted: &'static str) -> Result<(), SandboxError> {
    if found == wanted {
        return Ok(());
    }
    Err(SandboxError::Stale {
        found: neutralise(found),
        wanted,
    })
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use tokio::io::{AsyncRead, BufReader, repeat, sink};
    use tokio::sync::oneshot;

    use super::*;

    /// Says when it is removed.
    struct Watched(oneshot::Sender<()>);

    #[async_trait]
    impl Control for Watched {
        async fn remove(self: Box<Self>) -> Result<(), SandboxError> {
            let _ = self.0.send(());
            Ok(())
        }
    }

    fn channel_to(output: impl AsyncRead + Send + 'static) -> (Channel, oneshot::Receiver<()>) {
        let (sender, removed) = oneshot::channel();
        let streams = Streams {
            reader: Box::pin(BufReader::new(output)),
            writer: Box::pin(sink()),
            control: Box::new(Watched(sender)),
        };
        (Channel::new(streams, TaskTracker::new()), removed)
    }

    #[tokio::test]
    async fn a_sandbox_that_never_ends_its_line_is_not_read_for_ever() {
        let (mut channel, _) = channel_to(repeat(b' '));
        let greeting = channel.greeting::<String>().await;
        assert!(matches!(greeting, Err(SandboxError::Runner(_))));
        assert_eq!(channel.bytes_received(), LONGEST_GREETING);
    }

    #[tokio::test]
    async fn last_words_are_made_safe_and_a_dropped_sandbox_is_removed() {
        let (mut channel, removed) = channel_to(&b"1\n\x1b[2J oops\n"[..]);
        assert_eq!(channel.receive::<u8>(100).await.unwrap(), 1);
        let mut next_error = async || channel.receive::<u8>(100).await.unwrap_err().words();
        assert_eq!(next_error().await, "\\u{1b}[2J oops");
        assert_eq!(next_error().await, "it exited");
        drop(channel);
        removed.await.unwrap();
    }
}
