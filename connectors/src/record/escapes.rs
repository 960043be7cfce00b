//! Undoes the encodings in which logs write a request's bytes.

use sentinelsandbox_encoding::base64;

use super::decoder::Decoder;

/// Decodes standard base64 that may be cut, unpadded or broken by spaces.
pub fn from_base64(text: &str, decoder: Decoder) -> Option<String> {
    let mut digits = text.as_bytes().to_vec();
    digits.retain(|byte| !byte.is_ascii_whitespace() && *byte != b'=');
    // A digit by itself is what a cut has left of a byte.
    if digits.len() % 4 == 1 {
        digits.pop();
    }
    // No log uses the URL-safe alphabet, so text such as `SQL-INJECTION` was never encoded.
    if digits.contains(&b'-') || digits.contains(&b'_') {
        return None;
    }
    Some(decoder.text(&base64::decode(digits)?).into_owned())
}

/// Undoes percent-encoding. A plus stays a plus.
pub fn percent_decoded(text: &str, decoder: Decoder) -> String {
    let encoded = decoder.bytes(text);
    let bytes: Vec<u8> = percent_encoding::percent_decode(&encoded).collect();
    decoder.text(&bytes).into_owned()
}

/// Undoes one layer of backslash escapes. One that is unknown or cut stays as it is.
pub fn unescaped(text: &str, decoder: Decoder) -> String {
    let escaped = decoder.bytes(text);
    let mut rest = escaped.as_ref();
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(first) = rest.first() {
        let (byte, length) = leading_escape(rest).unwrap_or((*first, 1));
        bytes.push(byte);
        rest = &rest[length..];
    }
    decoder.text(&bytes).into_owned()
}

/// Undoes `\xHH` escapes, and leaves every other backslash as it is.
pub fn hex_unescaped(text: &str, decoder: Decoder) -> String {
    let others_doubled = text.replace('\\', r"\\").replace(r"\\x", r"\x");
    unescaped(&others_doubled, decoder)
}

/// The byte that the escape at the start of a text stands for, and the escape's length.
fn leading_escape(text: &[u8]) -> Option<(u8, usize)> {
    match text {
        [b'\\', b'x', high, low, ..] => Some((hex::decode([*high, *low]).ok()?[0], 4)),
        [b'\\', b'n', ..] => Some((b'\n', 2)),
        [b'\\', b'r', ..] => Some((b'\r', 2)),
        [b'\\', b't', ..] => Some((b'\t', 2)),
        [b'\\', plain @ (b'\\' | b'"'), ..] => Some((*plain, 2)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_may_be_cut_or_spaced_but_plain_words_are_not_base64() {
        for (text, expected) in [
            ("YWJj ZA==", Some("abcd")),
            ("YWJjZ", Some("abc")),
            ("SQL-INJECTION-ANOMALY", None),
        ] {
            assert_eq!(from_base64(text, Decoder::Lossy).as_deref(), expected);
        }
    }

    #[test]
    fn only_known_escapes_are_undone() {
        let text = r"\x41\n\q\xz1\x4";
        assert_eq!(unescaped(text, Decoder::Lossy), "A\n\\q\\xz1\\x4");
        assert_eq!(hex_unescaped(text, Decoder::Lossy), r"A\n\q\xz1\x4");
    }
}
