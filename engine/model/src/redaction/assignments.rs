//! Masks each value that follows a secret's name inside other text: a query, JSON, XML, a GraphQL
//! document or a line of settings.

use std::sync::LazyLock;

use regex::Regex;

use super::names::{is_secret_name, is_vague};
use super::placeholder::MASK;

/// The longest name of an object that is read again with each name inside it.
const LONGEST_OBJECT_NAME: usize = 64;

/// A name and what separates it from its value. It captures the name and the separator.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([[:word:]-]+)\]?\\?["']?\s*(=>|[=:>])\s*"#).expect("a valid pattern")
});

/// A value. Whichever group takes part holds it without its quotes.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r#""""((?s:.*?))(?:"""|$)"#,
        r#""((?:\\.|[^"\\])*)"#,
        r#"\\"((?:\\[^"]|[^\\])*)"#,
        r"'([^']*)",
        r#"([^\s&;,"'<\\]+)"#,
    ];
    Regex::new(&format!("^(?:{})", forms.join("|"))).expect("a valid pattern")
});

/// The text with [`MASK`] in place of each such value.
pub fn mask(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut rest = text;
    // The name of the last object that was opened, which gives `number` its meaning in `card`.
    let mut object = "";
    while let Some(found) = ASSIGNMENT.captures(rest) {
        let (_, [name, separator]) = found.extract();
        let (before, after) = rest.split_at(found.get_match().end());
        masked.push_str(before);
        rest = after;

        let is_in_prose_or_markup = separator != "=" && !rest.starts_with(['"', '\\', '\'']);
        let is_secret = is_secret_name(name) || is_secret_name(&format!("{object}.{name}"));
        if is_secret && !(is_vague(name) && is_in_prose_or_markup) {
            if let Some((start, end)) = value_at_start_of(rest) {
                masked.push_str(&rest[..start]);
                masked.push_str(MASK);
                rest = &rest[end..];
            }
        } else if rest.starts_with('{') && name.len() <= LONGEST_OBJECT_NAME && !is_secret {
            object = name;
        }
    }
    masked + rest
}

/// Where the value starts and ends. An object or a list is one value.
fn value_at_start_of(text: &str) -> Option<(usize, usize)> {
    if text.starts_with(['{', '[']) {
        // A password may only happen to start with a bracket.
        let is_in_value = |c: char| !c.is_whitespace() && !"&;,\"'<\\)}]".contains(c);
        let after = text[end_of_brackets(text)..].trim_start_matches(is_in_value);
        return Some((0, text.len() - after.len()));
    }
    let value = VALUE.captures(text)?.iter().skip(1).flatten().next()?;
    (!value.is_empty()).then(|| (value.start(), value.end()))
}

/// The offset after the bracket that closes the first one, or the text's end if none does.
fn end_of_brackets(text: &str) -> usize {
    let mut depth = 0_usize;
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'"' if !is_escaped => is_quoted = !is_quoted,
            b'{' | b'[' if !is_quoted => depth += 1,
            b'}' | b']' if !is_quoted && depth <= 1 => return at + 1,
            b'}' | b']' if !is_quoted => depth -= 1,
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_of_a_secret_s_value_is_masked_and_nothing_else() {
        for (text, masked) in [
            ("next=/a?writeKey=k1&b=2", "next=/a?writeKey=[masked]&b=2"),
            (r#"f(pin: "1 \" 2", n: 3)"#, r#"f(pin: "[masked]", n: 3)"#),
            (r#"f(otp: """a"b""")"#, r#"f(otp: """[masked]""")"#),
            (r#"{\"cvv\":\"1 2\"}"#, r#"{\"cvv\":\"[masked]\"}"#),
            (
                r#"f(tokens: ["a]", "b"], n: 3)"#,
                "f(tokens: [masked], n: 3)",
            ),
            (
                r#"account: {number: "1", a: 2}"#,
                r#"account: {number: "[masked]", a: 2}"#,
            ),
            ("<cardCvc>123</cardCvc>", "<cardCvc>[masked]</cardCvc>"),
        ] {
            assert_eq!(mask(text), masked);
        }
        for text in ["author: Ann", "<code>a</code>", "my code: it fails"] {
            assert_eq!(mask(text), text);
        }
    }
}
