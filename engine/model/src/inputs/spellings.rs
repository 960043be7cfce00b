//! Rarer ways to spell text, and the lax readings of base64 and hex.
//!
//! Each function gives `None` for bytes that are not spelled in its way.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use sentinelsandbox_encoding::base64;

fn compiled(source: &str) -> Regex {
    Regex::new(&format!("(?-u){source}")).expect("a valid pattern")
}

/// Base64 as PHP and Python read it: they pass over whatever is not one of its digits.
pub fn from_base64_among_junk(bytes: &[u8]) -> Option<Vec<u8>> {
    from_base64_digits(bytes, b"+/")
}

/// The same as Node reads it, which takes the digits of the URL-safe alphabet too.
pub fn from_either_base64_among_junk(bytes: &[u8]) -> Option<Vec<u8>> {
    from_base64_digits(bytes, b"+/-_")
}

fn from_base64_digits(bytes: &[u8], marks: &[u8]) -> Option<Vec<u8>> {
    let mut digits = bytes.to_vec();
    digits.retain(|byte| byte.is_ascii_alphanumeric() || marks.contains(byte));
    // One digit alone holds no whole byte.
    if digits.len() % 4 == 1 {
        digits.pop();
    }
    base64::decode(digits)
}

/// Hex with something between its bytes: `3c 62`, `3c:62` or `0x3c,0x62`.
pub fn from_separated_hex(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut decoded = Vec::new();
    for piece in bytes.split(|byte| !byte.is_ascii_alphanumeric()) {
        match piece.strip_prefix(b"0x").unwrap_or(piece) {
            [] => {}
            pair @ [_, _] => decoded.extend(hex::decode(pair).ok()?),
            _ => return None,
        }
    }
    Some(decoded)
}

/// Whether the text is a list of numbers that may be characters. A sorted list is one of ids.
pub fn may_be_decimal_codes(text: &str) -> bool {
    let mut codes: Vec<u8> = Vec::new();
    for piece in text.split(|c: char| !c.is_alphanumeric()) {
        match piece.parse() {
            Ok(code) => codes.push(code),
            Err(_) if piece.is_empty() => {}
            Err(_) => return false,
        }
    }
    !codes.is_sorted() && !codes.iter().rev().is_sorted()
}

/// Escapes such as `\074`. One alone is more likely a folder's name in a Windows path.
pub fn from_octal_escapes(bytes: &[u8]) -> Option<Vec<u8>> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| compiled(r"\\([01][0-7]{2})"));
    ESCAPE.find_iter(bytes).nth(1)?;
    let byte = |found: &Captures| {
        [found[1]
            .iter()
            .fold(0, |sum, digit| sum * 8 + (digit - b'0'))]
    };
    Some(ESCAPE.replace_all(bytes, byte).into_owned())
}

/// UTF-7 that hides ASCII, such as `+ADw-`. A form's decoding may have made the `+` a space.
pub fn from_utf7(bytes: &[u8]) -> Option<Vec<u8>> {
    static SHIFTED: LazyLock<Regex> =
        LazyLock::new(|| compiled(r"\+(A[A-H][[:alnum:]+/]+)-?| (A[A-H][[:alnum:]+/]+)-"));
    let unshifted = |found: &Captures| {
        let digits = found.get(1).or(found.get(2));
        let ascii = digits.and_then(|digits| ascii_in_utf16(digits.as_bytes()));
        ascii.unwrap_or_else(|| found[0].to_vec())
    };
    Some(SHIFTED.replace_all(bytes, unshifted).into_owned())
}

/// The ASCII that these digits of base64 spell in big-endian UTF-16, with no bit left over.
fn ascii_in_utf16(digits: &[u8]) -> Option<Vec<u8>> {
    let decoded = base64::decode(digits)?;
    let (units, []) = decoded.as_chunks() else {
        return None;
    };
    let is_exact = data_encoding::BASE64_NOPAD.encode(&decoded).as_bytes() == digits;
    let ascii = |unit: &[u8; 2]| match *unit {
        [0, byte @ (b' '..=b'~' | b'\t' | b'\r' | b'\n')] if is_exact => Some(byte),
        _ => None,
    };
    units.iter().map(ascii).collect()
}

/// Quoted-printable, such as `=3Cb=3E`. Settings such as `w=20,h=30` have the same shape, so every
/// `=` must be an escape, and one must hold a letter or follow another.
pub fn from_quoted_printable(bytes: &[u8]) -> Option<Vec<u8>> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| compiled(r"=([0-9A-F]{2})|=\r?\n|=\?|\?="));
    static SURE_SIGN: LazyLock<Regex> =
        LazyLock::new(|| compiled(r"=[2-7][A-F]|=[2-7][0-9]=[2-7][0-9]"));
    let escapes = ESCAPE.find_iter(bytes).count();
    let signs = bytes.iter().filter(|byte| **byte == b'=').count();
    if escapes < 2 || escapes < signs || bytes.contains(&b'&') || !SURE_SIGN.is_match(bytes) {
        return None;
    }
    let byte = |found: &Captures| {
        let digits = found.get(1).map(|digits| digits.as_bytes());
        hex::decode(digits.unwrap_or_default()).unwrap_or_default()
    };
    Some(ESCAPE.replace_all(bytes, byte).into_owned())
}

/// The text as a server reads it that keeps only each character's low byte, or that takes a currency
/// sign for a backslash, as Windows does in Japan and Korea. Any foreign text gives something, so it
/// counts only if that climbs a folder or ends a line.
pub fn narrowed(bytes: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(bytes).ok()?;
    let narrow = |character| match character {
        '¥' | '₩' | '￥' => b'\\',
        other => other as u8,
    };
    let narrowed = Vec::from_iter(text.chars().map(narrow));
    let gains = |mark: &str| {
        let places = narrowed
            .windows(mark.len())
            .filter(|it| *it == mark.as_bytes());
        places.count() > text.matches(mark).count()
    };
    ["../", "..\\", "\r\n"]
        .into_iter()
        .any(gains)
        .then_some(narrowed)
}
