//! The decodings that applications apply after their framework has applied its own.

use std::io::Read;
use std::sync::LazyLock;

use flate2::read::{DeflateDecoder, GzDecoder, ZlibDecoder};
use regex::{Captures, Regex};

use super::text::{InputText, Source, lenient_text, rewrite_text_in};

const SHORTEST_BASE64: usize = 4;
const SHORTEST_HEX: usize = 8;
/// Noise holds this many printable bytes in a row about once in 250,000.
const SHORTEST_TEXT_IN_NOISE: usize = 12;
/// Bytes are text if at most one in this many is a stray or a control character.
const BYTES_PER_ODD_BYTE: usize = 16;
const MOST_INFLATED_BYTES: u64 = 1 << 20;

/// One encoding, and how and when it is undone.
struct Decoder {
    /// Its name in a verdict's evidence and in an investigation.
    name: &'static str,
    /// Gives `None` for bytes that are not in this encoding.
    decode: fn(&[u8]) -> Option<Vec<u8>>,
    tried: Tried,
    /// Whether an investigation may ask for it. There, the result need not be readable.
    may_be_proposed: bool,
}

/// Which inputs a decoder is tried on unasked, and what is kept of the result.
enum Tried {
    /// Those that pass this quick test. All of the result is kept.
    If(fn(&str) -> bool),
    /// Those of at least this length. Any word or token decodes to noise, so only text that can be
    /// read in the result is kept.
    ForReadableText { shortest: usize },
    /// None.
    OnlyIfProposed,
}

/// Every decoder. The order is that of an alert's inputs, so it decides which one is the evidence.
const DECODERS: [Decoder; 14] = [
    Decoder {
        name: "url",
        decode: |bytes| Some(percent_decoded(bytes)),
        tried: Tried::If(|text| text.contains('%')),
        may_be_proposed: true,
    },
    Decoder {
        name: "plus",
        decode: |bytes| Some(plus_as_space(bytes)),
        tried: Tried::If(|text| text.contains('+')),
        may_be_proposed: false,
    },
    Decoder {
        name: "html_entities",
        decode: |bytes| Some(rewrite_text_in(bytes, without_entities)),
        tried: Tried::If(|text| text.contains('&')),
        may_be_proposed: false,
    },
    Decoder {
        name: "escapes",
        decode: |bytes| Some(rewrite_text_in(bytes, without_numeric_escapes)),
        tried: Tried::If(|text| text.contains(['\\', '%'])),
        may_be_proposed: false,
    },
    Decoder {
        name: "unicode",
        decode: |bytes| Some(rewrite_text_in(bytes, without_look_alikes)),
        tried: Tried::If(|text| !text.is_ascii()),
        may_be_proposed: false,
    },
    Decoder {
        name: "nul_removed",
        decode: |bytes| Some(bytes.iter().copied().filter(|byte| *byte != 0).collect()),
        tried: Tried::If(|text| text.contains('\0')),
        may_be_proposed: false,
    },
    Decoder {
        name: "base64",
        decode: from_base64,
        tried: Tried::ForReadableText {
            shortest: SHORTEST_BASE64,
        },
        may_be_proposed: true,
    },
    Decoder::only_if_proposed("base32", from_base32),
    Decoder {
        name: "hex",
        decode: |bytes| hex::decode(bytes.strip_prefix(b"0x").unwrap_or(bytes)).ok(),
        tried: Tried::ForReadableText {
            shortest: SHORTEST_HEX,
        },
        may_be_proposed: true,
    },
    Decoder::only_if_proposed("inflate", inflated),
    Decoder::only_if_proposed("utf16le", from_utf16le),
    Decoder::only_if_proposed("rot13", |bytes| Some(bytes.iter().map(rot13).collect())),
    Decoder::only_if_proposed("reversed", reversed),
    Decoder::only_if_proposed("decimal_codes", from_decimal_codes),
];

impl Decoder {
    const fn only_if_proposed(name: &'static str, decode: fn(&[u8]) -> Option<Vec<u8>>) -> Self {
        Self {
            name,
            decode,
            tried: Tried::OnlyIfProposed,
            may_be_proposed: true,
        }
    }

    /// What it makes of an input unasked. `None` if it is not tried on that input, or fails.
    fn try_on(&self, source: &Source) -> Option<InputText> {
        let text = source.text();
        let decoded = match self.tried {
            Tried::If(is_worth_trying) if is_worth_trying(text) => {
                InputText::read((self.decode)(text.as_bytes())?)
            }
            Tried::ForReadableText { shortest } if text.len() >= shortest => {
                let bytes = (self.decode)(text.as_bytes())?;
                InputText::new(readable(&bytes)?, bytes)
            }
            _ => return None,
        };
        match source.differing_bytes(text).and_then(self.decode) {
            Some(bytes) => Some(InputText::new(decoded.text, bytes)),
            None => Some(decoded),
        }
    }
}

