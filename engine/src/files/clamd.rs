//! Hands a file to the admin's ClamAV daemon.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixStream};

const CHUNK: usize = 64 << 10;
const LONGEST_REPLY: u64 = 1024;

/// The name of the signature that matched, if one did.
pub async fn scan(socket: &str, content: &[u8], allowed: Duration) -> io::Result<Option<String>> {
    let scan = async {
        match socket.starts_with('/') {
            true => stream(UnixStream::connect(socket).await?, content).await,
            false => stream(TcpStream::connect(socket).await?, content).await,
        }
    };
    tokio::time::timeout(allowed, scan).await?
}

async fn stream(
    mut daemon: impl AsyncRead + AsyncWrite + Unpin,
    content: &[u8],
) -> io::Result<Option<String>> {
    daemon.write_all(b"zINSTREAM\0").await?;
    for chunk in content.chunks(CHUNK) {
        daemon.write_u32(chunk.len() as u32).await?;
        daemon.write_all(chunk).await?;
    }
    daemon.write_u32(0).await?;

    let mut reply = Vec::new();
    BufReader::new(daemon.take(LONGEST_REPLY))
        .read_until(0, &mut reply)
        .await?;
    let reply = String::from_utf8_lossy(&reply);
    match reply.trim_start_matches("stream: ").trim_end_matches('\0') {
        "OK" => Ok(None),
        words => match words.strip_suffix(" FOUND") {
            Some(signature) => Ok(Some(signature.to_owned())),
            None => Err(io::Error::other(format!("clamd said: {words}"))),
        },
    }
}
