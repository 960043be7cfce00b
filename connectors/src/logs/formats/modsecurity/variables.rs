//! Finds which variables a rule matched, in the sentence and the data of its message.
//!
//! A client's text can imitate the words that name a variable. So every name is noted, and an
//! imitation can only add to the parts that must be whole before the alert is cleared.

use std::sync::LazyLock;

use regex::Regex;

use crate::logs::hit::RuleHit;
use crate::record::pattern;

/// The shortest length at which any version cuts a rule's data, not always with a mark.
const DATA_LIMIT: usize = 200;
/// The most variables that are noted from one rule's data.
const MAX_VARIABLES: usize = 8;

/// How a sentence names the variable: version 3 with its value, and version 2 without.
static IN_SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?s)against variable `(?<v3>.+?)' \(Value: `(?<value>.*?)(?:' \)\s*)?$",
        r"| at (?<v2>[A-Z_]{2,}(?::.*?)?) ?\.+(?: |$)",
    ))
});
/// How the Core Rule Set's data names the variable. Its value follows.
static IN_DATA: LazyLock<Regex> =
    LazyLock::new(|| pattern(r" found within (?<variable>[A-Z_]{2,}(?::.*?)??)(?:: |:$|$)"));
/// How the Core Rule Set names a copy after its original, as in `TX:rfi_parameter_ARGS:url`.
static NAMED_COPY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?is)^TX:[a-z0-9_]*?_(?<collection>ARGS|REQUEST_(HEADERS|COOKIES)):(?<name>.+)$")
});
/// What version 3 adds to a value that it has cut.
static CUT_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r" \([0-9]+ characters omitted\)$"));

/// Notes every variable that a rule's sentence and data name, and the values that they quote.
pub fn note_variables(hit: &mut RuleHit, sentence: &str, data: &str) {
    let mut data_quotes_value = false;
    for found in IN_DATA.captures_iter(data).take(MAX_VARIABLES) {
        let value = &data[found.get_match().end()..];
        if let Some(variable) = original_or_note_copy(hit, &found["variable"], Some(value)) {
            note(hit, variable, Some(value));
            data_quotes_value = true;
        }
    }

    match variable_in_sentence(hit, sentence) {
        Some((variable, _)) if data_quotes_value => note(hit, variable, None),
        Some((variable, value)) => note(hit, variable, value),
        // A cut may have taken the real name from the data, and left an imitation.
        None if data.len() >= DATA_LIMIT => return hit.note_unknown_match(),
        None => {}
    }
    if IN_DATA.find_iter(data).count() > MAX_VARIABLES {
        hit.note_unknown_match();
    }
}

/// The variable that a sentence names, and its value if the sentence quotes it.
fn variable_in_sentence<'a>(
    hit: &mut RuleHit,
    sentence: &'a str,
) -> Option<(&'a str, Option<&'a str>)> {
    let found = IN_SENTENCE.captures(sentence)?;
    let variable = found.name("v3").or(found.name("v2"))?;
    let value = found.name("value").map(|value| value.as_str());
    Some((original_or_note_copy(hit, variable.as_str(), value)?, value))
}

/// The variable behind a name. If the name holds a chained rule's copy, it is `None`, and the hit
/// keeps what could lead to the original.
fn original_or_note_copy<'a>(
    hit: &mut RuleHit,
    name: &'a str,
    value: Option<&str>,
) -> Option<&'a str> {
    let name = name.trim_start_matches("MATCHED_VARS:");
    if !name.starts_with("TX:") && !name.starts_with("MATCHED_VAR") {
        return Some(name);
    }
    if let Some(copy) = NAMED_COPY.captures(name) {
        let collection = copy["collection"].to_uppercase();
        hit.copied_from
            .push(format!("{collection}:{}", &copy["name"]));
    } else if let Some(value) = value.filter(|value| !value.is_empty())
        && name.starts_with("MATCHED_VAR")
    {
        hit.copies.push(CUT_MARK.replace(value, "").into_owned());
    }
    None
}

/// Notes one variable. A response's text is no input, so it is not kept for a replay.
fn note(hit: &mut RuleHit, variable: &str, value: Option<&str>) {
    let quote = match value {
        Some(value) if !variable.starts_with("RESPONSE_") => {
            Some(CUT_MARK.replace(value, "").into_owned())
        }
        _ => None,
    };
    hit.note_match(variable, quote);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_match_is_unknown_where_the_data_may_have_lost_its_name() {
        let short = "x found within ARGS:q: x";
        let long = format!("{short}{}", "x".repeat(DATA_LIMIT));
        for (sentence, data, expected) in [
            ("", short, &["ARGS:q"][..]),
            ("", &long, &["ARGS:q", "unknown"]),
            ("Match at ARGS:q. ", &long, &["ARGS:q", "ARGS:q"]),
            ("", "x found within TX:0: x", &[]),
        ] {
            let mut hit = RuleHit::default();
            note_variables(&mut hit, sentence, data);
            assert_eq!(hit.locations, expected, "{sentence} {data}");
        }
    }
}
