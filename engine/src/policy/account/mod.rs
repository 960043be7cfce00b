//! Decides whether every input of an alert is accounted for.
//!
//! An input that had no effect may still be an attack on something that no fixture runs. It is
//! accounted for only if it is recognised as data, or if a real interpreter read it harmlessly.
//! That holds for every input, wherever the WAF points: its label only adds to what is doubted.

mod ambiguity;
mod code;
mod commands;
mod excess;
mod files;
mod graphql;
mod meaning;
mod probe;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashSet;

use sentinelsandbox_model::inputs::{Candidate, InputKind};
use sentinelsandbox_model::{Alert, Location};
use sentinelsandbox_protocol::replay::{Binding, Role};

use self::meaning::Subject;
use super::data;
use super::labels::class_named_by;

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

/// Why an input is not accounted for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unaccounted {
    /// It has none of the shapes of data.
    NotData,
    CommandLine,
    /// It is a call, a placeholder or a statement, under a rule about the language that runs those.
    Code,
    /// It names a class for a deserialiser to make.
    ClassName,
    /// It names a file that a site keeps private, or would run.
    File,
    /// The path itself may be the attack.
    Probe,
    /// The inputs have more punctuation than there is time to check.
    TooMuch,
    /// It repeats or nests so much that its size may be the attack.
    Excess,
    /// Two servers may read the headers as different requests.
    Ambiguous,
}

impl Unaccounted {
    /// A sentence for a verdict. It holds no text from the request.
    pub fn summary(self) -> &'static str {
        match self {
            Self::NotData => {
                "Nothing had an effect, but an input is not recognised as data, and no interpreter read it harmlessly."
            }
            Self::CommandLine => {
                "Nothing had an effect, but an input may be a command line, which the application could run as it is."
            }
            Self::Code => {
                "Nothing had an effect, but an input is code that could act on what the application defines."
            }
            Self::ClassName => {
                "Nothing had an effect, but an input names a class, which the application could load."
            }
            Self::File => {
                "Nothing had an effect, but an input names a file that a site would keep private or run."
            }
            Self::TooMuch => "Nothing had an effect, but the inputs are too long to check as data.",
            Self::Excess => {
                "Nothing had an effect, but the request repeats or nests so much that its size may be the attack."
            }
            Self::Ambiguous => {
                "Nothing had an effect, but the headers disagree on the request's length or host."
            }
            Self::Probe => {
                "Nothing had an effect, but the path itself may be the attack, and only the application knows what it serves there."
            }
        }
    }
}

/// What an alert says of its inputs, beside their text.
pub struct Accusation {
    /// What the rules that fired are about.
    subjects: Vec<Subject>,
    /// The places that they matched. Empty if the log does not say.
    matched: Vec<Location<'static>>,
    is_route_mirrored: bool,
    /// Whether the request asks the server to store its body at its path.
    is_put: bool,
    has_query: bool,
    /// What is wrong with the request as a whole, whatever its inputs are one by one.
    doubt_about_whole: Option<(Unaccounted, Option<Candidate>)>,
}

/// An input of a plan, with what is known of it.
pub struct Replayed<'a> {
    pub input: &'a Candidate,
    pub binding: Option<&'a Binding>,
    pub ran_harmlessly: bool,
}

impl Accusation {
    /// `likely_class` stands in for the label of a rule that names no class.
    pub fn new(
        alert: &Alert,
        inputs: &[&Candidate],
        likely_class: Option<&str>,
        is_route_mirrored: bool,
    ) -> Self {
        let rule = &alert.rule;
        let labels = rule.class.iter().chain(&rule.other_classes);
        let classes = labels
            .filter_map(|label| class_named_by(label))
            .chain(likely_class.map(str::to_owned));
        let request = alert.request.as_ref();
        let method = request.and_then(|request| request.method.as_deref());
        let query = request.and_then(|request| request.query.as_deref());
        Self {
            subjects: classes.filter_map(|class| Subject::of(&class)).collect(),
            matched: rule.matched.iter().cloned().map(Location::parse).collect(),
            is_route_mirrored,
            doubt_about_whole: doubt_about_whole(alert, inputs),
            has_query: query.is_some_and(|query| !query.is_empty()),
            is_put: method.is_some_and(|method| method.eq_ignore_ascii_case("PUT")),
        }
    }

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

    /// Whether a rule may have matched this input. Logs spell names in many ways, so only headers
    /// and cookies are ever ruled out, and only by a log that names other places.
    fn may_point_at(&self, input: &Candidate) -> bool {
        let place = input.location.as_str();
        let is_in_headers = place.starts_with("header") || place.starts_with("cookie");
        let is_elsewhere = |matched: &Location| {
            matched.collection_mentions(&["arg", "query", "body", "path", "uri", "url"])
        };
        !is_in_headers || self.matched.is_empty() || !self.matched.iter().all(is_elsewhere)
    }
}

/// Why the request may be an attack even if each of its inputs is data, with the input that shows it.
fn doubt_about_whole(
    alert: &Alert,
    inputs: &[&Candidate],
) -> Option<(Unaccounted, Option<Candidate>)> {
    if let Some(input) = excess::first_excessive(inputs) {
        return Some((Unaccounted::Excess, Some(input.clone())));
    }
    let request = alert.request.as_ref()?;
    if request.body.as_deref().is_some_and(excess::nests_deeply) {
        return Some((Unaccounted::Excess, None));
    }
    ambiguity::has_ambiguous_headers(request).then_some((Unaccounted::Ambiguous, None))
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
