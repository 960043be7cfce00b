//! Splits a text into JSON documents, however its sender joined or quoted them.

use serde_json::Value;

use super::boundary::{Boundary, BoundaryScanner, MAX_DEPTH};
use super::parse::parse;
use crate::record::Unreadable;

/// What may lie between documents. Texts that were joined can each bring a byte order mark.
const BETWEEN: [char; 6] = [' ', '\t', '\r', '\n', ',', '\u{feff}'];
/// What ends a document that is a number, `true`, `false` or `null`.
const AFTER_SCALAR: [char; 11] = [' ', '\t', '\r', '\n', ',', ':', '"', '[', ']', '{', '}'];

/// Every document in a text.
///
/// An array stands for its elements, and a lone string for the documents that it quotes.
pub fn split(text: &str) -> Result<Vec<Value>, Unreadable> {
    let mut outermost = in_sequence(text)?;
    if let [Value::String(quoted)] = outermost.as_slice() {
        outermost = in_sequence(quoted)?;
    }
    let mut documents = Vec::new();
    for value in outermost {
        match value {
            Value::Array(elements) => documents.extend(elements),
            document => documents.push(document),
        }
    }
    Ok(documents)
}

/// The documents that follow one another in a text.
fn in_sequence(text: &str) -> Result<Vec<Value>, Unreadable> {
    let mut rest = text.trim_start_matches(BETWEEN);
    refuse_misconfigured_action(rest)?;
    let mut documents = Vec::new();
    while !rest.is_empty() {
        let (document, after) = rest.split_at(first_document_length(rest));
        match parse(document) {
            Ok(document) => documents.push(document),
            Err(error) => {
                // What is not JSON has no true end, so the parser is shown what follows it too.
                let error = parse(rest).err().unwrap_or(error);
                return Err(explain(&error, &text[..text.len() - rest.len()]));
            }
        }
        rest = after.trim_start_matches(BETWEEN);
    }
    Ok(documents)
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
