//! A place in a request, in any of the spellings that logs, inputs and mirrors use.

use std::borrow::Cow;
use std::fmt;

/// The entry of `rule.matched` for a match whose place the log does not give.
/// It names no part of a request, so every part must be whole before the alert is cleared.
pub const UNKNOWN_PLACE: &str = "unknown";

/// A place in a request. It prints exactly as it was written.
///
/// | Spelling | Examples | Who writes it |
/// |---|---|---|
/// | A variable: `COLLECTION:name` | `ARGS:q`, `REQUEST_HEADERS:x`, `header:referer`, `value:q` | A log |
/// | A dotted path: `root.steps` | `query.q`, `body.items[].name`, `path.2` | An input or a mirror |
/// | A bare word | `query`, `REQUEST_URI` | Either |
///
/// A name can itself hold a colon or a dot, so the spellings cannot always be told apart. Each
/// method therefore says which separator it goes by.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location<'a> {
    text: Cow<'a, str>,
    first_colon: Option<usize>,
    first_dot: Option<usize>,
}

/// The stretch of a request that a location's first word stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Area {
    Path,
    Query,
    /// The path and the query.
    Url,
    Headers,
    Body,
    /// The query or the body: ModSecurity's `ARGS` does not say which.
    Arguments,
}

impl<'a> Location<'a> {
    /// Reads a location. Any text is one, though it may name nothing that is known.
    pub fn parse(text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        Self {
            first_colon: text.find(':'),
            first_dot: text.find('.'),
            text,
        }
    }

    /// The location as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The text before a separator and the text after it. With no separator, all comes before.
    fn split_at(&self, separator: Option<usize>) -> (&str, Option<&str>) {
        match separator {
            Some(at) => (&self.text[..at], Some(&self.text[at + 1..])),
            None => (&self.text, None),
        }
    }
}

/// Either spelling: these go by a colon or a dot, whichever is there.
impl Location<'_> {
    fn first_word_and_rest(&self) -> (&str, Option<&str>) {
        let separator = match (self.first_colon, self.first_dot) {
            (Some(colon), Some(dot)) => Some(colon.min(dot)),
            (colon, dot) => colon.or(dot),
        };
        self.split_at(separator)
    }

    /// Where in the request it lies. `None` if its first word is unknown.
    pub(crate) fn area(&self) -> Option<Area> {
        let (word, _) = self.first_word_and_rest();
        let word = word.trim().to_lowercase();
        let word = word.trim_start_matches("request_");
        match word.trim_end_matches("_names") {
            "path" | "filename" | "basename" => Some(Area::Path),
            "query" | "query_string" | "args_get" => Some(Area::Query),
            "url" | "uri" | "uri_raw" | "line" => Some(Area::Url),
            "header" | "headers" | "cookie" | "cookies" => Some(Area::Headers),
            "body" | "args_post" | "xml" | "json" | "files" => Some(Area::Body),
            "args" => Some(Area::Arguments),
            _ => None,
        }
    }

    /// The one header that holds it: `x` for `REQUEST_HEADERS:x`, and `cookie` for any cookie.
    pub(crate) fn holding_header(&self) -> Option<&str> {
        let (word, rest) = self.first_word_and_rest();
        let name = rest.unwrap_or_default();
        match word.to_lowercase().trim_start_matches("request_") {
            "header" | "headers" if !name.is_empty() => Some(name.trim()),
            "cookie" | "cookies" | "cookies_names" => Some("cookie"),
            _ => None,
        }
    }

    /// The argument, upload or cookie that it names: `q` for `ARGS:q` and for `query.q`.
    pub(crate) fn field_name(&self) -> Option<&str> {
        let (word, name) = self.first_word_and_rest();
        match self.area()? {
            Area::Query | Area::Body | Area::Arguments => name,
            Area::Headers if word.to_lowercase().contains("cookie") => name,
            Area::Headers | Area::Path | Area::Url => None,
        }
    }

    /// Whether both name the same argument, cookie or header, however each is spelled.
    pub fn is_same_field(&self, other: &Location) -> bool {
        self.field()
            .is_some_and(|field| Some(field) == other.field())
    }

    /// The kind of field that it names, and the field's name less what only one spelling has.
    fn field(&self) -> Option<(&'static str, String)> {
        let (word, name) = self.first_word_and_rest();
        let kind = match self.area()? {
            Area::Query | Area::Body | Area::Arguments => "argument",
            Area::Headers if word.to_lowercase().contains("cookie") => "cookie",
            Area::Headers => "header",
            Area::Path | Area::Url => return None,
        };
        // ModSecurity writes `json.items.array_0.name` for an input's `items[].name`.
        let name = name?.to_lowercase().replace("[]", "");
        let steps = name.trim_start_matches("json.").split('.');
        let is_index = |step: &&str| step.trim_start_matches("array_").parse::<u32>().is_ok();
        let names: Vec<_> = steps.filter(|step| !is_index(step)).collect();
        Some((kind, names.join(".")))
    }

    /// What follows the last colon or dot: `name` for `ARGS:json.user.name`.
    pub fn last_word(&self) -> &str {
        match self.text.rsplit_once([':', '.']) {
            Some((_, word)) => word,
            None => &self.text,
        }
    }
}

