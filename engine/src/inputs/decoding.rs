//! The decodings that applications apply after their framework has applied its own.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};

const SHORTEST_WRAPPED: usize = 4;
/// Noise holds this many printable bytes in a row about once in 250,000.
const SHORTEST_TEXT_IN_NOISE: usize = 12;
const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[\\%][uU]([[:xdigit:]]{4})|\\x([[:xdigit:]]{2})|\\u\{([[:xdigit:]]{1,6})\}|\\([nrt"\\/])"#)
        .expect("a valid pattern")
});

type Decoder = fn(&str) -> Option<String>;

const DECODERS: [(&str, Decoder); 8] = [
    ("url", |text| {
        text.contains('%').then(|| percent_decoded(text))
    }),
    ("plus", |text| {
        text.contains('+').then(|| text.replace('+', " "))
    }),
    ("html_entities", |text| {
        text.contains('&')
            .then(|| html_escape::decode_html_entities(text).into_owned())
    }),
    ("escapes", |text| {
        text.contains(['\\', '%']).then(|| unescaped(text, false))
    }),
    ("unicode", |text| (!text.is_ascii()).then(|| folded(text))),
    ("nul_removed", |text| {
        text.contains('\0').then(|| text.replace('\0', ""))
    }),
    ("base64", |text| readable(&base64_decoded(text)?)),
    ("hex", |text| {
        readable(
            &hex::decode(text.strip_prefix("0x").unwrap_or(text))
                .ok()
                .filter(|_| text.len() >= 8)?,
        )
    }),
];

/// Each decoding that changes the text, with its result.
pub fn once(text: &str) -> impl Iterator<Item = (&'static str, String)> {
    DECODERS.into_iter().filter_map(move |(name, decode)| {
        Some((name, decode(text).filter(|decoded| decoded != text)?))
    })
}

pub fn percent_decoded(text: &str) -> String {
    lenient_text(&percent_decode_str(text).collect::<Vec<u8>>())
}

pub fn form_decoded(text: &str) -> String {
    percent_decoded(&text.replace('+', " "))
}

/// Undoes `\uXXXX`, `%uXXXX` and `\xXX`, and inside a JSON string the short escapes too.
pub fn unescaped(text: &str, in_json: bool) -> String {
    let replace = |found: &Captures| match found.get(1).or(found.get(2)).or(found.get(3)) {
        Some(digits) => u32::from_str_radix(digits.as_str(), 16)
            .ok()
            .and_then(char::from_u32)
            .unwrap_or('\u{fffd}')
            .to_string(),
        None if in_json => found[4]
            .replace('n', "\n")
            .replace('r', "\r")
            .replace('t', "\t"),
        None => found[0].to_owned(),
    };
    ESCAPE.replace_all(text, replace).into_owned()
}

/// The header and claims of a JSON Web Token.
pub fn jwt_parts(text: &str) -> Option<Vec<String>> {
    let parts = text
        .split('.')
        .take(2)
        .map(|part| readable(&base64_decoded(part)?).filter(|json| json.starts_with('{')));
    parts
        .collect::<Option<Vec<_>>>()
        .filter(|parts| parts.len() == 2)
}

/// UTF-8 as old servers read it: overlong forms count, and any other stray byte is Latin-1.
fn lenient_text(mut bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.push_str(chunk.valid());
        let (character, rest) = match &bytes[chunk.valid().len()..] {
            [] => break,
            [lead @ (0xc0 | 0xc1), last, rest @ ..]
            | [0xe0, lead @ (0x80 | 0x81), last, rest @ ..]
            | [0xf0, 0x80, lead @ (0x80 | 0x81), last, rest @ ..]
                if *last >= 0x80 || matches!(last, 0x1c | 0x2e | 0x2f | 0x5c) =>
            {
                (
                    if *last == 0x5c {
                        *last
                    } else {
                        (lead & 1) << 6 | last & 0x3f
                    },
                    rest,
                )
            }
            [stray, rest @ ..] => (*stray, rest),
        };
        text.push(char::from(character));
        bytes = rest;
    }
    text
}

/// Compatibility forms, and the look-alikes that Windows' best-fit conversion makes ASCII.
fn folded(text: &str) -> String {
    let best_fit = |character| match character {
        '\u{2b9}' | '\u{2bc}' | '\u{2c8}' => '\'',
        '\u{2ba}' => '"',
        '\u{2044}' | '\u{2215}' => '/',
        '\u{2216}' => '\\',
        other => other,
    };
    icu_normalizer::ComposingNormalizerBorrowed::new_nfkc()
        .normalize(text)
        .chars()
        .map(best_fit)
        .collect()
}

pub fn base64_decoded(text: &str) -> Option<Vec<u8>> {
    let standard = |byte| match byte {
        // A form's decoding has made each `+` a space.
        b'-' | b' ' => b'+',
        b'_' => b'/',
        other => other,
    };
    let is_base64 = text.len() >= SHORTEST_WRAPPED
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/-_= \r\n".contains(&byte));
    let digits = is_base64.then(|| {
        text.bytes()
            .filter(|byte| !b"\r\n".contains(byte))
            .map(standard)
            .collect::<Vec<_>>()
    })?;
    LENIENT_BASE64.decode(digits).ok()
}

/// The text that these bytes are, or the longest in them: any word or token decodes to noise, and so does padding.
fn readable(bytes: &[u8]) -> Option<String> {
    let odd = bytes.utf8_chunks().map(|chunk| {
        chunk.invalid().len()
            + chunk
                .valid()
                .chars()
                .filter(|c| c.is_control() && !"\t\r\n\0".contains(*c))
                .count()
    });
    if odd.sum::<usize>() * 16 <= bytes.len() {
        return Some(lenient_text(bytes));
    }
    let longest = bytes
        .split(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace())
        .max_by_key(|run| run.len());
    longest
        .filter(|run| run.len() >= SHORTEST_TEXT_IN_NOISE)
        .map(lenient_text)
}
