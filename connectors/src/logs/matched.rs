//! Squares a request with the places where its rules matched.
//!
//! A match can show that a log left something out. These rules decide which parts count as whole,
//! and so whether an alert may be cleared.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_model::inputs::Inputs;
use sentinelsandbox_model::{Alert, Fidelity, Location, Part, Request, Rule};

use crate::record::pattern;

/// The largest request that quotes are looked for in, how many are, and how much of each.
const MOST_SEARCHED: usize = 256 << 10;
const MOST_SEARCHES: usize = 100;
const COMPARED: usize = 40;
/// The words by which a log's collections show that they are in the body.
const BODY_WORDS: [&str; 5] = ["body", "post", "xml", "json", "files"];
/// The words by which they show that they are in the request line or the headers.
const HEAD_WORDS: [&str; 7] = [
    "uri", "line", "filename", "query", "get", "header", "cookie",
];

/// Accounts for each matched argument that the query does not hold, when no body was logged.
///
/// An argument of unstated origin must have come in a body, whatever the method says, and is
/// renamed so. One that the rule found in the query shows that the logged query was cut.
pub fn locate_arguments(rule: &mut Rule, request: &mut Request) {
    let Some(query) = &request.query else { return };
    if has_body_text(request) {
        return;
    }
    let names_in_query: HashSet<_> = url::form_urlencoded::parse(query.as_bytes())
        .map(|(name, _)| name.to_lowercase())
        .collect();
    let quoted = rule.fragments.iter_mut().map(|(location, _)| location);
    for text in rule.matched.iter_mut().chain(quoted) {
        let location = Location::parse(text.as_str());
        let Some(name) = location.variable_name() else {
            continue;
        };
        if names_in_query.contains(&name.to_lowercase()) {
            continue;
        }
        if location.is_query_argument() {
            request.mark(Part::Query, Fidelity::Cut);
        } else if let Some(in_body) = location.as_body_argument() {
            *text = in_body;
        }
    }
}

/// Decides whether the logged body is the one that was sent.
///
/// Loggers write an empty body for one that they left out, and many cut a body with no mark. So
/// only the headers can show that there was no body, or that a body is whole.
pub fn settle_body(request: &mut Request, matched: &[String]) {
    if has_body_text(request) {
        doubt_body_of_unknown_length(request);
    } else if is_known_to_have_no_body(request, matched) {
        request.body = Some(String::new());
    } else {
        request.body = None;
    }
}

/// Keeps a logged body from counting as whole, unless a header gives its length.
pub fn doubt_body_of_unknown_length(request: &mut Request) {
    if request.header_values("content-length").next().is_none() {
        request.mark(Part::Body, Fidelity::Altered);
    }
}

fn has_body_text(request: &Request) -> bool {
    request.body.as_ref().is_some_and(|body| !body.is_empty())
}

fn is_known_to_have_no_body(request: &Request, matched: &[String]) -> bool {
    let has_all_headers =
        request.headers.is_some() && !request.fidelity.contains_key(&Part::Headers);
    let matched_in_body = matched
        .iter()
        .any(|text| Location::parse(text).collection_mentions(&BODY_WORDS));
    has_all_headers && request.method.is_some() && !request.announces_body() && !matched_in_body
}

/// Drops each quote of a value that was itself logged whole.
///
/// A rule quotes a value after transforming it, so the part is the better copy. But a part can look
/// whole and lack it, as when a header is sent twice and the log keeps one.
pub fn drop_redundant_quotes(alert: &mut Alert) {
    let matched = std::mem::take(&mut alert.rule.matched);
    let mut quotes = std::mem::take(&mut alert.rule.fragments);
    // Finding the answer takes a pass over the request, and a log may quote thousands of values.
    let mut is_whole_by_group = HashMap::new();
    let mut logged = None;
    quotes.retain(|(text, quote)| {
        if !matched.contains(text) {
            return true;
        }
        let location = Location::parse(text);
        let is_whole = is_whole_by_group
            .entry(group_of(&location).to_owned())
            .or_insert_with(|| is_logged_whole(alert, &location));
        !*is_whole
            || !logged
                .get_or_insert_with(|| Logged::in_request_of(alert))
                .has(quote)
    });
    alert.rule.matched = matched;
    alert.rule.fragments = quotes;
}

/// The inputs of a request in all their decodings, to look for quotes in.
struct Logged {
    /// Each input's [`bare`] text, and its letters and digits alone.
    inputs: Vec<(String, String)>,
    searches_left: usize,
}

impl Logged {
    /// It is empty if the request is too large to split before it is stored.
    fn in_request_of(alert: &Alert) -> Self {
        let mut inputs = Vec::new();
        if alert.size() <= MOST_SEARCHED
            && let Some(found) = Inputs::if_under(alert, 4 * MOST_SEARCHED)
        {
            let texts = found.candidates.iter().map(|input| bare(&input.text));
            inputs.extend(texts.map(|text| (text.clone(), letters_of(text))));
        }
        Self {
            inputs,
            searches_left: MOST_SEARCHES,
        }
    }

