//! Splits a text into JSON documents, however its sender joined or quoted them.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::boundary::{Boundary, BoundaryScanner, MAX_DEPTH};
use super::parse::parse;
use super::size::{MOST_VALUES, has_too_many_values};
use crate::record::{Unreadable, limits};

/// What may lie between documents. Texts that were joined can each bring a byte order mark.
const BETWEEN: [char; 6] = [' ', '\t', '\r', '\n', ',', '\u{feff}'];
/// What ends a document that is a number, `true`, `false` or `null`.
const AFTER_SCALAR: [char; 11] = [' ', '\t', '\r', '\n', ',', ':', '"', '[', ']', '{', '}'];

/// Every document in a text that lies inside another document, all parsed at once.
pub fn split(text: &str) -> Result<Vec<Value>, Unreadable> {
    let documents = Documents::in_text(text)?;
    refuse_too_many_values(&documents.text)?;
    documents.parsed().collect()
}

/// Where each document of a text is. They are parsed one at a time, so a long list of them takes
/// the memory of its largest.
///
/// An array stands for its elements, and a lone string for the documents that it quotes.
pub struct Documents<'a> {
    text: Cow<'a, str>,
    places: Vec<Range<usize>>,
}

impl<'a> Documents<'a> {
    /// Finds the documents. Whether each is JSON shows only when it is parsed.
    pub fn in_text(text: &'a str) -> Result<Self, Unreadable> {
        let trimmed = text.trim_matches(BETWEEN);
        let text = if trimmed.starts_with('"')
            && let Ok(Value::String(quoted)) = parse(trimmed)
        {
            Cow::Owned(quoted)
        } else {
            Cow::Borrowed(text)
        };
        refuse_misconfigured_action(text.trim_start_matches(BETWEEN))?;

        let mut places = Vec::new();
        for outermost in in_sequence(&text, 0..text.len())? {
            if is_whole_array(&text[outermost.clone()]) {
                places.extend(in_sequence(&text, outermost.start + 1..outermost.end - 1)?);
            } else {
                places.push(outermost);
            }
            limits::check_count(places.len())?;
        }
        Ok(Self { text, places })
    }

    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// Each document in turn, or why it is not JSON.
    pub fn parsed(&self) -> impl Iterator<Item = Result<Value, Unreadable>> {
        self.places.iter().map(|place| {
            let document = &self.text[place.clone()];
            refuse_too_many_values(document)?;
            parse(document).map_err(|error| {
                let (before, rest) = self.text.split_at(place.start);
                // A cut word has no true end, so the parser is shown what follows it too.
                match check_syntax(rest) {
                    Err(truer) if error.is_eof() => explain(&truer, before),
                    _ => explain(&error, before),
                }
            })
        })
    }
}

/// The places of the documents that follow one another in a stretch of a text.
fn in_sequence(text: &str, stretch: Range<usize>) -> Result<Vec<Range<usize>>, Unreadable> {
    let mut places = Vec::new();
    let mut rest = text[stretch.clone()].trim_start_matches(BETWEEN);
    while !rest.is_empty() {
        let start = stretch.end - rest.len();
        let length = first_document_length(rest);
        if length == 0 {
            // No document starts so. The parser is left to say that.
            places.push(start..stretch.end);
            break;
        }
        places.push(start..start + length);
        limits::check_count(places.len())?;
        rest = rest[length..].trim_start_matches(BETWEEN);
    }
    Ok(places)
}

fn is_whole_array(document: &str) -> bool {
    document.starts_with('[') && check_syntax(document).is_ok()
}

/// Reads a document and keeps nothing of it.
fn check_syntax(document: &str) -> serde_json::Result<IgnoredAny> {
    serde_json::from_str(document)
}

fn refuse_too_many_values(document: &str) -> Result<(), Unreadable> {
    if has_too_many_values(document) {
        let problem = format!("one JSON document holds over {MOST_VALUES} values");
        return Err(Unreadable::too_much(&problem));
    }
    Ok(())
}

/// The length of a text's first document, or of the whole text if that document never ends.
fn first_document_length(text: &str) -> usize {
    if !text.starts_with(['{', '[', '"']) {
        return text.find(AFTER_SCALAR).unwrap_or(text.len());
    }
    match BoundaryScanner::at_depth(0).scan(text.as_bytes()) {
        Some(Boundary::Closed(length)) => length,
        Some(Boundary::Broken(_)) | None => text.len(),
    }
}

/// Refuses, with a remedy, the two things that SIEMs send when an action is set up wrongly.
fn refuse_misconfigured_action(text: &str) -> Result<(), Unreadable> {
    let problem = if text.is_empty() {
        "the body is empty. Run Trigger in Logic Apps sends no incident: \
         run the playbook from an incident instead"
    } else if text.starts_with("error rendering mustache template") {
        "Kibana could not render the action's body, and sent its own error instead: \
         correct the Mustache template"
    } else {
        return Ok(());
    };
    Err(Unreadable(problem.to_owned()))
}

/// A parser's error, with its place in the whole text.
///
/// The parser counts from the start of one document, and `before` is the text ahead of that.
fn explain(error: &serde_json::Error, before: &str) -> Unreadable {
    let line = before.matches('\n').count() + error.line();
    let mut column = error.column();
    if error.line() == 1 {
        column += before.rsplit('\n').next().unwrap_or_default().len();
    }
    let place = format!("line {line}, column {column}");

    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    // serde_json gives this case no code of its own.
    if cause == "recursion limit exceeded" {
        return Unreadable(format!(
            "the JSON reaches the limit of {MAX_DEPTH} levels of nesting at {place}"
        ));
    }
    Unreadable(format!("the body is not JSON: {cause} at {place}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn documents_read_alike_however_they_are_joined() {
        for text in [
            r#"{"a":1}{"a":2}"#,
            "\u{feff}{\"a\":1}\r\n\r\n{\"a\":2}\r\n",
            r#"{"a":1},{"a":2}"#,
            r#"[{"a":1},{"a":2}]"#,
        ] {
            for text in [text.to_owned(), json!(text).to_string()] {
                assert_eq!(
                    split(&text).unwrap(),
                    [json!({"a": 1}), json!({"a": 2})],
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn repeated_headers_and_half_a_character_cost_nothing() {
        let documents = split(r#"{"headers": {"a": "1", "a": "2"}} {"a": "\udcff"}"#).unwrap();
        assert_eq!(
            documents,
            [
                json!({"headers": {"a": ["1", "2"]}}),
                json!({"a": "\u{fffd}"})
            ]
        );
    }

    #[test]
    fn a_refusal_names_its_cause_and_place_and_quotes_nothing() {
        for (text, expected) in [
            (" \n", "Run Trigger"),
            ("\"\"", "Run Trigger"),
            (
                "error rendering mustache template \"hunter2\"",
                "Mustache template",
            ),
            (
                "\"error rendering mustache template hunter2\"",
                "Mustache template",
            ),
            (
                "{}\n{} {\"a\": hunter2}",
                "expected value at line 2, column 10",
            ),
            (&"[".repeat(100_000), "128 levels"),
        ] {
            let message = split(text).unwrap_err().0;
            assert!(
                message.contains(expected) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }
}
