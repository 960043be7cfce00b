//! An alert's inputs: each field of its request, and all that can be decoded or unpacked from one.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use sentinelsandbox_protocol::replay::Role;

use super::candidate::{Candidate, JOINED};
use super::decoders::Decodings;
use super::field::{Field, InputKind, MOST_INPUT_BYTES, MOST_INPUTS, descend};
use super::text::Source;
use super::{certificate, decoders, form, framing, joined, json, markup, nested_xml, request};
use crate::alert::Alert;

/// The most encodings and containers that may be wrapped around one input.
pub const DEEPEST_WRAPPING: usize = 12;

/// Why not all of an alert's inputs were found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// There are more than [`MOST_INPUTS`] of them or of levels of nesting, or they have too much text.
    TooMany,
    /// One is wrapped more deeply than [`DEEPEST_WRAPPING`].
    TooDeep,
}

/// The inputs of one alert.
pub struct Inputs {
    /// The inputs as the request gives them, followed by all that can be decoded from those.
    pub candidates: Vec<Candidate>,
    /// Why the search stopped early, if it did. The candidates are then those found so far.
    pub overflow: Option<Overflow>,
}

impl Inputs {
    /// Finds every input of an alert.
    pub fn of(alert: &Alert) -> Self {
        Self::within(alert, MOST_INPUT_BYTES).0
    }

    /// The same inputs as [`of`](Self::of) finds, if that takes no more than this many bytes.
    pub fn if_under(alert: &Alert, most_bytes: usize) -> Option<Self> {
        let (inputs, left_to_inflate) = Self::within(alert, most_bytes);
        let may_lack_room = inputs.overflow == Some(Overflow::TooMany) || left_to_inflate == 0;
        (!may_lack_room).then_some(inputs)
    }

    /// The inputs, and how many more bytes could have been inflated.
    fn within(alert: &Alert, most_bytes: usize) -> (Self, usize) {
        let fields = request::fields(alert, most_bytes);
        // Empty fields count too: the readers stop at the limit, so an attack could follow them.
        let is_cut_short = fields.len() > MOST_INPUTS;

        let mut candidates = Vec::new();
        for field in fields {
            if !field.input.text.is_empty() && candidates.len() <= MOST_INPUTS {
                candidates.push(Candidate::from_field(field, candidates.len()));
            }
        }
        let mut room_to_inflate = most_bytes;
        let overflow = if is_cut_short {
            Some(Overflow::TooMany)
        } else {
            unwrap_all(&mut candidates, most_bytes, &mut room_to_inflate)
                .and_then(|()| add_joined(&mut candidates, most_bytes))
                .err()
        };
        let inputs = Self {
            candidates,
            overflow,
        };
        (inputs, room_to_inflate)
    }
}

fn bytes_of(candidates: &[Candidate]) -> usize {
    candidates.iter().map(|input| input.text.len()).sum()
}

/// Appends all that can be unwrapped from the candidates, the shallowest first.
fn unwrap_all(
    candidates: &mut Vec<Candidate>,
    most_bytes: usize,
    room_to_inflate: &mut usize,
) -> Result<(), Overflow> {
    // The hash has a random key, so nobody can choose two inputs that it takes for one.
    let hasher = RandomState::new();
    let mut seen = HashSet::new();
    let mut bytes = bytes_of(candidates);
    let mut next = 0;
    while let Some(outer) = candidates.get(next) {
        if candidates.len() > MOST_INPUTS || bytes > most_bytes {
            return Err(Overflow::TooMany);
        }
        if outer.decodings.len() > DEEPEST_WRAPPING {
            return Err(Overflow::TooDeep);
        }
        let found = if let Some((format, fields)) = framing::open(outer) {
            let values = inside(outer, format, fields)?;
            candidates[next].role = Role::Framing;
            values
        } else {
            let (found, is_sealed) = unwrap_once(outer, room_to_inflate)?;
            candidates[next].is_sealed = is_sealed;
            found
        };
        for inner in found {
            let identity = (inner.root, inner.role, &inner.name, &inner.text);
            if !inner.text.is_empty() && seen.insert(hasher.hash_one(identity)) {
                bytes += inner.text.len();
                candidates.push(inner);
            }
        }
        next += 1;
    }
    Ok(())
}

/// Appends each value that leaves something open, joined to its neighbours.
fn add_joined(candidates: &mut Vec<Candidate>, most_bytes: usize) -> Result<(), Overflow> {
    let mut found = Vec::new();
    let mut bytes = bytes_of(candidates);
    for (position, input) in joined::joinings(candidates) {
        bytes += input.text.len();
        let root = candidates.len() + found.len();
        if root >= MOST_INPUTS || bytes > most_bytes {
            return Err(Overflow::TooMany);
        }
        let first = &candidates[position];
        let field = Field::value("", &first.name, input).overlapping();
        // It is its own root, since it is not made of one field's text alone.
        found.push(Candidate {
            root,
            ..first.inner(&[JOINED], field)
        });
    }
    candidates.extend(found);
    Ok(())
}