/// The names of the decoders that an investigation may ask for.
pub fn proposable() -> Vec<&'static str> {
    let allowed = DECODERS.iter().filter(|decoder| decoder.may_be_proposed);
    allowed.map(|decoder| decoder.name).collect()
}

/// Applies a decoder that an investigation asked for. `None` if it may not, or if it fails.
pub fn decode_as_proposed(name: &str, bytes: &[u8]) -> Option<Vec<u8>> {
    let mut allowed = DECODERS.iter().filter(|decoder| decoder.may_be_proposed);
    let decoder = allowed.find(|decoder| decoder.name == name)?;
    (decoder.decode)(bytes)
}

/// Each decoding that is tried unasked and changes the text: its name, and its result.
pub(super) fn each_decoding(source: &Source) -> Vec<(&'static str, InputText)> {
    let mut decodings = Vec::new();
    for decoder in &DECODERS {
        if let Some(decoded) = decoder.try_on(source)
            && decoded.text != source.text()
        {
            decodings.push((decoder.name, decoded));
        }
    }
    decodings
}

/// The JSON of a JSON Web Token's header and of its claims.
pub(super) fn jwt_parts(text: &str) -> Option<[InputText; 2]> {
    let json_in = |part: &str| {
        let bytes = from_base64(part.as_bytes())?;
        let json = readable(&bytes).filter(|json| json.starts_with('{'))?;
        Some(InputText::new(json, bytes))
    };
    let mut parts = text.split('.');
    let (header, claims) = (parts.next()?, parts.next()?);
    Some([json_in(header)?, json_in(claims)?])
}

pub(super) fn percent_decoded(bytes: &[u8]) -> Vec<u8> {
    percent_encoding::percent_decode(bytes).collect()
}

/// A name or value of a query or form, where `+` is a space.
pub(super) fn form_decoded(bytes: &[u8]) -> Vec<u8> {
    percent_decoded(&plus_as_space(bytes))
}

fn plus_as_space(bytes: &[u8]) -> Vec<u8> {
    let replace = |byte: &u8| if *byte == b'+' { b' ' } else { *byte };
    bytes.iter().map(replace).collect()
}

pub(super) fn without_entities(text: &str) -> String {
    html_escape::decode_html_entities(text).into_owned()
}

/// An escape. The first three groups capture a character's number, and the fourth a short escape.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"[\\%][uU]([[:xdigit:]]{4})",
        r"\\x([[:xdigit:]]{2})",
        r"\\u\{([[:xdigit:]]{1,6})\}",
        r#"\\([nrt"\\/])"#,
    ];
    Regex::new(&forms.join("|")).expect("a valid pattern")
});

/// Undoes `\uXXXX`, `%uXXXX`, `\xXX` and `\u{X}`.
fn without_numeric_escapes(text: &str) -> String {
    let replace = |found: &Captures| match numbered_character(found) {
        Some(character) => character.to_string(),
        None => found[0].to_owned(),
    };
    ESCAPE.replace_all(text, replace).into_owned()
}

/// Undoes the numeric escapes, and also JSON's short ones such as `\n`.
pub(super) fn without_any_escapes(text: &str) -> String {
    let replace = |found: &Captures| match numbered_character(found) {
        Some(character) => character.to_string(),
        None => match &found[4] {
            "n" => "\n".to_owned(),
            "r" => "\r".to_owned(),
            "t" => "\t".to_owned(),
            itself => itself.to_owned(),
        },
    };
    ESCAPE.replace_all(text, replace).into_owned()
}

