//! The arguments and comments of a GraphQL document.
//!
//! A real parser says whether the document is well formed. The values come from its tokens, because
//! the parser's tree has no comments and drops a repeated key.

use std::sync::LazyLock;

use regex::Regex;

use super::field::{Field, MOST_INPUTS};
use super::json;
use super::text::Source;

/// The parser runs outside any sandbox, so it is given nothing longer or deeper than this.
const LONGEST_DOCUMENT: usize = 256 << 10;
const DEEPEST_NESTING: usize = 48;

const KEYWORDS: [&str; 4] = ["query", "mutation", "subscription", "fragment"];

/// A token that matters here. Other punctuation is passed over.
///
/// A string need not end, or each later token would search for that end again.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"#[^\r\n]*",
        r#"(?s:"""(?:\\"""|.)*?(?:"""|$))"#,
        r#""(?:\\.|[^"\\])*"?"#,
        r"-?[0-9][0-9.eE+-]*",
        r"[[:word:]]+",
        r"[:{}\[\]]",
    ];
    Regex::new(&forms.join("|")).expect("a valid pattern")
});

/// The fields of a document. `None` unless it is well formed.
pub(super) fn fields(source: &Source) -> Option<Vec<Field>> {
    let text = source.text().trim();
    let has_keyword = KEYWORDS.iter().any(|keyword| text.starts_with(keyword));
    let may_be_document = has_keyword || text.starts_with(['{', '#']);
    if !may_be_document || !text.contains('{') {
        return None;
    }
    let tokens = tokens_if_safe(text)?;
    // `{a,b}` is also a shell's list of words, and `{a}` a template's tag.
    if !has_keyword && depth_of(&tokens) < 2 {
        return None;
    }
    async_graphql_parser::parse_query(text).ok()?;
    Some(fields_in(&tokens, source))
}

/// Whether the parser may be given this text outside a sandbox.
pub fn is_safe_to_parse(text: &str) -> bool {
    tokens_if_safe(text).is_some()
}

fn tokens_if_safe(text: &str) -> Option<Vec<&str>> {
    if text.len() > LONGEST_DOCUMENT {
        return None;
    }
    let tokens: Vec<&str> = TOKEN.find_iter(text).map(|token| token.as_str()).collect();
    // The parser reads a `"""` that nothing closes as two strings, and goes on. Whatever follows
    // would be missing from the tokens.
    let ends_in_a_block = tokens.last().is_some_and(|last| last.starts_with(r#"""""#));
    (!ends_in_a_block && depth_of(&tokens) <= DEEPEST_NESTING).then_some(tokens)
}

fn depth_of(tokens: &[&str]) -> usize {
    let (mut depth, mut deepest) = (0_usize, 0);
    for token in tokens {
        match *token {
            "{" | "[" => depth += 1,
            "}" | "]" => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Each string, number and comment, and each name that comes before a colon.
fn fields_in(tokens: &[&str], source: &Source) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut last_word = "";
    let mut name = "";
    for token in tokens {
        if fields.len() > MOST_INPUTS {
            break;
        }
        if let Some(comment) = token.strip_prefix('#') {
            fields.push(Field::unnamed(source.input(comment.trim())));
        } else if let Some(block) = between(token, r#"""""#) {
            let string = source.unescaped(block, |text| text.replace(r#"\""""#, r#"""""#));
            fields.push(Field::value("", name, string));
        } else if let Some(literal) = between(token, "\"") {
            let string = source.unescaped(literal, json::unescape);
            fields.push(Field::value("", name, string));
        } else if token.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            fields.push(Field::value("", name, source.input(token)));
        } else if *token == ":" {
            // Every value under the name copies it.
            name = last_word.get(..json::LONGEST_NAME).unwrap_or(last_word);
            fields.push(Field::name("", source.input(last_word)));
        } else {
            last_word = token;
        }
    }
    fields
}

fn between<'a>(token: &'a str, quote: &str) -> Option<&'a str> {
    token.strip_prefix(quote)?.strip_suffix(quote)
}

#[cfg(test)]
mod tests {
    use super::super::InputKind;
    use super::*;

    fn values(text: &str) -> Option<Vec<String>> {
        let mut found = fields(&Source::new(text, None))?;
        found.retain(|field| field.kind == InputKind::Value);
        let named = |field: &Field| format!("{}={}", field.name, field.input.text);
        Some(found.iter().map(named).collect())
    }

    #[test]
    fn strings_numbers_and_comments_are_values() {
        let document = r#"query Q($a: ID = "x") { # it's "odd
            user(by: {k: "\u0027#", k: [-1.5, """b\""" "c"""]}) { id } }"#;
        let expected = ["a=x", "=it's \"odd", "k='#", "k=-1.5", r#"k=b""" "c"#];
        assert_eq!(values(document).unwrap(), expected);
    }

    #[test]
    fn other_text_is_no_document() {
        let deep = format!("{}{}", "{a".repeat(9000), "}".repeat(9000));
        for text in ["{a{b}}; id", "query {a", "{cat,notes}", "{{a}}", &deep] {
            assert_eq!(values(text), None, "{text:.20}");
        }
    }
}
