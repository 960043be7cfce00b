//! Stands before a Docker engine and changes each container that is asked for, to switch protections off.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread;

use serde_json::Value;

/// Listens at `socket`. Each key of `changes` is a JSON pointer into the container's specification.
pub fn start(socket: &Path, engine: PathBuf, changes: Value) {
    let listener = UnixListener::bind(socket).unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (upstream, changes) = (UnixStream::connect(&engine).unwrap(), changes.clone());
            let (mut replies, mut to_client) =
                (upstream.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || {
                (
                    io::copy(&mut replies, &mut to_client),
                    to_client.shutdown(Shutdown::Both),
                )
            });
            thread::spawn(move || {
                (
                    forward(client, &upstream, &changes),
                    upstream.shutdown(Shutdown::Write),
                )
            });
        }
    });
}

fn forward(client: UnixStream, mut upstream: &UnixStream, changes: &Value) -> io::Result<()> {
    let mut client = BufReader::new(client);
    loop {
        let lines = client
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let (lengths, head): (Vec<_>, Vec<_>) =
            lines.partition(|line| line.starts_with("content-length: "));
        let Some(request) = head.first() else {
            return Ok(());
        };
        let mut body =
            vec![
                0;
                lengths
                    .first()
                    .map_or(0, |line| line.split_once(' ').unwrap().1.parse().unwrap())
            ];
        client.read_exact(&mut body)?;
        if request.contains("/containers/create") {
            body = changed(serde_json::from_slice(&body)?, changes)
                .to_string()
                .into_bytes();
        }
        write!(
            upstream,
            "{}\r\ncontent-length: {}\r\n\r\n",
            head.join("\r\n"),
            body.len()
        )?;
        upstream.write_all(&body)?;
        if request.contains("/attach") {
            return io::copy(&mut client, &mut upstream).map(drop);
        }
    }
}

fn changed(mut specification: Value, changes: &Value) -> Value {
    for (pointer, value) in changes.as_object().unwrap() {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        specification.pointer_mut(parent).unwrap()[key.replace("~1", "/")] = value.clone();
    }
    specification
}