/// What one more decoding, or one more container, makes of a candidate, and whether it is sealed.
fn unwrap_once(outer: &Candidate, room: &mut usize) -> Result<(Vec<Candidate>, bool), Overflow> {
    let source = Source::new(&outer.text, outer.bytes.as_deref());
    let mut whole = Decodings::of(&source, room);
    // An uploaded archive is a file, for the file analyser to open.
    if outer.role != Role::Document {
        whole.add_unpacked(&source);
    }
    certificate::drop_run_together_text(&outer.name, &mut whole);
    let is_sealed_whole = whole.is_sealed;
    let mut has_sealed_stretch = false;
    let is_encoded_whole = whole.results.iter().any(|(steps, _)| steps[0] == "base64");
    let mut found = decoded(outer, whole, outer.role);

    if outer.role != Role::Document {
        let place = outer.location.as_str();
        let is_parameter = place.starts_with("query") || place.starts_with("body");
        let (container, fields) = contents(&source, is_parameter);
        // A `+` that was read as a space has cut its stretch in two.
        let has_cut_stretches = outer.decodings.contains(&"plus");
        if fields.is_empty() && !is_encoded_whole && !has_cut_stretches {
            let stretches = Decodings::of_stretches(&outer.text, room);
            has_sealed_stretch = stretches.is_sealed;
            // What a cookie or a link carries along is not fetched. What a parameter does may be.
            let is_fetched = is_parameter && !outer.text.contains("://");
            let role = if is_fetched {
                outer.role
            } else {
                Role::Routing
            };
            found.extend(decoded(outer, stretches, role));
        }
        found.extend(inside(outer, container, fields)?);
    }
    for mut address in inside(outer, "markup", markup::addresses(&outer.text))? {
        // A renderer fetches it, wherever the markup came from.
        address.role = Role::Value;
        found.push(address);
    }
    // One reading of the whole may find damage where another opens the same bytes.
    let is_opened = found
        .iter()
        .any(|inner| inner.decodings.last() == Some(&decoders::INFLATE));
    Ok((found, has_sealed_stretch || is_sealed_whole && !is_opened))
}

/// The candidates for what was decoded from one.
fn decoded(outer: &Candidate, decodings: Decodings, role: Role) -> Vec<Candidate> {
    let mut found = Vec::new();
    for (steps, input) in decodings.results {
        let mut field = Field::value("", &outer.name, input).with_role(role);
        field.kind = outer.kind;
        found.push(outer.inner(&steps, field));
    }
    found
}

/// The candidates for the fields that a container holds.
fn inside(
    outer: &Candidate,
    container: &'static str,
    fields: Vec<Field>,
) -> Result<Vec<Candidate>, Overflow> {
    if fields.len() > MOST_INPUTS {
        return Err(Overflow::TooMany);
    }
    let mut found = Vec::new();
    for mut field in fields {
        field.name = descend(&outer.name, &format!(".{}", field.name));
        if outer.role == Role::Routing && field.role == Role::Value {
            field.role = Role::Routing;
        }
        found.push(outer.inner(&[container], field));
    }
    Ok(found)
}

/// The format and the fields of a value that is itself a document.
fn contents(source: &Source, is_parameter: bool) -> (&'static str, Vec<Field>) {
    let text = source.text();
    if json::looks_like(text) {
        let (fields, _) = json::fields(text, source);
        return ("json", fields);
    }
    if text.trim_start().starts_with('<') {
        return ("xml", nested_xml::fields(text, source));
    }
    if let Some(parts) = decoders::jwt_parts(text) {
        let mut fields = Vec::new();
        for part in &parts {
            let (found, _) = json::fields(&part.text, &part.source());
            fields.extend(found);
        }
        // With no algorithm it is no token, but signed JSON that the application reads.
        if is_parameter && !fields.iter().any(|field| field.name == "alg") {
            return ("jwt", fields);
        }
        return ("jwt", never_fetched(fields));
    }
    let mut fields = match form::query_in(text) {
        Some(query) => form::fields(query, source, false),
        None => Vec::new(),
    };
    fields.retain(|field| field.kind != InputKind::Overlap);
    ("query", never_fetched(fields))
}

/// Marks fields whose addresses an application does not fetch: those in a token's claims or a
/// link's query.
fn never_fetched(mut fields: Vec<Field>) -> Vec<Field> {
    for field in &mut fields {
        field.role = Role::Routing;
    }
    fields
}

#[cfg(test)]
mod tests;
