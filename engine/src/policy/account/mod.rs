//! Decides whether every input of an alert is accounted for.
//!
//! An input that had no effect may still be an attack on something that no fixture runs. It is
//! accounted for only if it is recognised as data, or if a real interpreter read it harmlessly.
//! That holds for every input, wherever the WAF points: its label only adds to what is doubted.

mod accusation;
mod code;
mod commands;
mod excess;
mod files;
mod graphql;
mod internals;
mod meaning;
mod probe;
#[cfg(test)]
mod tests;
mod unaccounted;

use std::borrow::Cow;
use std::collections::HashSet;

use sentinelsandbox_model::inputs::{Article, Candidate, InputKind};
use sentinelsandbox_protocol::replay::{Binding, Role};

pub use self::accusation::Accusation;
use self::meaning::Subject;
pub use self::unaccounted::Unaccounted;
use super::data;

/// Decodings that the text itself calls for. Any other is a guess, and mostly gives noise.
const CERTAIN_DECODINGS: [&str; 14] = [
    "url",
    "plus",
    "html_entities",
    "escapes",
    "unicode",
    "nul_removed",
    "json",
    "xml",
    "query",
    "markup",
    "inflate",
    "utf7",
    "octal",
    "quoted_printable",
];
/// Printable text of this length is seldom decoded by chance.
const SHORTEST_DELIBERATE_TEXT: usize = 10;
/// The most punctuation in all of an alert's inputs. Each mark takes time outside any sandbox.
const MOST_MARKS: usize = 1_000_000;

/// An input of a plan, with what is known of it.
pub struct Replayed<'a> {
    pub input: &'a Candidate,
    pub binding: Option<&'a Binding>,
    pub ran_harmlessly: bool,
}

impl Accusation {
    /// Why each input that is not accounted for is not, with that input.
    pub fn all_unaccounted<'a>(
        &'a self,
        inputs: &[Replayed<'a>],
    ) -> Vec<(Unaccounted, Option<&'a Candidate>)> {
        let bytes = inputs.iter().flat_map(|it| it.input.text.bytes());
        if bytes.filter(u8::is_ascii_punctuation).count() > MOST_MARKS {
            return vec![(Unaccounted::TooMuch, None)];
        }
        let mut found = Vec::new();
        for replayed in without_second_readings(inputs) {
            if let Some(reason) = self.doubt_about(replayed) {
                found.push((reason, Some(replayed.input)));
            }
        }
        let inputs: Vec<&Candidate> = inputs.iter().map(|replayed| replayed.input).collect();
        if !self.is_route_mirrored && probe::may_be_probe(self, &inputs) {
            let path = inputs.iter().find(|input| input.role == Role::Path);
            found.push((Unaccounted::Probe, path.copied()));
        }
        if let Some((reason, input)) = &self.doubt_about_whole {
            found.push((*reason, input.as_ref()));
        }
        found
    }

    fn doubt_about(&self, replayed: &Replayed) -> Option<Unaccounted> {
        let input = replayed.input;
        // The values inside framing, and joined values, are accounted for one by one.
        if input.role == Role::Framing
            || input.is_joined()
            || is_chance_decoding(input)
            || is_record_in_path(input)
        {
            return None;
        }
        // A mirror names the one interpreter that the input reaches, and it has run there.
        if let Some(binding) = replayed.binding {
            return Subject::of(&binding.class)?.doubt_about(input);
        }
        let prose = prose_of(input);
        let input = prose.as_ref().unwrap_or(input);
        // Markup that a browser or a parser finds harmless may still hold another language.
        let is_vouched_for = replayed.ran_harmlessly && !data::has_tags(&input.text);
        if !is_vouched_for && !has_shape_of_data(input) {
            return Some(Unaccounted::NotData);
        }
        if let Some(reason) = meaning::doubt_from_name(input) {
            return Some(reason);
        }
        if !self.may_point_at(input) {
            return None;
        }
        let mut subjects = self.subjects.iter();
        subjects.find_map(|subject| subject.doubt_about(input))
    }
}

/// An article without its listings, if they can do nothing where they stand.
fn prose_of(input: &Candidate) -> Option<Candidate> {
    let article = Article::parse(&input.text)?;
    let is_contained = article.listings.iter().all(|it| data::is_contained(it));
    is_contained.then(|| Candidate {
        text: article.prose,
        ..input.clone()
    })
}

/// The inputs, less the further readings of decoded binary data. Those run its stretches of text
/// together, and the first reading has all of its bytes.
fn without_second_readings<'a, 'b>(
    inputs: &'b [Replayed<'a>],
) -> impl Iterator<Item = &'b Replayed<'a>> {
    let source = |input: &'a Candidate| (input.root, &input.name, &input.decodings);
    let binary = inputs
        .iter()
        .filter(|it| decoded_binary(it.input).is_some());
    let binary: HashSet<_> = binary.map(|it| source(it.input)).collect();
    let is_judged = move |it: &&'b Replayed<'a>| {
        it.input.bytes.is_some() || !binary.contains(&source(it.input))
    };
    inputs.iter().filter(is_judged)
}

/// All of the bytes that a guess decoded, if they are no text.
fn decoded_binary(input: &Candidate) -> Option<Cow<'_, str>> {
    let whole = String::from_utf8_lossy(input.bytes.as_deref()?);
    (!is_certain(input) && data::is_binary(&whole)).then_some(whole)
}

fn has_shape_of_data(input: &Candidate) -> bool {
    if let Some(whole) = decoded_binary(input) {
        return data::is_document_of_data(&whole);
    }
    let is_whole_body = input.location.as_str() == "body" && input.kind != InputKind::Name;
    if input.role == Role::Document || (is_whole_body && data::is_binary(&input.text)) {
        data::is_document_of_data(&input.text)
    } else {
        data::is_data(&input.text)
    }
}

/// Whether it is a piece of the path that is data with the slash before it, as `/Items('a')` is.
fn is_record_in_path(input: &Candidate) -> bool {
    let is_piece = input.kind == InputKind::Overlap && input.location.as_str().starts_with("path");
    is_piece && data::starts_with_record(&input.text) && data::is_data(&format!("/{}", input.text))
}

/// Whether it is what a token happens to decode to, and not something that was encoded.
fn is_chance_decoding(input: &Candidate) -> bool {
    if is_certain(input) || input.decodings.last() == Some(&"json") {
        return false;
    }
    let is_printable = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let is_clean_text = input.bytes.is_none()
        && input.text.len() >= SHORTEST_DELIBERATE_TEXT
        && input.text.bytes().all(is_printable);
    let whole = decoded_binary(input);
    !is_clean_text && !data::has_words(whole.as_deref().unwrap_or(&input.text))
}

/// Whether no guess was needed to reach it.
fn is_certain(input: &Candidate) -> bool {
    let mut decodings = input.decodings.iter();
    decodings.all(|decoding| CERTAIN_DECODINGS.contains(decoding))
}
