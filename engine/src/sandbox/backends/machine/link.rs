//! The engine's end of the [frames](sentinelsandbox_protocol::machine). Two tasks turn them into a
//! sandbox's plain streams and its controls, and end when the container does.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use sentinelsandbox_protocol::analysis::Change;
use sentinelsandbox_protocol::machine::{self, Frame, HEADER_BYTES, Kind, LONGEST_PAYLOAD};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::sync::{Mutex, mpsc};
use tokio::time::timeout;

use crate::sandbox::backend::{Control, Reader, Streams, Writer};
use crate::sandbox::error::SandboxError;

/// How much output may wait unread. A reply waits behind it, so it is far more than a sandbox can
/// print while its machine is being stopped.
const WAITING_OUTPUT_BYTES: usize = 4 << 20;
const LONGEST_LIST_OF_CHANGES: usize = 16 << 20;
const CHANGES_WAIT: Duration = Duration::from_secs(30);
const DUMP_WAIT: Duration = Duration::from_secs(120);

/// The controls of one machine.
struct Machine {
    container: Box<dyn Control>,
    orders: mpsc::Sender<Frame>,
    replies: Mutex<mpsc::Receiver<Frame>>,
}

/// Sends a guest its start and its folder, and returns the streams of the sandbox in it.
pub fn open(container: Streams, start_json: Vec<u8>, folder: Option<Vec<u8>>) -> Streams {
    let (input, input_to_send) = duplex(LONGEST_PAYLOAD);
    let (output, output_received) = duplex(WAITING_OUTPUT_BYTES);
    let (orders, orders_to_send) = mpsc::channel(1);
    let (replies_received, replies) = mpsc::channel(1);

    let mut writer = container.writer;
    tokio::spawn(async move {
        send_start(&mut writer, start_json, folder).await?;
        send_input_and_orders(writer, input_to_send, orders_to_send).await
    });
    tokio::spawn(receive(container.reader, output_received, replies_received));
    Streams {
        reader: Box::pin(BufReader::new(output)),
        writer: Box::pin(input),
        control: Box::new(Machine {
            container: container.control,
            orders,
            replies: Mutex::new(replies),
        }),
    }
}

async fn send(writer: &mut Writer, kind: Kind, payload: &[u8]) -> io::Result<()> {
    writer.write_all(&machine::encode(kind, payload)).await?;
    writer.flush().await
}

async fn send_start(
    writer: &mut Writer,
    start_json: Vec<u8>,
    folder: Option<Vec<u8>>,
) -> io::Result<()> {
    send(writer, Kind::Start, &start_json).await?;
    if let Some(archive) = folder {
        for piece in archive.chunks(LONGEST_PAYLOAD) {
            send(writer, Kind::Folder, piece).await?;
        }
        send(writer, Kind::Folder, &[]).await?;
    }
    Ok(())
}

/// Goes on until the controls are dropped. The container's input then closes, which ends it.
async fn send_input_and_orders(
    mut writer: Writer,
    mut input: DuplexStream,
    mut orders: mpsc::Receiver<Frame>,
) -> io::Result<()> {
    let mut buffer = vec![0; LONGEST_PAYLOAD];
    let mut is_input_open = true;
    loop {
        tokio::select! {
            read = input.read(&mut buffer), if is_input_open => {
                let length = read?;
                is_input_open = length > 0;
                send(&mut writer, Kind::Input, &buffer[..length]).await?;
            }
            order = orders.recv() => match order {
                Some(frame) => send(&mut writer, frame.kind, &frame.payload).await?,
                None => return Ok(()),
            },
        }
    }
}

async fn receive(
    mut reader: Reader,
    mut output: DuplexStream,
    replies: mpsc::Sender<Frame>,
) -> io::Result<()> {
    loop {
        let mut header = [0; HEADER_BYTES];
        reader.read_exact(&mut header).await?;
        let mut frame = Frame::announced_by(header)?;
        reader.read_exact(&mut frame.payload).await?;
        // Replies are still wanted once nobody reads the output.
        match frame.kind {
            Kind::Output if frame.payload.is_empty() => drop(output.shutdown().await),
            Kind::Output => drop(output.write_all(&frame.payload).await),
            _ => drop(replies.send(frame).await),
        }
    }
}

impl Machine {
    async fn order(&self, kind: Kind, payload: Vec<u8>) -> Result<(), SandboxError> {
        let sent = self.orders.send(Frame { kind, payload }).await;
        sent.map_err(|_| has_stopped())
    }

    /// Asks for a stream, and reads it to its end. It gives `None` if that is too long to keep.
    async fn ask(&self, kind: Kind, most_bytes: usize) -> Result<Option<Vec<u8>>, SandboxError> {
        let mut replies = self.replies.lock().await;
        self.order(kind, Vec::new()).await?;
        let mut kept = Some(Vec::new());
        loop {
            let frame = replies.recv().await.ok_or_else(has_stopped)?;
            if frame.kind != kind {
                continue;
            }
            if frame.payload.is_empty() {
                return Ok(kept);
            }
            kept = kept.filter(|bytes| bytes.len() + frame.payload.len() <= most_bytes);
            if let Some(bytes) = &mut kept {
                bytes.extend(frame.payload);
            }
        }
    }
}

fn has_stopped() -> SandboxError {
    SandboxError::Runner("the virtual machine has stopped".to_owned())
}

#[async_trait]
impl Control for Machine {
    async fn resize_terminal(&self, rows: u16, columns: u16) -> Result<(), SandboxError> {
        let size = format!("[{rows},{columns}]");
        self.order(Kind::Resize, size.into_bytes()).await
    }

    async fn changes(&self) -> Result<Vec<Change>, SandboxError> {
        let asked = timeout(
            CHANGES_WAIT,
            self.ask(Kind::Changes, LONGEST_LIST_OF_CHANGES),
        )
        .await;
        let listed = asked.map_err(|_| SandboxError::Silent)??;
        let unreadable = "its list of changes was too long, or unreadable";
        serde_json::from_slice(&listed.unwrap_or_default())
            .map_err(|_| SandboxError::Runner(unreadable.to_owned()))
    }

    async fn dump_memory(&self, most_bytes: usize) -> Result<Option<Vec<u8>>, SandboxError> {
        let asked = timeout(DUMP_WAIT, self.ask(Kind::Dump, most_bytes)).await;
        asked.map_err(|_| SandboxError::Silent)?
    }

    async fn remove(self: Box<Self>) -> Result<(), SandboxError> {
        self.container.remove().await
    }
}
