//! Tells a bracket that is glued to a word, as in `file(s)`, from a call.

use super::idioms;
use super::place::Place;
use crate::policy::pattern::pattern;

/// Words that take brackets in the notations that carry data: a REST filter, CSS and a sum.
const NOTATIONS: [&str; 45] = [
    "eq",
    "ne",
    "gt",
    "ge",
    "gte",
    "lt",
    "le",
    "lte",
    "in",
    "and",
    "or",
    "not",
    "equals",
    "contains",
    "startswith",
    "endswith",
    "substringof",
    "tolower",
    "toupper",
    "year",
    "month",
    "day",
    "any",
    "all",
    "rgb",
    "rgba",
    "hsl",
    "hsla",
    "url",
    "calc",
    "var",
    "translate",
    "rotate",
    "scale",
    "matrix",
    "gradient",
    "bezier",
    "child",
    "type",
    "sum",
    "avg",
    "min",
    "max",
    "asc",
    "desc",
];

/// Whether the bracket at this place, which follows a word, opens a remark or a known notation.
pub fn is_remark_or_notation(place: Place) -> bool {
    let name = place.name_before();
    if !name
        .bytes()
        .any(|byte| byte.is_ascii_alphabetic() || byte == b'_')
    {
        return true;
    }
    let lead = &place.before[..place.before.len() - name.len()];
    if is_member(lead) {
        return is_file_copy(place);
    }
    if is_notation(name) {
        return true;
    }
    let (inside, rest) = place.after.split_once(')').unwrap_or((place.after, ""));
    let is_words = !inside.trim().is_empty() && !inside.contains(|c| "'\"`$\\{[<>|*".contains(c));
    let is_statement = rest.starts_with(';') && !inside.contains(' ') && is_function_name(name);
    is_words && !is_statement && (!is_function_name(name) || is_remark(place, inside))
}

/// Whether all of the text is one call, whatever its name and its arguments.
pub fn is_bare_call(text: &str) -> bool {
    let call = pattern!(r"(?s)^[\s[:punct:]]*([A-Za-z_$][[:word:].$]*)\((.*)\)[\s[:punct:]]*$");
    call.captures(&idioms::as_words(text))
        .is_some_and(|found| !is_notation(&found[1]) && !is_word_ending(&found[2]))
}

fn is_notation(name: &str) -> bool {
    NOTATIONS
        .iter()
        .any(|known| known.eq_ignore_ascii_case(name))
}

/// Whether the name that follows this text belongs to an object or a class.
fn is_member(lead: &str) -> bool {
    pattern!(r#"[A-Za-z_)\]'"][0-9]*(\??\.|::|->)$"#).is_match(lead)
}

/// `report.final(2).pdf`.
fn is_file_copy(place: Place) -> bool {
    pattern!(r"^[0-9]{1,2}\)\.[[:alnum:]]{2,4}$").is_match(place.after)
}

/// Whether it is spelled as functions are, and not as names and titles are.
fn is_function_name(name: &str) -> bool {
    name.len() > 2 && name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
}

/// A plural's ending, a list of fields to return, a copy's number, or an aside in a sentence.
fn is_remark(place: Place, inside: &str) -> bool {
    let is_field_list =
        pattern!(r"^[A-Za-z_/]+[(,][[:word:],/(]+$").is_match(inside) && inside.contains(',');
    let is_in_sentence = pattern!(r"(\p{L}[,.]? \p{L}+)$").is_match(place.before);
    is_word_ending(inside)
        || is_field_list
        || is_file_copy(place)
        || is_in_sentence
        || !inside.is_ascii()
}

fn is_word_ending(inside: &str) -> bool {
    ["s", "es", "e", "n", "en", "in", "a"].contains(&inside)
}
