//! Opens compressed bytes, and recognises those that cannot be opened.

use std::io::Read;

use flate2::bufread::{DeflateDecoder, GzDecoder, MultiGzDecoder, ZlibDecoder};

use super::noise;

const MOST_INFLATED_BYTES: usize = 1 << 20;
/// Fewer bytes than this hold no text, and a word may decode to them.
const SHORTEST_PACKED: usize = 10;
const GZIP: &[u8] = b"\x1f\x8b\x08";
/// How zip, xz, Zstandard, LZ4, Snappy and 7z start. None of them is opened here.
const OTHER_FORMATS: [&[u8]; 6] = [
    b"PK\x03\x04",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"\x04\x22\x4d\x18",
    b"\xff\x06\0\0sNaPpY",
    b"7z\xbc\xaf",
];

/// What packed bytes hold.
pub enum Contents {
    Opened(Vec<u8>),
    /// They are damaged, too large, packed twice, or in a format that is not opened here.
    Sealed,
}

/// The contents of bytes that start as a packed format does. `None` for any others.
///
/// `room` is how many more bytes may be inflated, and what is inflated here is taken from it.
pub fn open(bytes: &[u8], room: &mut usize) -> Option<Contents> {
    if !is_packed(bytes) {
        return None;
    }
    let inflated = if bytes.starts_with(GZIP) {
        read_all(MultiGzDecoder::new(bytes), room)
    } else {
        read_all(ZlibDecoder::new(bytes), room)
    };
    match inflated {
        Ok(inner) if !is_packed(&inner) => Some(Contents::Opened(inner)),
        _ => Some(Contents::Sealed),
    }
}

/// The same for deflate data with no common header, as in a SAML request. Noise sometimes
/// inflates, so only what is plainly meant is kept.
pub fn open_unmarked(bytes: &[u8], room: &mut usize) -> Option<Contents> {
    if bytes.len() < SHORTEST_PACKED || noise::is_clean_text(bytes) {
        return None;
    }
    let inflated = match read_all(DeflateDecoder::new(bytes), room) {
        Err(Failure::Damaged) => read_all(ZlibDecoder::new(bytes), room),
        other => other,
    };
    match inflated {
        Ok(inner) if noise::is_clean_text(&inner) || noise::is_serialised(&inner) => {
            Some(Contents::Opened(inner))
        }
        Err(Failure::TooLarge) => Some(Contents::Sealed),
        Ok(_) | Err(Failure::Damaged) => None,
    }
}

/// The start of what gzip, zlib or bare deflate data holds, whatever that is.
pub fn inflated(bytes: &[u8]) -> Option<Vec<u8>> {
    fn read_start(decoder: impl Read) -> Option<Vec<u8>> {
        let mut start = Vec::new();
        let mut limited = decoder.take(MOST_INFLATED_BYTES as u64);
        limited.read_to_end(&mut start).ok()?;
        Some(start)
    }
    read_start(GzDecoder::new(bytes))
        .or_else(|| read_start(ZlibDecoder::new(bytes)))
        .or_else(|| read_start(DeflateDecoder::new(bytes)))
}

/// Whether the bytes start with one of zlib's usual headers.
pub fn is_zlib(bytes: &[u8]) -> bool {
    matches!(bytes, [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..])
}

fn is_packed(bytes: &[u8]) -> bool {
    // The fourth byte of bzip2 is its block size.
    let is_bzip2 = bytes.starts_with(b"BZh") && bytes.get(4..7) == Some(b"1AY");
    let is_other = OTHER_FORMATS.iter().any(|start| bytes.starts_with(start));
    bytes.len() >= SHORTEST_PACKED
        && (bytes.starts_with(GZIP) || is_zlib(bytes) || is_bzip2 || is_other)
}

enum Failure {
    Damaged,
    TooLarge,
}

fn read_all(decoder: impl Read, room: &mut usize) -> Result<Vec<u8>, Failure> {
    let limit = MOST_INFLATED_BYTES.min(*room);
    let mut inner = Vec::new();
    let outcome = decoder.take(limit as u64 + 1).read_to_end(&mut inner);
    *room = room.saturating_sub(inner.len());
    match outcome {
        Ok(length) if length > limit => Err(Failure::TooLarge),
        Ok(_) => Ok(inner),
        Err(_) => Err(Failure::Damaged),
    }
}