    /// Whether a quote is an input less some of its punctuation, which rules remove. In any doubt it
    /// is not, since a quote that is kept is only replayed once more.
    fn has(&mut self, quote: &str) -> bool {
        let start = String::from_iter(bare(quote).chars().take(COMPARED));
        let letters = letters_of(start.clone());
        let holds_it = |(text, its_letters): &(String, String)| {
            let mut rest = text.chars();
            its_letters.contains(&letters) && start.chars().all(|next| rest.any(|it| it == next))
        };
        self.searches_left = self.searches_left.saturating_sub(1);
        self.searches_left > 0 && self.inputs.iter().any(holds_it)
    }
}

fn letters_of(mut text: String) -> String {
    text.retain(|character| character.is_ascii_alphanumeric());
    text
}

/// A text without what rules commonly change: case, white space, and all that is not ASCII.
fn bare(text: &str) -> String {
    static ESCAPED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"%u[[:xdigit:]]{4}|\\x[[:xdigit:]]{2}"));
    let mut text = ESCAPED.replace_all(text, "").to_ascii_lowercase();
    text.retain(|character| character.is_ascii_graphic() && character != '+');
    text
}

/// What is logged whole or not as one: a header by itself, or else all of a collection.
fn group_of<'a>(location: &'a Location) -> &'a str {
    if location.collection_mentions(&["header"]) {
        location.as_str()
    } else {
        location.collection()
    }
}

/// Whether the part that holds a location is whole. It overwrites the alert's `rule.matched`.
fn is_logged_whole(alert: &mut Alert, location: &Location) -> bool {
    alert.rule.matched = vec![location.to_string()];
    match alert.missing_parts().as_slice() {
        [] => true,
        // A body that was sent counts as missing whatever matched, even if the match is elsewhere.
        [Part::Body] => location.collection_mentions(&HEAD_WORDS),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn alert(matched: &str, request: Value) -> Alert {
        let rule = json!({"matched": matched, "fragments": [[matched, "quoted"]]});
        Alert::from_json(json!({"id": "a", "rule": rule, "request": request})).unwrap()
    }

    #[test]
    fn an_argument_that_the_query_lacks_was_in_the_body_or_was_cut() {
        for (matched, renamed, query_fidelity) in [
            ("ARGS:Q", "ARGS:Q", Fidelity::Exact),
            ("ARGS:other", "ARGS_POST:other", Fidelity::Exact),
            ("ARGS_GET:q", "ARGS_GET:q", Fidelity::Exact),
            ("ARGS_GET:other", "ARGS_GET:other", Fidelity::Cut),
        ] {
            let mut alert = alert(matched, json!({"query": "q=1"}));
            let request = alert.request.as_mut().unwrap();
            locate_arguments(&mut alert.rule, request);
            assert_eq!(alert.rule.matched, [renamed]);
            assert_eq!(alert.rule.fragments[0].0, renamed);
            assert_eq!(
                request.fidelity_of(Part::Query),
                query_fidelity,
                "{matched}"
            );
        }
    }

    #[test]
    fn only_the_headers_show_that_a_body_is_empty_or_whole() {
        let length = json!([["Content-Length", "1"]]);
        for (matched, request, fidelity) in [
            (
                "query",
                json!({"method": "GET", "headers": []}),
                Fidelity::Exact,
            ),
            (
                "XML:/*",
                json!({"method": "GET", "headers": []}),
                Fidelity::Absent,
            ),
            (
                "query",
                json!({"method": "GET", "body": ""}),
                Fidelity::Absent,
            ),
            (
                "query",
                json!({"method": "POST", "headers": [], "body": ""}),
                Fidelity::Absent,
            ),
            (
                "query",
                json!({"headers": length, "body": "a"}),
                Fidelity::Exact,
            ),
            (
                "query",
                json!({"headers": [], "body": "a"}),
                Fidelity::Altered,
            ),
        ] {
            let mut settled = alert(matched, request.clone()).request.unwrap();
            settle_body(&mut settled, &[matched.to_owned()]);
            assert_eq!(
                settled.fidelity_of(Part::Body),
                fidelity,
                "{matched} {request}"
            );
        }
    }

    #[test]
    fn a_quote_is_kept_only_if_its_part_is_not_whole() {
        for (matched, is_kept) in [
            ("ARGS_GET:q", false),
            ("ARGS:q", true),
            ("REQUEST_HEADERS:x", true),
        ] {
            let mut alert = alert(matched, json!({"method": "POST", "query": "q=Quoted"}));
            drop_redundant_quotes(&mut alert);
            assert_eq!(
                alert.rule.fragments.len(),
                usize::from(is_kept),
                "{matched}"
            );
            assert_eq!(alert.rule.matched, [matched]);
        }
    }
}
