//! Requests that attack by how much they ask for, though every value in them is data.

use std::collections::HashMap;

use sentinelsandbox_model::inputs::{Candidate, InputKind};

use super::graphql;
use crate::policy::pattern::pattern;

/// The most operations that clients put in one batch.
const MOST_IN_A_BATCH: usize = 10;
/// A form has at most an old password, a new one and its confirmation.
const MOST_SECRETS: usize = 3;
const MOST_RANGES: usize = 5;
const DEEPEST_NESTING: usize = 64;
/// A value of this length that is nearly all one character fills a buffer or stalls a pattern.
const SHORTEST_FILLER: usize = 1000;

/// The first input that asks for too much, alone or with others like it.
pub fn first_excessive<'a>(inputs: &[&'a Candidate]) -> Option<&'a Candidate> {
    let mut operations = 0;
    let mut secrets: HashMap<String, usize> = HashMap::new();
    for &input in inputs.iter().filter(|input| !input.is_joined()) {
        if input.is_given_value() && is_batched_operation(input) {
            operations += 1;
        }
        let mut guesses = 0;
        if let Some(secret) = secret_guessed_by(input) {
            let count = secrets.entry(secret).or_default();
            *count += 1;
            guesses = *count;
        }
        if operations > MOST_IN_A_BATCH || guesses > MOST_SECRETS || is_excessive(input) {
            return Some(input);
        }
    }
    None
}

fn is_excessive(input: &Candidate) -> bool {
    let text = input.text.as_str();
    let asks_for_ranges = matches!(
        input.location.header_name(),
        Some("range" | "request-range")
    );
    let is_deep_name = input.kind == InputKind::Name && text.matches('[').count() > DEEPEST_NESTING;
    (asks_for_ranges && text.split(',').count() > MOST_RANGES)
        // XML-RPC's own batch, whose arguments have no names to count.
        || text == "system.multicall"
        || is_deep_name
        || (input.is_given_value() && is_filler(text))
        || nests_deeply(text)
        || graphql::is_costly(text)
}

/// Whether it is a GraphQL document, or the digest that stands for a stored one.
fn is_batched_operation(input: &Candidate) -> bool {
    input.name == "sha256Hash" || (input.name == "query" && graphql::may_be_document(&input.text))
}

/// The kind of secret that the input is a value for, if its name says that it is one.
fn secret_guessed_by(input: &Candidate) -> Option<String> {
    let name = pattern!(r"(?i)(?:^|[._\[-])(pass(?:word|wd|code)?|pwd|t?otp)\]?(?:\[[0-9]*\])?$");
    if !input.is_given_value() {
        return None;
    }
    Some(name.captures(&input.name)?[1].to_lowercase())
}

fn is_filler(text: &str) -> bool {
    let runs = text.as_bytes().chunk_by(|left, right| left == right);
    let longest = runs.map(<[u8]>::len).max().unwrap_or(0);
    longest >= SHORTEST_FILLER && longest * 10 >= text.len() * 9
}

/// Whether JSON or XML nests so deeply that a recursive parser may run out of stack.
pub fn nests_deeply(document: &str) -> bool {
    let token = match document.trim_start().bytes().next() {
        Some(b'{' | b'[') => pattern!(r#"(?s)"(\\.|[^"\\])*"?|[{}\[\]]"#),
        Some(b'<') => pattern!(r"</?[A-Za-z_][^<>]*>"),
        _ => return false,
    };
    // HTML leaves elements such as `<br>` open, so depth is counted as they are closed.
    let (mut depth, mut closed_in_a_row) = (0_usize, 0);
    for token in token.find_iter(document).map(|token| token.as_str()) {
        match token {
            "{" | "[" => depth += 1,
            "}" | "]" => depth = depth.saturating_sub(1),
            _ if token.starts_with("</") => closed_in_a_row += 1,
            _ if token.ends_with("/>") => {}
            _ => closed_in_a_row = 0,
        }
        if depth.max(closed_in_a_row) > DEEPEST_NESTING {
            return true;
        }
    }
    false
}
