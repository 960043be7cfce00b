//! Articles that quote code, as a blog's editor sends them.
//!
//! Prose comes first in an article, with or without its tags. So a listing in it is never the start
//! of a program, and can act only by breaking out of the place that the whole value is put in.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::pattern::{self, Pattern};

static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "a paragraph or a heading that starts with two words",
        regex: r"^(\s*<!--[^<>]*-->)*\s*<(p|h[1-6])( [^<>]*)?>\p{L}[\p{L}'’]*,? \p{L}",
        matches: "<!-- wp:paragraph -->\n<p>It is late",
        misses: "<p>1 or <code>",
    }])
});

/// The first group is the listing. One that has a tag in it is markup like any other.
static LISTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "a code element",
        regex: r#"<code(?: class="[[:word:] -]*")?>((?:[^<]|<[ =0-9])*)</code>"#,
        matches: "<code>a < b</code>",
        misses: "<code><iframe></code>",
    }])
});

/// The same with any tags in it, as a listing of markup has once its entities are decoded.
static ANY_LISTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "a code element, whatever it holds",
        regex: r#"(?s)<code(?: class="[[:word:] -]*")?>(.*?)</code>"#,
        matches: "<code><b>a</b></code>",
        misses: "<code onclick=a>b</code>",
    }])
});

/// What follows the opening, up to the end of its block. No tag in it can put that end off.
static REST_OF_BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "text and inline tags, and then a block's end",
        regex: r"^([^<]|</?(a|b|br|code|em|i|strong)([ /][^<>]*)?>)*</(p|h[1-6])>",
        matches: "t <em>is</em></p>",
        misses: "t <p></p>",
    }])
});
/// An injection goes on from the code before it. A program does not start in this way.
static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "an operator, a climb, or a number and a keyword",
        regex: r"(?i)^\s*([;|)]|&[&\s]|&amp;|\.\.[/\\]|-?[0-9]+\s*(;|(or|and|union)\b))",
        matches: "1 or 2",
        misses: "15 3 * * * backup",
    }])
});
/// The first group is the link's words.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "a link with an address and words, and no more",
        regex: r#"<a href="https?://[^<>"]*">([\p{L}\p{N} ]+)</a>"#,
        matches: r#"<a href="https://a.example/">the manual</a>"#,
        misses: r#"<a href="https://a.example/">a; b</a>"#,
    }])
});
const IN_PLACE_OF_LISTING: &str = "<code>code</code>";

/// An article, taken apart.
pub struct Article<'a> {
    /// All of it, with a word in place of each listing.
    pub prose: String,
    /// The text of each `code` element.
    pub listings: Vec<&'a str>,
}

impl<'a> Article<'a> {
    /// `None` unless the text is an article that quotes code.
    pub fn parse(text: &'a str) -> Option<Self> {
        if !OPENING.is_match(text) {
            return None;
        }
        let listing = |found: Captures<'a>| Some(found.get(1)?.as_str());
        let listings: Vec<_> = LISTING.captures_iter(text).filter_map(listing).collect();
        (!listings.is_empty()).then(|| Self {
            prose: LISTING.replace_all(text, IN_PLACE_OF_LISTING).into_owned(),
            listings,
        })
    }
}

/// The text to look for values in. In an article, a link's words rejoin their sentence, and a word
/// takes the place of each listing after the first block. A parser of XML reads one element and
/// stops, so it never hands the application such a listing by itself.
pub(super) fn simplified(text: &str) -> Cow<'_, str> {
    let Some(end) = end_of_first_block(text) else {
        return text.into();
    };
    let (first_block, rest) = text.split_at(end);
    let rest = ANY_LISTING.replace_all(rest, |found: &Captures| {
        if CONTINUATION.is_match(&found[1]) {
            found[0].to_owned()
        } else {
            IN_PLACE_OF_LISTING.to_owned()
        }
    });
    let article = format!("{first_block}{rest}");
    LINK.replace_all(&article, "$1").into_owned().into()
}

fn end_of_first_block(text: &str) -> Option<usize> {
    let opening = OPENING.find(text)?;
    Some(opening.end() + REST_OF_BLOCK.find(&text[opening.end()..])?.end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_is_kept_wherever_a_parser_could_reach_it() {
        let is_kept = |text: &str| simplified(text).contains("a | b");
        assert!(!is_kept("<p>Run it:</p><pre><code>a | b</code></pre>"));
        assert!(!is_kept("<p>Run it:</p><code><b>a | b</b></code>"));
        for text in [
            "<p>Run it <code>a | b</code></p>",
            "<p>Run it <p></p><code>a | b</code></p>",
            "<p>Run it <!-- </p> --><code>a | b</code></p>",
            "<p>Run it <![CDATA[</p>]]><code>a | b</code></p>",
            "<order><p>Run it</p><code>a | b</code></order>",
            "<p>Run it:</p><code>; a | b</code>",
        ] {
            assert!(is_kept(text), "{text}");
        }
    }
}
