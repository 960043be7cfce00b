//! From a file's bytes to UTF-8, through gzip, a byte-order mark or UTF-16.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

pub type Stream<'a> = Box<dyn Read + 'a>;

pub fn decoded(file: Stream<'_>) -> io::Result<Stream<'_>> {
    let (head, file) = peeked(file)?;
    let (head, file) = if head == [0x1f, 0x8b] {
        peeked(Box::new(MultiGzDecoder::new(file)))?
    } else {
        (head, file)
    };
    // UTF-16 with no mark shows in the zero half of its first character.
    let mark: &[u8] = match head[..] {
        [1..=0x7f, 0] => b"\xff\xfe",
        [0, 1..=0x7f] => b"\xfe\xff",
        _ => b"",
    };
    Ok(Box::new(
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(mark.chain(file)),
    ))
}

/// The first two bytes, and the stream with them put back.
fn peeked(mut file: Stream<'_>) -> io::Result<(Vec<u8>, Stream<'_>)> {
    let mut head = Vec::new();
    file.by_ref().take(2).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(file))))
}
