//! Hands a file to the admin's ClamAV daemon.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixStream};

const CHUNK_BYTES: usize = 64 << 10;
const LONGEST_REPLY: u64 = 1024;

/// Has the daemon scan a file, and returns the name of the signature that matched, if one did.
/// `socket` is an absolute path, or `host:port`.
pub async fn scan(socket: &str, content: &[u8], allowed: Duration) -> io::Result<Option<String>> {
    let asking = async {
        if socket.starts_with('/') {
            ask(UnixStream::connect(socket).await?, content).await
        } else {
            ask(TcpStream::connect(socket).await?, content).await
        }
    };
    let reply = tokio::time::timeout(allowed, asking).await??;

    let words = reply.trim_start_matches("stream: ").trim_end_matches('\0');
    if words == "OK" {
        return Ok(None);
    }
    match words.strip_suffix(" FOUND") {
        Some(signature) => Ok(Some(signature.to_owned())),
        None => Err(io::Error::other(format!("clamd said: {words}"))),
    }
}

/// Sends the file with the `INSTREAM` command, as chunks that each follow their length, and returns
/// the reply.
async fn ask(
    mut daemon: impl AsyncRead + AsyncWrite + Unpin,
    content: &[u8],
) -> io::Result<String> {
    // The `z` says that the command and its reply end in a zero byte.
    daemon.write_all(b"zINSTREAM\0").await?;
    for chunk in content.chunks(CHUNK_BYTES) {
        daemon.write_u32(chunk.len() as u32).await?;
        daemon.write_all(chunk).await?;
    }
    daemon.write_u32(0).await?;

    let mut reply = Vec::new();
    let mut bounded = BufReader::new(daemon.take(LONGEST_REPLY));
    bounded.read_until(0, &mut reply).await?;
    Ok(String::from_utf8_lossy(&reply).into_owned())
}
