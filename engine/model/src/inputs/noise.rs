//! Finds the text in decoded bytes.
//!
//! Any word or token decodes to something, so only text that is unlikely to be there by chance is
//! kept. An attacker may put noise around an attack, or inside it, to make it look like a token.

use std::collections::HashSet;

use super::text::{InputText, lenient_text};

/// Bytes are text if at most one in this many is a stray or a control character.
const BYTES_PER_ODD_BYTE: usize = 16;
/// Noise starts with this many printable bytes about once in 2,000.
const SHORTEST_CLEAN_TEXT: usize = 8;
/// Noise holds this many printable bytes in a row about once in 250,000.
const SHORTEST_TEXT_IN_NOISE: usize = 12;
/// Chance makes stretches of that length in more noise than this, so there they must be longer.
const LONGEST_SHORT_NOISE: usize = 4096;
const SHORTEST_TEXT_IN_LONG_NOISE: usize = 20;
/// The share of random bytes that are printable.
const PRINTABLE_BY_CHANCE: f64 = 99.0 / 256.0;
/// How many standard deviations above that share are taken for no chance. One token in about a
/// thousand passes all the same.
const SIGNIFICANT_DEVIATIONS: f64 = 3.2;
/// Noise with no more than this many different bytes is a filler that someone chose.
const MOST_FILLER_BYTES: usize = 2;

/// Each text in these bytes. The first has all of the exact bytes beside it.
pub fn texts_in(bytes: &[u8]) -> Vec<InputText> {
    if odd_bytes_in(bytes) * BYTES_PER_ODD_BYTE <= bytes.len() {
        let mut texts = vec![InputText::new(lenient_text(bytes), bytes.to_vec())];
        // Some decoders drop the bytes that are not UTF-8.
        if str::from_utf8(bytes).is_err() {
            let valid = bytes.utf8_chunks().map(|chunk| chunk.valid());
            texts.push(valid.collect::<String>().into());
        }
        return texts;
    }
    let mut texts = stretches_in(bytes);
    if is_text_among_noise(bytes) || (texts.is_empty() && is_serialised(bytes)) {
        texts.push(without_noise(bytes));
    }
    let mut inputs: Vec<InputText> = texts.into_iter().map(InputText::from).collect();
    if let Some(first) = inputs.first_mut() {
        first.bytes = Some(bytes.to_vec());
    }
    inputs
}

/// Whether the bytes are nothing but text, in UTF-8 or UTF-16, and too many to be so by chance.
pub fn is_clean_text(bytes: &[u8]) -> bool {
    let filled = bytes.iter().filter(|byte| **byte != 0).count();
    filled >= SHORTEST_CLEAN_TEXT && filled * 2 >= bytes.len() && odd_bytes_in(bytes) == 0
}

/// The printable bytes that these end with, if they are too many to be so by chance.
pub fn text_at_end(bytes: &[u8]) -> Option<String> {
    let last_run = bytes.rsplit(|byte| !is_printable(byte)).next()?;
    (last_run.len() >= SHORTEST_TEXT_IN_NOISE).then(|| lenient_text(last_run))
}

/// Whether the bytes start as a Java stream or a pickle does. Such bytes act with little text.
pub fn is_serialised(bytes: &[u8]) -> bool {
    matches!(bytes, [0xac, 0xed, 0, 5, ..] | [0x80, 2..=5, .., b'.'])
}

fn odd_bytes_in(bytes: &[u8]) -> usize {
    let is_odd = |c: &char| c.is_control() && !"\t\r\n\0".contains(*c);
    let mut odd = 0;
    for chunk in bytes.utf8_chunks() {
        odd += chunk.invalid().len() + chunk.valid().chars().filter(is_odd).count();
    }
    odd
}

/// Every long stretch of printable bytes, and not only the longest, which may be a decoy.
fn stretches_in(bytes: &[u8]) -> Vec<String> {
    let shortest = if bytes.len() <= LONGEST_SHORT_NOISE {
        SHORTEST_TEXT_IN_NOISE
    } else {
        SHORTEST_TEXT_IN_LONG_NOISE
    };
    let mut stretches = Vec::new();
    for (position, run) in bytes.split(|byte| !is_printable(byte)).enumerate() {
        // An attack can end in a comment, after which any noise may follow.
        if run.len() >= shortest || (position == 0 && run.len() >= SHORTEST_CLEAN_TEXT) {
            stretches.push(lenient_text(run));
        }
    }
    stretches
}

/// Whether the bytes are text that has noise mixed into it: far more of them are printable than
/// chance allows, or the others are all alike.
fn is_text_among_noise(bytes: &[u8]) -> bool {
    let printable = bytes.iter().filter(|byte| is_printable(byte)).count();
    if printable < SHORTEST_CLEAN_TEXT {
        return false;
    }
    let expected = bytes.len() as f64 * PRINTABLE_BY_CHANCE;
    let deviation = (expected * (1.0 - PRINTABLE_BY_CHANCE)).sqrt();
    let is_beyond_chance = printable as f64 >= expected + SIGNIFICANT_DEVIATIONS * deviation;
    if is_beyond_chance && printable * 2 >= bytes.len() {
        return true;
    }
    let noise = bytes.iter().filter(|byte| !is_printable(byte));
    let is_repeated = bytes.len() - printable > 2 * MOST_FILLER_BYTES;
    is_repeated && noise.collect::<HashSet<_>>().len() <= MOST_FILLER_BYTES
}

pub fn without_noise(bytes: &[u8]) -> String {
    let printable = bytes.iter().filter(|byte| is_printable(byte));
    printable.copied().map(char::from).collect()
}

fn is_printable(byte: &u8) -> bool {
    byte.is_ascii_graphic() || byte.is_ascii_whitespace()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(bytes: &[u8]) -> Vec<String> {
        let found = texts_in(bytes).into_iter();
        found.map(|input| input.text).collect()
    }

    #[test]
    fn text_is_found_wherever_the_noise_is() {
        let noise: Vec<u8> = (0x80..0xc0).collect();
        let decoy = b"a longer and harmless stretch";
        let table: [(&[&[u8]], &str); 5] = [
            (
                &[&noise, decoy, &noise, b"the real input"],
                "the real input",
            ),
            (&[b"1 OR 1--", &noise], "1 OR 1--"),
            (
                &[b"<b\x81 id=\x92one\x83 lang=\x84en\x95>two</b>"],
                "<b id=one lang=en>two</b>",
            ),
            (&[b"1\xff \xffO\xffR\xff \xff1\xff=\xff1"], "1 OR 1=1"),
            (
                &[b"one stray by\xffte in a text"],
                "one stray byte in a text",
            ),
        ];
        for (pieces, text) in table {
            assert!(texts(&pieces.concat()).contains(&text.to_owned()), "{text}");
        }
    }

    #[test]
    fn a_token_has_no_text() {
        let token: Vec<u8> = (0..64_u8).map(|n| n.wrapping_mul(167)).collect();
        assert_eq!(texts(&token), [""; 0]);
    }

    #[test]
    fn a_serialised_object_is_kept_however_little_text_it_has() {
        let pickle = b"\x80\x04\x8c\x02os\x8c\x05uname\x93)R.";
        assert_eq!(texts_in(pickle)[0].bytes.as_deref(), Some(&pickle[..]));
    }
}
