//! Splits a body into JSON documents, however its sender joined or quoted them.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use crate::logs::parse_json;
use crate::unreadable::Unreadable;

const BETWEEN: [char; 6] = [' ', '\t', '\r', '\n', ',', '\u{feff}'];

/// Every document in a text. An array stands for its elements, and a lone string for the documents in it.
pub fn split(text: &str) -> Result<Vec<Value>, Unreadable> {
    let mut documents = in_sequence(text)?;
    if let [Value::String(quoted)] = documents.as_slice() {
        documents = in_sequence(quoted)?;
    }
    let elements = |document| match document {
        Value::Array(elements) => elements,
        other => vec![other],
    };
    Ok(documents.into_iter().flat_map(elements).collect())
}

fn in_sequence(text: &str) -> Result<Vec<Value>, Unreadable> {
    let mut rest = text.trim_start_matches(BETWEEN);
    refuse_misfire(rest)?;
    let mut documents = Vec::new();
    while !rest.is_empty() {
        // This pass only finds the document's end: a plain parse would drop repeated headers.
        let mut stream = Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let end = stream
            .next()
            .and_then(Result::ok)
            .map_or(rest.len(), |_| stream.byte_offset());
        let (document, after) = rest.split_at(end);
        let before = &text[..text.len() - rest.len()];
        documents.push(parse_json(document.as_bytes()).map_err(|error| explain(&error, before))?);
        rest = after.trim_start_matches(BETWEEN);
    }
    Ok(documents)
}

/// Names the two things that SIEMs send when an action is set up wrongly.
fn refuse_misfire(text: &str) -> Result<(), Unreadable> {
    let problem = if text.is_empty() {
        "the body is empty. Run Trigger in Logic Apps sends no incident: run the playbook from an incident instead"
    } else if text.starts_with("error rendering mustache template") {
        "Kibana could not render the action's body, and sent its own error instead: correct the Mustache template"
    } else {
        return Ok(());
    };
    Err(Unreadable(problem.to_owned()))
}

/// The parser counts from the start of one document; `before` is the text ahead of it.
fn explain(error: &serde_json::Error, before: &str) -> Unreadable {
    let line = before.matches('\n').count() + error.line();
    let indent = before
        .rsplit('\n')
        .next()
        .filter(|_| error.line() == 1)
        .map_or(0, str::len);
    let place = format!("line {line}, column {}", indent + error.column());
    let message = error.to_string();
    // serde_json gives this case no code of its own.
    Unreadable(
        match message.split(" at line ").next().unwrap_or_default() {
            "recursion limit exceeded" => {
                format!("the JSON reaches the limit of 128 levels of nesting at {place}")
            }
            cause => format!("the body is not JSON: {cause} at {place}"),
        },
    )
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
