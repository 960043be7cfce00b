//! Neighbouring values, joined as an application might join them.
//!
//! An attack can be split over two values, such as a first and a last name, so that neither half
//! does anything. Its first half must then leave a tag, a quote or a path open.

use std::collections::BTreeMap;

use sentinelsandbox_protocol::replay::Role;

use super::candidate::Candidate;
use super::field::InputKind;
use super::text::InputText;

/// The parts whose values an application puts side by side.
const AREAS: [&str; 3] = ["query", "body", "fragment"];
/// The containers whose values it does.
const CONTAINERS: [&str; 3] = ["json", "graphql", "xml"];
/// How far from a value its other half is looked for. Ordinary values seldom leave a tag open, so
/// that can afford a wider search.
const REACH_OF_A_TAG: usize = 4;
const REACH_OF_OTHERS: usize = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Opening {
    Tag,
    Quote,
    Path,
}

/// Each joined text, with the position of the candidate that it starts with. They are made one
/// value at a time, so that the caller can stop at its limits.
pub fn joinings(candidates: &[Candidate]) -> impl Iterator<Item = (usize, InputText)> {
    let mut rows: BTreeMap<(&str, &[&str]), Vec<usize>> = BTreeMap::new();
    for (position, candidate) in candidates.iter().enumerate() {
        if may_be_joined(candidate) {
            let area = candidate.location.root().trim_end_matches("[]");
            let row = (area, candidate.decodings.as_slice());
            rows.entry(row).or_default().push(position);
        }
    }
    rows.into_values().flat_map(move |row| {
        let values: Vec<&Candidate> = row.iter().map(|position| &candidates[*position]).collect();
        row.into_iter().enumerate().flat_map(move |(at, position)| {
            let texts = starting_with(at, &values);
            texts.into_iter().map(move |text| (position, text))
        })
    })
}

fn may_be_joined(candidate: &Candidate) -> bool {
    let place = candidate.location.as_str();
    candidate.kind == InputKind::Value
        && candidate.role == Role::Value
        && AREAS.iter().any(|area| place.starts_with(area))
        && candidate
            .decodings
            .last()
            .is_none_or(|step| CONTAINERS.contains(step))
}

/// The joined texts that start with one of these values. The sender chooses their order, so those
/// before it are tried too.
fn starting_with(at: usize, values: &[&Candidate]) -> Vec<InputText> {
    let first = values[at];
    let Some(opening) = left_open(&first.text) else {
        return Vec::new();
    };
    let reach = match opening {
        Opening::Tag => REACH_OF_A_TAG,
        Opening::Quote | Opening::Path => REACH_OF_OTHERS,
    };
    let end = values.len().min(at + 1 + reach);
    let (before, after) = (&values[at.saturating_sub(reach)..at], &values[at + 1..end]);

    let mut texts = Vec::new();
    for second in after.iter().chain(before) {
        for glue in glues(opening, &first.text, &second.text) {
            texts.push(join(&[first, second], glue));
        }
    }
    // A tag may be spread over more than two values.
    for count in 2..=after.len() {
        for glue in ["", " "] {
            texts.push(join(&values[at..=at + count], glue));
        }
    }
    texts
}

/// What an application may put between the two values.
fn glues(opening: Opening, first: &str, second: &str) -> &'static [&'static str] {
    const SLASHES: [char; 2] = ['/', '\\'];
    if opening != Opening::Path {
        return &["", " "];
    }
    match (first.ends_with(SLASHES), second.starts_with(SLASHES)) {
        // The second is a whole path of its own.
        (true, true) if !first.ends_with(":/") => &[],
        // A browser's own name for a scheme is `https:`, and only a host continues that.
        _ if first.ends_with(':') && !second.starts_with("//") => &[],
        _ if second.contains(char::is_whitespace) || second.contains("://") => &[],
        (false, false) => &["", "/"],
        _ => &[""],
    }
}

fn join(values: &[&Candidate], glue: &str) -> InputText {
    let mut joined = InputText::default();
    for (position, value) in values.iter().enumerate() {
        if position > 0 {
            joined.push(&glue.into());
        }
        joined.push(&value.text.as_str().into());
    }
    joined
}

fn left_open(text: &str) -> Option<Opening> {
    if leaves_a_tag_open(text) {
        Some(Opening::Tag)
    } else if ['\'', '"', '`']
        .iter()
        .any(|quote| leaves_open(*quote, text))
    {
        Some(Opening::Quote)
    } else if leaves_a_path_open(text) {
        Some(Opening::Path)
    } else {
        None
    }
}

fn leaves_a_tag_open(text: &str) -> bool {
    let Some((_, tag)) = text.rsplit_once('<') else {
        return false;
    };
    let starts_a_tag =
        tag.is_empty() || tag.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/');
    // A `>` between quotes ends no tag.
    let mut outside_quotes = tag.split(['"', '\'']).step_by(2);
    starts_a_tag && !outside_quotes.any(|piece| piece.contains('>'))
}

/// Whether a quote has no partner. An apostrophe that a sentence goes on from opens nothing.
fn leaves_open(quote: char, text: &str) -> bool {
    let Some((before, after)) = text.rsplit_once(quote) else {
        return false;
    };
    let is_in_a_word =
        before.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphabetic);
    let is_apostrophe = is_in_a_word && after.trim_end().contains(' ');
    !is_apostrophe && before.matches(quote).count() % 2 == 0
}

/// Whether it is a folder, or an address or a path that stops short.
fn leaves_a_path_open(text: &str) -> bool {
    let is_abbreviation = text
        .strip_suffix('.')
        .is_some_and(|word| !word.is_empty() && word.chars().all(char::is_alphabetic));
    if is_abbreviation {
        return false;
    }
    let is_folder = text.starts_with('/') && !text.contains(['.', '?']);
    !text.contains(char::is_whitespace) && (is_folder || text.ends_with(['/', '\\', '.', ':', '@']))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Alert;
    use crate::inputs::Inputs;

    fn joined(request: Value) -> Vec<String> {
        let alert = Alert::from_json(json!({"id": "a", "request": request})).unwrap();
        let mut all = Inputs::of(&alert).candidates;
        all.retain(Candidate::is_joined);
        all.into_iter().map(|input| input.text).collect()
    }

    #[test]
    fn a_value_that_leaves_something_open_is_joined_to_its_neighbours() {
        for (query, text) in [
            ("a=<scr&b=ipt>", "<script>"),
            ("b=id%3D1>&n=2&a=<p", "<p id=1>"),
            ("a=<p&b=id%3D&c=1>", "<p id= 1>"),
            ("a=<p+id%3D'>&b='>", "<p id='>'>"),
            ("a=x'O&b=R+1", "x'OR 1"),
            ("dir=/var/.&file=./log", "/var/../log"),
            ("dir=/etc&file=hosts", "/etc/hosts"),
            ("a=http://10.&b=0.0.1", "http://10.0.0.1"),
            (r#"form={"a":"<p","b":"id=1>"}"#, "<p id=1>"),
        ] {
            let found = joined(json!({"query": query}));
            assert!(found.contains(&text.to_owned()), "{query}: {found:?}");
        }
    }

    #[test]
    fn other_values_are_not_joined() {
        for query in [
            "a=<b>bold</b>&b=1+<+2&c=x",
            "a=it's+a+lamp&b='quoted'&c=The+end.&d=x",
            "suffix=Jr.&next=/home.html",
            "scheme=https:&n=155",
            "a=/&b=/home.html",
        ] {
            assert_eq!(joined(json!({"query": query})), [""; 0], "{query}");
        }
    }
}
