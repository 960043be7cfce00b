//! Turns the bytes of a record into the text that its reader works on.
//!
//! Readers work on text and on JSON, but a request may hold bytes that are not UTF-8. So there are
//! two decoders. The lossy one gives an alert its text. The reversible one is used for a second
//! reading, from which [`super::bytes`] takes the request's bytes and nothing else.

use std::borrow::Cow;

/// The stand-in for a byte is the character at this offset plus the byte. Only the bytes from
/// 0x80 up need one, so the stand-ins are the last 128 characters of Unicode, which no script uses.
const STAND_IN_OFFSET: u32 = 0x10_ff00;

/// What becomes of a byte that is not UTF-8.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decoder {
    /// It becomes U+FFFD, and is lost.
    Lossy,
    /// It becomes a character that stands for it alone. Such text must never reach an alert.
    Reversible,
}

impl Decoder {
    /// The text for these bytes.
    pub fn text(self, bytes: &[u8]) -> Cow<'_, str> {
        match self {
            Self::Lossy => String::from_utf8_lossy(bytes),
            Self::Reversible => Cow::Owned(with_stand_ins(bytes)),
        }
    }

    /// The bytes that this decoder's text stands for.
    pub fn bytes(self, text: &str) -> Cow<'_, [u8]> {
        match self {
            Self::Lossy => Cow::Borrowed(text.as_bytes()),
            Self::Reversible => Cow::Owned(without_stand_ins(text)),
        }
    }

    /// How many bytes this decoder's text stands for.
    pub fn length(self, text: &str) -> usize {
        self.bytes(text).len()
    }

    /// Whether the two decoders give the same text for these bytes.
    pub fn agree_on(bytes: &[u8]) -> bool {
        match str::from_utf8(bytes) {
            Ok(text) => text.is_ascii() || text.chars().all(|c| byte_behind(c).is_none()),
            Err(_) => false,
        }
    }
}

fn with_stand_ins(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if byte_behind(character).is_some() {
                // The request itself holds a stand-in, which must not be taken for one byte.
                text.extend(stand_ins(character.encode_utf8(&mut [0; 4]).as_bytes()));
            } else {
                text.push(character);
            }
        }
        text.extend(stand_ins(chunk.invalid()));
    }
    text
}

fn without_stand_ins(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match byte_behind(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

fn stand_ins(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes
        .iter()
        .filter_map(|byte| char::from_u32(STAND_IN_OFFSET + u32::from(*byte)))
}

/// The byte that a character stands for, if it is a stand-in.
fn byte_behind(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(STAND_IN_OFFSET)?).ok()?;
    if byte.is_ascii() { None } else { Some(byte) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reversible_decoder_loses_no_byte() {
        let every_byte: Vec<u8> = (0..=255).collect();
        let samples: [&[u8]; 4] = [
            &every_byte,
            b"cut \xe2\x82 and whole \xe2\x82\xac",
            "\u{fffd}".as_bytes(),
            "\u{10ff7f}\u{10ff80}\u{10ffff}".as_bytes(),
        ];
        for bytes in samples {
            let text = Decoder::Reversible.text(bytes);
            assert_eq!(Decoder::Reversible.bytes(&text), bytes);
            assert_eq!(Decoder::agree_on(bytes), text == Decoder::Lossy.text(bytes));
        }
    }
}
