//! From a file's bytes to its text, through gzip if the file is packed.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use sentinelsandbox_encoding::text;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub type Stream<'a> = Box<dyn Read + 'a>;

/// Whether a file that starts with these bytes is packed with gzip.
pub fn is_gzip(start: &[u8]) -> bool {
    start.starts_with(&GZIP_MAGIC)
}

/// The file as UTF-8. Bytes that are not UTF-8 pass through, because a log can quote any request.
pub fn decoded(mut file: Stream<'_>) -> io::Result<Stream<'_>> {
    let mut start = Vec::new();
    file.by_ref()
        .take(GZIP_MAGIC.len() as u64)
        .read_to_end(&mut start)?;
    let is_packed = is_gzip(&start);
    let whole = Cursor::new(start).chain(file);
    if is_packed {
        Ok(Box::new(text::stream(MultiGzDecoder::new(whole))?))
    } else {
        Ok(Box::new(text::stream(whole)?))
    }
}
