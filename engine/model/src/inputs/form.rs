//! The names and values of a query or a URL-encoded form.

use std::collections::BTreeMap;

use sentinelsandbox_protocol::replay::Role;

use super::encodings::form_decoded;
use super::field::{Field, MOST_INPUT_BYTES, MOST_INPUTS, MOST_TAILS, cut_short, descend};
use super::text::{InputText, Source};

/// A name of this length may be base64 instead.
const SHORTEST_SIGNED: usize = 16;

/// The fields of a query or form. `was_decoded` says that its log undid the percent-encoding.
pub fn fields(text: &str, source: &Source, was_decoded: bool) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut values_by_name: BTreeMap<String, Vec<InputText>> = BTreeMap::new();
    let pairs = text.split('&').filter(|pair| !pair.is_empty());
    for pair in pairs.take(MOST_INPUTS + 1) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let own_name = source.decoded(without_entity(name, pair), form_decoded);
        let name = source.decoded(name, form_decoded);
        let value = source.decoded(value, form_decoded);
        // An odd name may be no name at all, but the start of a text that holds an `=`.
        if !is_plain_name(&name.text) && pair.contains('=') {
            fields.push(Field::unnamed(source.decoded(pair, form_decoded)).overlapping());
        }
        let values = values_by_name.entry(name.text.clone()).or_default();
        values.push(value.clone());
        fields.push(Field::value(&descend(".", &name.text), &name.text, value));
        fields.push(Field::name("", own_name));
    }
    // ASP.NET joins the values of a repeated name.
    for (name, values) in &values_by_name {
        if values.len() > 1 {
            let joined = joined_by_commas(values);
            fields.push(Field::value(&descend(".", name), name, joined).overlapping());
        }
    }
    if was_decoded {
        let values = possible_values(text);
        if values.iter().map(|value| value.len()).sum::<usize>() > MOST_INPUT_BYTES {
            cut_short(&mut fields);
            return fields;
        }
        for value in values {
            fields.push(Field::unnamed(source.input(value)).overlapping());
        }
    }
    // An `&` may have split markup that a page echoes whole.
    if text.contains('<') && text.contains('&') {
        let whole = Field::unnamed(source.input(text));
        fields.push(whole.overlapping().with_role(Role::Document));
    }
    fields
}

/// A pair's name without the rest of an `&amp;`, which a link copied from markup has for its `&`.
/// The pair is still replayed whole.
fn without_entity<'a>(name: &'a str, pair: &str) -> &'a str {
    let rest = name.trim_start_matches("amp;");
    if pair.contains('=') && is_plain_name(rest) {
        rest
    } else {
        name
    }
}

fn joined_by_commas(values: &[InputText]) -> InputText {
    let mut joined = InputText::default();
    for (position, value) in values.iter().enumerate() {
        if position > 0 {
            joined.push(&",".into());
        }
        joined.push(value);
    }
    joined
}

/// The stretches of a decoded query that may each have been one value. Once a log has decoded it,
/// any `&` or `+` may have been part of a value.
fn possible_values(query: &str) -> Vec<&str> {
    let mut values = Vec::new();
    for (equals, _) in query.match_indices('=').take(MOST_TAILS) {
        let tail = &query[equals + 1..];
        values.push(tail);
        values.push(tail.split('&').next().unwrap_or(tail));
    }
    for (ampersand, _) in query.match_indices('&').skip(1).take(MOST_TAILS) {
        if let Some((_, value)) = query[..ampersand].rsplit_once('=') {
            values.push(value);
        }
    }
    values
}

/// The query of a link, or the text itself if that is a query.
pub fn query_in(text: &str) -> Option<&str> {
    let query = match text.split_once('?') {
        Some((link, query)) if !link.contains(' ') => query,
        _ => text,
    };
    let (name, value) = query.split_once('=')?;
    // Base64 ends with `=` signs that no value follows.
    let rest = value.trim_matches('=');
    // Or only a signature does.
    let is_signed = name.len() >= SHORTEST_SIGNED && rest.starts_with(['.', '|', ':', '~', '-']);
    let has_value = !rest.is_empty() && !is_signed;
    if !name.is_empty() && is_plain_name(name) && has_value {
        Some(query)
    } else {
        None
    }
}

/// Whether this is a name as applications write them, such as `user[0].id`.
pub fn is_plain_name(name: &str) -> bool {
    name.chars()
        .all(|c| c.is_alphanumeric() || "_-.[]$:".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entity_is_no_part_of_a_name() {
        let query = "a=1&amp;id=2&amp;who";
        let found = fields(query, &Source::new(query, None), false);
        let has = |text: &str| found.iter().any(|field| field.input.text == text);
        assert!(has("id") && has("amp;id=2") && has("amp;who"));
        assert!(!has("amp;id"));
    }
}