/// The character that an [`ESCAPE`] gives by number. `None` for a short escape.
fn numbered_character(escape: &Captures) -> Option<char> {
    let digits = escape.get(1).or(escape.get(2)).or(escape.get(3))?;
    let number = u32::from_str_radix(digits.as_str(), 16).ok();
    let character = number.and_then(char::from_u32);
    Some(character.unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// Folds compatibility forms, and the look-alikes that Windows' best-fit conversion makes ASCII.
fn without_look_alikes(text: &str) -> String {
    let best_fit = |character| match character {
        '\u{2b9}' | '\u{2bc}' | '\u{2c8}' => '\'',
        '\u{2ba}' => '"',
        '\u{2044}' | '\u{2215}' => '/',
        '\u{2216}' => '\\',
        other => other,
    };
    let normaliser = icu_normalizer::ComposingNormalizerBorrowed::new_nfkc();
    normaliser.normalize(text).chars().map(best_fit).collect()
}

fn from_base64(bytes: &[u8]) -> Option<Vec<u8>> {
    // Most inputs are not base64, and this finds that out without copying them.
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_= \r\n".contains(byte);
    if bytes.len() < SHORTEST_BASE64 || !bytes.iter().all(is_digit) {
        return None;
    }
    if !bytes.contains(&b' ') {
        return sentinelsandbox_encoding::base64::decode(bytes);
    }
    // A form's decoding has made each `+` a space.
    let restore = |byte: &u8| if *byte == b' ' { b'+' } else { *byte };
    sentinelsandbox_encoding::base64::decode(bytes.iter().map(restore).collect::<Vec<u8>>())
}

fn from_base32(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut digits = bytes.to_ascii_uppercase();
    digits.retain(|byte| *byte != b'=');
    data_encoding::BASE32_NOPAD.decode(&digits).ok()
}

/// The start of what gzip, zlib or bare deflate data holds.
fn inflated(bytes: &[u8]) -> Option<Vec<u8>> {
    fn read_start(decoder: impl Read) -> Option<Vec<u8>> {
        let mut start = Vec::new();
        let mut limited = decoder.take(MOST_INFLATED_BYTES);
        limited.read_to_end(&mut start).ok()?;
        Some(start)
    }
    read_start(GzDecoder::new(bytes))
        .or_else(|| read_start(ZlibDecoder::new(bytes)))
        .or_else(|| read_start(DeflateDecoder::new(bytes)))
}

fn from_utf16le(bytes: &[u8]) -> Option<Vec<u8>> {
    let (pairs, _odd_byte) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(u16::from_le_bytes).collect();
    Some(String::from_utf16(&units).ok()?.into_bytes())
}

fn rot13(byte: &u8) -> u8 {
    match byte.to_ascii_lowercase() {
        b'a'..=b'm' => byte + 13,
        b'n'..=b'z' => byte - 13,
        _ => *byte,
    }
}

fn reversed(bytes: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(bytes).ok()?;
    Some(text.chars().rev().collect::<String>().into_bytes())
}

/// Characters that are given by number, with anything between them: `49,32,79`.
fn from_decimal_codes(bytes: &[u8]) -> Option<Vec<u8>> {
    let codes = str::from_utf8(bytes).ok()?;
    let mut text = String::new();
    for code in codes.split(|c: char| !c.is_ascii_digit()) {
        if !code.is_empty() {
            text.push(char::from_u32(code.parse().ok()?)?);
        }
    }
    Some(text.into_bytes())
}

/// The text that these bytes are, or else the longest text in them, since noise may be put around
/// an attack to hide it.
fn readable(bytes: &[u8]) -> Option<String> {
    let is_odd = |c: &char| c.is_control() && !"\t\r\n\0".contains(*c);
    let mut odd = 0;
    for chunk in bytes.utf8_chunks() {
        odd += chunk.invalid().len() + chunk.valid().chars().filter(is_odd).count();
    }
    if odd * BYTES_PER_ODD_BYTE <= bytes.len() {
        return Some(lenient_text(bytes));
    }
    let runs = bytes.split(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace());
    let longest = runs.max_by_key(|run| run.len())?;
    if longest.len() < SHORTEST_TEXT_IN_NOISE {
        return None;
    }
    Some(lenient_text(longest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unasked(name: &str, text: &str) -> Option<String> {
        let mut decodings = each_decoding(&Source::new(text, None)).into_iter();
        let (_, decoded) = decodings.find(|(found, _)| *found == name)?;
        Some(decoded.text)
    }

    #[test]
    fn every_decoder_that_is_tried_unasked_fits_its_examples() {
        for (name, matches, decoded, misses) in [
            ("url", "%3Ca", "<a", "100%"),
            ("plus", "a+b", "a b", "a b"),
            ("html_entities", "&lt;a", "<a", "a & b"),
            ("escapes", r"\x3c%u0061", "<a", r"a\n"),
            ("unicode", "＜\u{2bc}", "<'", "café"),
            ("nul_removed", "a\0b", "ab", "ab"),
            ("base64", "PGE ", "<a>", "lamp"),
            ("hex", "0x3c613e", "<a>", "3c613e"),
        ] {
            assert_eq!(unasked(name, matches).as_deref(), Some(decoded), "{name}");
            assert_eq!(unasked(name, misses), None, "{name}");
        }
    }

    #[test]
    fn a_proposal_has_its_own_decoders_and_need_not_give_text() {
        assert_eq!(unasked("rot13", "n"), None);
        assert_eq!(decode_as_proposed("rot13", b"n"), Some(b"a".to_vec()));
        assert_eq!(decode_as_proposed("hex", b"ff"), Some(vec![0xff]));
        assert_eq!(decode_as_proposed("plus", b"a+b"), None);
    }
}