/// A log's variable: these go by a colon alone.
impl Location<'_> {
    /// What comes before the first colon, as written: `ARGS` for `ARGS:q`.
    pub fn collection(&self) -> &str {
        self.split_at(self.first_colon).0
    }

    /// What follows the first colon: `a:b` for `ARGS:a:b`.
    pub fn variable_name(&self) -> Option<&str> {
        self.split_at(self.first_colon).1
    }

    /// Whether the collection holds one of these lower-case words, in any case.
    ///
    /// Every log has collections of its own, so this is the loose test that fits them all.
    pub fn collection_mentions(&self, words: &[&str]) -> bool {
        let collection = self.collection().to_lowercase();
        words.iter().any(|word| collection.contains(word))
    }

    /// Whether it is a variable called `host`, as in `REQUEST_HEADERS:Host`.
    pub fn names_host(&self) -> bool {
        self.text.to_lowercase().ends_with(":host")
    }

    /// Whether it is in ModSecurity's collections of the query's arguments or of their names.
    pub fn is_query_argument(&self) -> bool {
        matches!(self.collection(), "ARGS_GET" | "ARGS_GET_NAMES")
    }

    /// An argument of unstated origin, respelled as one of the body: `ARGS_POST:q` for `ARGS:q`.
    pub fn as_body_argument(&self) -> Option<String> {
        let name = self.variable_name()?;
        match self.collection() {
            "ARGS" => Some(format!("ARGS_POST:{name}")),
            "ARGS_NAMES" => Some(format!("ARGS_POST_NAMES:{name}")),
            _ => None,
        }
    }

    /// The variable in ModSecurity's words where it has them, and otherwise as written.
    pub fn as_modsecurity_variable(&self) -> String {
        let Some(name) = self.variable_name() else {
            return self.to_string();
        };
        let collection = self.collection().to_lowercase();
        match collection.trim_start_matches("request_") {
            "args" | "args_get" | "args_post" | "query" | "body" => format!("ARGS:{name}"),
            "cookie" | "cookies" => format!("REQUEST_COOKIES:{name}"),
            "header" | "headers" => format!("REQUEST_HEADERS:{name}"),
            _ => self.to_string(),
        }
    }

    /// The name of a value that a WAF quoted: what follows the last colon, or else all of it.
    pub(crate) fn quoted_name(&self) -> &str {
        match self.text.rsplit_once(':') {
            Some((_, name)) => name,
            None => &self.text,
        }
    }

    /// Whether what comes before the [quoted name](Self::quoted_name) speaks of a cookie.
    pub(crate) fn quotes_cookie(&self) -> bool {
        match self.text.rsplit_once(':') {
            Some((before, _)) => before.to_lowercase().contains("cookie"),
            None => false,
        }
    }
}

