//! Undoes the common encodings. [`decoders`](super::decoders) says when each is tried.

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub const SHORTEST_BASE64: usize = 4;

pub fn percent_decoded(bytes: &[u8]) -> Vec<u8> {
    percent_encoding::percent_decode(bytes).collect()
}

/// A name or value of a query or form, where `+` is a space.
pub fn form_decoded(bytes: &[u8]) -> Vec<u8> {
    percent_decoded(&plus_as_space(bytes))
}

pub fn plus_as_space(bytes: &[u8]) -> Vec<u8> {
    let replace = |byte: &u8| if *byte == b'+' { b' ' } else { *byte };
    bytes.iter().map(replace).collect()
}

/// Undoes HTML's entities. As in a browser, one that gives a number needs no `;`. As in many
/// libraries, that number may be a control character's.
pub fn without_entities(text: &str) -> String {
    static ENTITY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("&#(?:([0-9]+)|[xX]([[:xdigit:]]+));?|&[[:alnum:]]+;").expect("a valid pattern")
    });
    let replace = |found: &Captures| {
        let number = match (found.get(1), found.get(2)) {
            (Some(decimal), _) => decimal.as_str().parse().ok(),
            (_, Some(hex)) => u32::from_str_radix(hex.as_str(), 16).ok(),
            _ => return html_escape::decode_html_entities(&found[0]).into_owned(),
        };
        match number.and_then(char::from_u32) {
            Some(character) => character.to_string(),
            None => found[0].to_owned(),
        }
    };
    ENTITY.replace_all(text, replace).into_owned()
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
pub fn without_numeric_escapes(text: &str) -> String {
    let replace = |found: &Captures| match numbered_character(found) {
        Some(character) => character.to_string(),
        None => found[0].to_owned(),
    };
    ESCAPE.replace_all(text, replace).into_owned()
}

/// Undoes the numeric escapes, and also JSON's short ones such as `\n`.
pub fn without_any_escapes(text: &str) -> String {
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
pub fn without_look_alikes(text: &str) -> String {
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

pub fn from_base64(bytes: &[u8]) -> Option<Vec<u8>> {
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

pub fn from_base32(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut digits = bytes.to_ascii_uppercase();
    digits.retain(|byte| *byte != b'=');
    data_encoding::BASE32_NOPAD.decode(&digits).ok()
}

pub fn from_utf16le(bytes: &[u8]) -> Option<Vec<u8>> {
    let (pairs, _odd_byte) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(u16::from_le_bytes).collect();
    Some(String::from_utf16(&units).ok()?.into_bytes())
}

pub fn rot13(byte: &u8) -> u8 {
    match byte.to_ascii_lowercase() {
        b'a'..=b'm' => byte + 13,
        b'n'..=b'z' => byte - 13,
        _ => *byte,
    }
}

pub fn reversed(bytes: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(bytes).ok()?;
    Some(text.chars().rev().collect::<String>().into_bytes())
}

/// Characters that are given by number, with anything between them: `49,32,79`.
pub fn from_decimal_codes(bytes: &[u8]) -> Option<Vec<u8>> {
    let codes = str::from_utf8(bytes).ok()?;
    let mut text = String::new();
    for code in codes.split(|c: char| !c.is_ascii_digit()) {
        if !code.is_empty() {
            text.push(char::from_u32(code.parse().ok()?)?);
        }
    }
    Some(text.into_bytes())
}
