//! The addresses that a renderer would fetch from HTML, SVG, CSS or Markdown.
//!
//! The text is searched and not parsed, because renderers disagree about where a comment or a quote
//! ends. A link that a reader must click is not fetched, nor is an address in the text.

use std::sync::LazyLock;

use regex::Regex;

use super::encodings::without_entities;
use super::field::{Field, MOST_INPUTS};
use crate::pattern::{self, Pattern};

/// A place that is fetched, with its value. The last group of each pattern captures the value.
static FETCHED: LazyLock<Regex> = LazyLock::new(|| {
    let places = [
        Pattern {
            name: "an attribute that loads something",
            regex: r#"(?-u:\b)(?:(?:low|dyn)?src|(?:image)?srcset|href|data|poster|background|codebase|archive|manifest|file|(?:nonamespace)?schemalocation)\s*=\s*(?:"([^"<]*)|'([^'<]*)|([^\s<>]+))"#,
            matches: "<img/src = //a>",
            misses: "<img alt=a metadata=b>",
        },
        Pattern {
            name: "a style's address, or that of a refresh",
            regex: r#"(?:(?-u:\b)url\s*[(=]|@import\s*["']|image-set\(\s*["'])\s*["']?([^"'<>)]+)"#,
            matches: "background: url( 'a.png' )",
            misses: "curl (a program)",
        },
        Pattern {
            name: "a Markdown image",
            regex: r"!\[[^\[\]]*\]\(\s*<?([^\s<>)]+)",
            matches: "![logo](a.png)",
            misses: "[logo](a.png)",
        },
    ];
    pattern::any_between("(?i)", &places, "")
});

/// A sign that text is markup at all.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "a tag, a style's address or a Markdown image",
        regex: r"(?i)<[a-z]|url\(|@import|!\[",
        matches: "a <b>",
        misses: "/go?url=a&src=b",
    }])
});

/// An element that may fetch its `href`. Where there is none, each `href` is a link to click.
static FETCHES_ITS_HREF: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "a style sheet, a base, a picture or an inclusion",
        regex: r"(?i)<([[:word:]]+:)?(link|base|(fe)?image|use|script|include|import|pattern|filter|font-face-uri|tref|mglyph|attachment)[\s/]",
        matches: "<xi:include href=a>",
        misses: "<a href=a>",
    }])
});

/// An address that names its own host or scheme. Any other stays on the renderer's own site.
static ABSOLUTE: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "a scheme that is fetched, or two slashes",
        regex: r"(?i)^((https?|ftp|file):|([a-z][a-z0-9+.-]*:)+[/\\]|[/\\]{2})",
        matches: "jar:http://a/b",
        misses: "data:image/png;base64,//8=",
    }])
});

/// Each address that would be fetched from this text.
pub fn addresses(text: &str) -> Vec<Field> {
    let mut fields = Vec::new();
    if !MARKUP.is_match(text) {
        return fields;
    }
    let fetches_links = FETCHES_ITS_HREF.is_match(text);
    let mut at = 0;
    while fields.len() <= MOST_INPUTS
        && let Some(found) = FETCHED.captures_at(text, at)
        && let Some(value) = found.iter().skip(1).flatten().next()
    {
        let place = text[found.get_match().start()..value.start()].to_lowercase();
        at = value.end();
        if place.starts_with("href") && !fetches_links {
            continue;
        }
        // A URL's parser drops tabs and line breaks.
        let value = without_entities(value.as_str()).replace(['\t', '\r', '\n'], "");
        let is_list = place.contains("srcset") || place.contains("schemalocation");
        for address in value.split(|c| is_list && matches!(c, ' ' | ',')) {
            let address = address.trim_matches(|c: char| c <= ' ');
            if ABSOLUTE.is_match(address) {
                fields.push(Field::value("", "src", address.into()));
            }
        }
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        let fields = addresses(text).into_iter();
        fields.map(|field| field.input.text).collect()
    }

    #[test]
    fn an_address_is_found_wherever_a_renderer_fetches_it() {
        for text in [
            "Hello <iframe width=1 SRC=http://h/a>",
            "<img alt='>' src=' &#104ttp://h/\na'",
            "<img srcset=\"small.png 1x,http://h/a 2x\">",
            "<svg><image xlink:href=\"http://h/a\"/></svg>",
            "<link title='<a ' href=http://h/a>",
            "<meta http-equiv=refresh content=\"0; url=http://h/a\">",
            "<p style=\"background: url('http://h/a')\">",
            "@import 'http://h/a';",
            "See ![the chart](http://h/a \"title\")",
            "<!-- src=\" --><img src=http://h/a>",
        ] {
            assert_eq!(found(text), ["http://h/a"], "{text}");
        }
    }

    #[test]
    fn a_link_a_mention_and_a_relative_address_are_not_fetched_from_elsewhere() {
        for text in [
            "<a href=\"http://h/a\">here</a>",
            "<p>Open http://h/a and [this](http://h/a)</p>",
            "<img src=\"../a.png\"><img src=\"cid:part1\">",
            "<svg xmlns=\"http://h/a\"/>",
        ] {
            assert_eq!(found(text), [""; 0], "{text}");
        }
    }
}