/// An input's or a mirror's dotted path: these go by a dot alone.
impl Location<'_> {
    /// What comes before the first dot: `body` for `body.user.name`.
    pub(crate) fn root(&self) -> &str {
        self.split_at(self.first_dot).0
    }

    fn steps_under(&self, wanted_root: &str) -> Option<&str> {
        let (root, steps) = self.split_at(self.first_dot);
        if root == wanted_root { steps } else { None }
    }

    /// The header's name, for `header.NAME`.
    pub fn header_name(&self) -> Option<&str> {
        self.steps_under("header")
    }

    /// The segment, for `path.SEGMENT`. An input gives its position, and a mirror its placeholder.
    pub fn path_segment(&self) -> Option<&str> {
        self.steps_under("path")
    }

    /// Whether it is the URL's path as one input.
    pub fn is_whole_path(&self) -> bool {
        self.text == "path"
    }

    /// The same place as a variable: `query:a.b` for `query.a.b`.
    pub fn dotted_as_variable(&self) -> Location<'static> {
        Location::parse(self.text.replacen('.', ":", 1))
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_known_in_any_spelling() {
        for (one, other, expected) in [
            ("ARGS:q", "query.q", true),
            ("ARGS:json.items.array_0.name", "body.items[].name", true),
            ("REQUEST_HEADERS:Referer", "header.referer", true),
            ("ARGS:q", "cookie.q", false),
            ("ARGS:q", "query.qq", false),
            ("ARGS", "query", false),
        ] {
            let is_same = Location::parse(one).is_same_field(&Location::parse(other));
            assert_eq!(is_same, expected, "{one} {other}");
        }
    }

    fn at(text: &str) -> Location<'_> {
        Location::parse(text)
    }

    #[test]
    fn every_spelling_has_its_area_and_header_and_prints_as_written() {
        for (text, area, header) in [
            ("ARGS:q", Some(Area::Arguments), None),
            ("ARGS_GET_NAMES:q", Some(Area::Query), None),
            ("query.a:b", Some(Area::Query), None),
            ("REQUEST_URI", Some(Area::Url), None),
            ("path.2", Some(Area::Path), None),
            ("XML:/*", Some(Area::Body), None),
            ("REQUEST_HEADERS:x", Some(Area::Headers), Some("x")),
            ("header:a.b", Some(Area::Headers), Some("a.b")),
            ("header.referer", Some(Area::Headers), Some("referer")),
            ("REQUEST_HEADERS_NAMES:x", Some(Area::Headers), None),
            ("headers", Some(Area::Headers), None),
            ("REQUEST_COOKIES:id", Some(Area::Headers), Some("cookie")),
            ("value:q", None, None),
            ("", None, None),
        ] {
            let location = at(text);
            assert_eq!(location.area(), area, "{text}");
            assert_eq!(location.holding_header(), header, "{text}");
            assert_eq!(location.to_string(), text);
        }
    }

    #[test]
    fn a_name_with_separators_in_it_has_a_reading_for_each_purpose() {
        let location = at("ARGS:a:b.c");
        assert_eq!(location.collection(), "ARGS");
        assert_eq!(location.variable_name(), Some("a:b.c"));
        assert_eq!(location.quoted_name(), "b.c");
        assert_eq!(location.last_word(), "c");
        assert_eq!(at("query.q").variable_name(), None);
    }

    #[test]
    fn a_variable_is_recognised_and_respelled() {
        assert!(at("REQUEST_HEADERS:Host").names_host() && !at("header.host").names_host());
        assert!(at("ARGS_GET:q").is_query_argument() && !at("ARGS:q").is_query_argument());
        assert!(at("REQUEST_COOKIES:a").quotes_cookie() && !at("ARGS:cookie").quotes_cookie());
        assert!(at("ARGS_POST:q").collection_mentions(&["post"]));
        assert!(!at("ARGS:post").collection_mentions(&["post"]));

        let moved = at("ARGS_NAMES:q").as_body_argument();
        assert_eq!(moved.as_deref(), Some("ARGS_POST_NAMES:q"));
        assert_eq!(at("ARGS_GET:q").as_body_argument(), None);
        for (text, variable) in [
            ("ARGS_POST:q", "ARGS:q"),
            ("header:referer", "REQUEST_HEADERS:referer"),
            ("value:q", "value:q"),
            ("query.q", "query.q"),
        ] {
            assert_eq!(at(text).as_modsecurity_variable(), variable);
        }
    }

    #[test]
    fn a_dotted_path_is_read_by_its_root() {
        assert_eq!(at("body.user.name").root(), "body");
        assert_eq!(at("header.x-a.b").header_name(), Some("x-a.b"));
        assert_eq!(at("header:referer").header_name(), None);
        assert_eq!(at("path.id").path_segment(), Some("id"));
        assert!(at("path").is_whole_path() && !at("path.1").is_whole_path());
        assert_eq!(at("query.a.b").dotted_as_variable(), at("query:a.b"));
    }
}
