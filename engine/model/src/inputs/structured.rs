//! The values in a header that is a list of items with parameters, such as `Accept` or `sec-ch-ua`.
//!
//! The grammar is narrower than HTTP's, whose tokens may hold quotes, `|` and `$`, and whose
//! parameters need no value (`;id`). A header that does not fit it is replayed whole.

use std::sync::LazyLock;

use regex::Regex;

use super::field::{Field, MOST_INPUTS};
use super::text::Source;

/// How the names of such headers start.
const NAME_STARTS: [&str; 3] = ["accept", "sec-ch-", "sec-websocket-extensions"];
const NAMES: [&str; 8] = [
    "cache-control",
    "content-type",
    "if-match",
    "if-none-match",
    "keep-alive",
    "prefer",
    "priority",
    "te",
];

const KEY: &str = "[[:alpha:]][[:alnum:]_-]*";
/// A quoted string, a wildcard, a boolean or a token.
const VALUE: &str =
    r#"(?:W/)?"(?:\\["\\]|[ !#-\[\]-~])*"|\*(?:/\*)?|\?[01]|[[:alnum:]._+-]+/\*|[[:alnum:]._+/-]+"#;

static LIST: LazyLock<Regex> = LazyLock::new(|| {
    let item = format!("(?:{KEY}=)?(?:{VALUE})(?: ?; ?{KEY}=(?:{VALUE}))*");
    Regex::new(&format!("^{item}(?: ?, ?{item})*$")).expect("a valid pattern")
});

/// One value of a list. It captures the key, if there is one, and the value.
static MEMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?:({KEY})=)?({VALUE})")).expect("a valid pattern"));

/// The made-up brand that browsers fill with punctuation, to keep parsers honest.
static MADE_UP_BRAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[ (;]?Not\\?[ -/:-@\\_]A\\?[ -/:-@\\_]Brand$").expect("a valid pattern")
});

/// The fields of a header. `None` unless it is of this kind and well formed.
pub fn fields(name: &str, source: &Source) -> Option<Vec<Field>> {
    let text = source.text().trim_matches(' ');
    if !is_structured(&name.to_lowercase()) || !LIST.is_match(text) {
        return None;
    }
    let mut fields = Vec::new();
    for member in MEMBER.captures_iter(text).take(MOST_INPUTS + 1) {
        let key = member.get(1).map_or("", |key| key.as_str());
        fields.push(Field::name("", key.into()));
        add_value(key, &member[2], &mut fields);
    }
    Some(fields)
}

fn is_structured(lower_name: &str) -> bool {
    NAMES.contains(&lower_name)
        || NAME_STARTS
            .iter()
            .any(|start| lower_name.starts_with(start))
}

fn add_value(key: &str, written: &str, fields: &mut Vec<Field>) {
    let Some((_, string)) = written
        .strip_suffix('"')
        .and_then(|open| open.split_once('"'))
    else {
        // Wildcards and booleans are the header's own syntax.
        if !written.starts_with(['*', '?']) {
            fields.push(Field::value("", key, written.trim_end_matches("/*").into()));
        }
        return;
    };
    if MADE_UP_BRAND.is_match(string) {
        return;
    }
    fields.push(Field::value("", key, string.into()));
    // Where the header is pasted between quotes, the string's own quotes break out of them.
    if !is_short_name(string) {
        fields.push(Field::value("", key, written.into()).overlapping());
    }
}

/// Whether it is one or two plain words, which is too little to do anything between two quotes.
fn is_short_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ._-".contains(c);
    text.chars().all(is_plain) && text.matches(' ').count() < 2 && !text.contains("--")
}

#[cfg(test)]
mod tests {
    use super::super::InputKind;
    use super::*;

    fn values(name: &str, text: &str) -> Option<Vec<String>> {
        let mut found = fields(name, &Source::new(text, None))?;
        found.retain(|field| field.kind != InputKind::Name);
        Some(found.into_iter().map(|field| field.input.text).collect())
    }

    #[test]
    fn a_well_formed_list_gives_its_values() {
        let table: [(&str, &str, &[&str]); 5] = [
            (
                "Accept",
                "text/html, image/*,*/*;q=0.8",
                &["text/html", "image", "0.8"],
            ),
            (
                "sec-ch-ua",
                r#""Not)A;Brand";v="8", "Google Chrome";v="138""#,
                &["8", "Google Chrome", "138"],
            ),
            ("sec-ch-ua-mobile", "?0", &[]),
            ("Accept-Language", "../../a", &["../../a"]),
            ("sec-ch-ua", r#""or 1 or""#, &["or 1 or", r#""or 1 or""#]),
        ];
        for (name, text, expected) in table {
            assert_eq!(values(name, text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn anything_else_is_not_opened() {
        for text in ["a/b;id", "a'b", "a|b", "a b", "a,\nb", "\"a", "a/*b*/c", ""] {
            assert_eq!(values("Accept", text), None, "{text}");
        }
        assert_eq!(values("X-Note", "a;q=1"), None);
    }
}
