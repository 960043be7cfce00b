//! Where data has quotes: in pairs, inside words, and after a measure.
//!
//! An injection starts by closing a string that it did not open, so the test is of what follows a
//! quote that has no partner before it.

use super::place::{Place, is_word, marks_in};
use crate::policy::pattern::pattern;

/// Whether each quote stands where data has one.
pub fn are_ordinary(text: &str) -> bool {
    b"'\""
        .iter()
        .all(|quote| are_ordinary_of_kind(text, *quote))
}

fn are_ordinary_of_kind(text: &str, quote: u8) -> bool {
    if !text.as_bytes().contains(&quote) {
        return true;
    }
    let mut is_open = false;
    for place in marks_in(text).filter(|place| place.mark == quote) {
        if is_operand(place) {
            return false;
        }
        if is_word(place.left()) && is_word(place.right()) {
            continue;
        }
        if is_open {
            is_open = false;
        } else if opens_quotation(place) {
            is_open = true;
        } else if !is_lone_quote_of_prose(place) {
            return false;
        }
    }
    true
}

/// Whether a string is compared, joined to another, or has a method called on it.
fn is_operand(place: Place) -> bool {
    let operator = pattern!(r#"^(\s*(=|!=|<>|\|\||&&|\+)+\s*['"][[:word:]]|\.[[:word:]]+[(\[])"#);
    operator.is_match(place.after) && !place.follows(b"=:,")
}

fn opens_quotation(place: Place) -> bool {
    if place.before.trim().is_empty() {
        // At the very start, a quote may as well close the string that the value is put in.
        let starts_words =
            pattern!(r#"^([[:word:]]|[^\x00-\x7f]|[+$#-]?[0-9]|[/.*@<{\[]+[[:word:]]|["']$)"#);
        return starts_words.is_match(place.after) && !continues_as_condition(place);
    }
    place.follows(b" ([{<=:,;/|-+*~!\\\"'>&_")
        || (!place.left().is_ascii() && !place.precedes(b" ;)"))
}

/// A possessive, a dropped letter, feet or inches, or the end of a quotation that was cut.
fn is_lone_quote_of_prose(place: Place) -> bool {
    let adds_an_attribute = pattern!(r"^(\s+[A-Za-z-]+){1,3}=").is_match(place.after);
    if adds_an_attribute || continues_as_condition(place) {
        return false;
    }
    let words_go_on =
        pattern!(r"^[.,!?:]*(\s*$|\s+(- |& )?[(\[]?([[:word:]]|[^\x00-\x7f]))|^[^\x00-\x7f]");
    let measures_go_on = pattern!(r#"^(\s*[-+x*/|,]\s*[0-9]|\)(\s*$|[.,]? [A-Z])|["'](\s|$))"#);
    words_go_on.is_match(place.after)
        || (place.left().is_ascii_digit() && measures_go_on.is_match(place.after))
}

/// Whether a logical operator follows, with something other than words to work on.
fn continues_as_condition(place: Place) -> bool {
    let condition = pattern!(
        r#"(?i)^\s*(or|and|xor|not|like|in|is)(\s*['"(]|\s+(not\s+)?([[:word:].@]+\s*([=<>(!]|like\s|is\s)|(true|false|[0-9]+)\s*($|(or|and)\s)))"#
    );
    condition.is_match(place.after)
}
