//! Where data has each mark other than a quote or a bracket.

use super::place::{Place, is_word, marks_in};
use crate::policy::pattern::pattern;

/// The most kinds of operator in one unbroken run of marks. Code can be written with no letters.
const MOST_KINDS_IN_A_RUN: usize = 3;

/// Whether each such mark stands where data has it.
pub fn are_ordinary(text: &str) -> bool {
    marks_in(text).all(is_ordinary)
        && !has_run_of_operators(text)
        && !ends_with_comment(text)
        && !has_special_name(text)
}

fn is_ordinary(place: Place) -> bool {
    match place.mark {
        b'.' | b',' | b':' | b';' | b'?' | b'+' | b'-' | b'/' => true,
        b'@' | b'#' | b'%' | b'~' | b'^' | b'&' | b'|' => true,
        // These have modules of their own.
        b'\'' | b'"' | b'(' | b')' | b'[' | b']' | b'{' | b'}' => true,
        b'!' => is_exclamation(place),
        b'$' => is_currency_or_separator(place),
        b'*' => is_star(place),
        b'=' => is_between_name_and_value(place),
        b'<' => is_less_than(place),
        b'>' => is_greater_than(place),
        b'\\' => is_folder_separator_or_escape(place),
        b'`' => is_apostrophe_or_code_span(place),
        _control => is_noise_in_a_token(place),
    }
}

/// A control character that ends and escapes nothing, beside a long run of random characters.
fn is_noise_in_a_token(place: Place) -> bool {
    let token = pattern!("[[:alnum:]]{20}");
    !b"\0\x08\x0b\x0c\x1a\x1b".contains(&place.mark)
        && (token.is_match(place.before) || token.is_match(place.after))
}

/// Anything but the start of a YAML tag, `!!name` or `!package.Class`.
fn is_exclamation(place: Place) -> bool {
    let starts_word = place.left() == b' ';
    let tag = pattern!(r"^(![a-z]|[A-Za-z][[:word:]]*(\.[[:word:]]+)*\.[A-Z][a-z])");
    !(starts_word && tag.is_match(place.after))
}

/// `$5`, `US$ 5`, `ctl00$name` or `$top`, but no variable that is expanded, assigned or opened.
fn is_currency_or_separator(place: Place) -> bool {
    if place.precedes(b"{([@*#!?'")
        || place.after.starts_with("IFS")
        || place.before.ends_with("::")
    {
        return false;
    }
    let is_variable = !is_word(place.left()) && !place.follows(b"?&");
    let is_used = pattern!(r"^[A-Za-z_][[:word:]]*(\s+=|\s*[(\[;]|->|\.[[:word:]]+\()");
    !(is_variable && is_used.is_match(place.after))
}

/// Emphasis, a product or a wildcard, but no comment that stands in for a space.
fn is_star(place: Place) -> bool {
    let opens_comment = place.follows(b"/") && (place.precedes(b"!") || is_glued_comment(place));
    !opens_comment
}

fn is_glued_comment(place: Place) -> bool {
    pattern!(r"^[[:word:]]*\*/[[:word:](]").is_match(place.after)
}

/// `name=value`, a sum's result or base64's padding, but no comparison.
fn is_between_name_and_value(place: Place) -> bool {
    if place.follows(b"=!") && !place.precedes(b"=") {
        let operand = place.before.trim_end_matches(['=', '!']);
        let is_padding = pattern!(r"[[:alnum:]+/_ -]{10}[AQgw]$").is_match(operand);
        let is_rule = place.before.ends_with("===");
        let has_right_side = pattern!(r#"^\s*[[:word:]]|^\s*['"][[:word:]]"#).is_match(place.after);
        return is_padding || is_rule || !has_right_side;
    }
    let is_condition = pattern!(r"(?i)[\s)](or|and|where|having|when)[\s(]+[[:word:].]+\s*$");
    !(place.before.contains(' ') && is_condition.is_match(place.before) && is_constant(place))
}

/// Whether what stands before the mark is a number, or is repeated after it.
fn is_constant(place: Place) -> bool {
    let left = place.before.split_whitespace().next_back().unwrap_or("");
    let right = place.after.split_whitespace().next().unwrap_or("");
    left == right || left.bytes().all(|byte| byte.is_ascii_digit())
}

/// A comparison, an arrow, or brackets around words. Whole tags have been taken out already.
fn is_less_than(place: Place) -> bool {
    if place.right().is_ascii_alphabetic() {
        let inside = place.after.split('>').next().unwrap_or_default();
        return !inside.contains(['=', '"', '`']);
    }
    // A browser's stack trace has `outer/<@file` for a function with no name.
    let is_in_stack_trace = place.follows(b"/<") && pattern!("^[/<]*@http").is_match(place.after);
    is_in_stack_trace || !place.precedes(b"?%!#$/(@&")
}

/// A comparison, an arrow or a step in a menu, but no redirection and no function's body.
fn is_greater_than(place: Place) -> bool {
    let next = place.after.trim_start();
    let is_redirection = pattern!(r"^(&[0-9]|/[a-z]+/)").is_match(next);
    let is_function = place.follows(b"=-") && next.starts_with('{');
    !is_redirection && !is_function && !place.follows(b"%?")
}

/// `Scans\2025`, or an escaped character.
fn is_folder_separator_or_escape(place: Place) -> bool {
    let is_command = pattern!(r"^[A-Za-z]{3,}[{\[]").is_match(place.after);
    let is_octal = pattern!(r"^[0-7]{2,3}\\[0-7]{2}").is_match(place.after);
    if is_command || is_octal {
        return false;
    }
    let folder = place.before.trim_end_matches('\\');
    let is_in_path =
        folder.bytes().next_back().is_some_and(is_word) || folder.ends_with([':', ')']);
    let is_escape = pattern!(r#"^\\*(["'/,.:;()\[\]*_-]|[nrt]|u[[:xdigit:]]{4})"#);
    is_in_path || (is_escape.is_match(place.after) && !folder.ends_with('/'))
}

/// A backtick in place of an apostrophe. Those around a word in a sentence are an idiom.
fn is_apostrophe_or_code_span(place: Place) -> bool {
    let is_alone = !place.before.contains('`') && !place.after.contains('`');
    let is_contraction = pattern!(r"^[a-z]{1,2}(\s|$)").is_match(place.after);
    is_word(place.left()) && (is_alone || is_contraction)
}

fn has_run_of_operators(text: &str) -> bool {
    let runs = text
        .as_bytes()
        .split(|byte| is_word(*byte) || byte.is_ascii_whitespace());
    runs.filter(|run| run.len() > MOST_KINDS_IN_A_RUN)
        .any(|run| {
            let kinds = b"([{!+$^~|&;*<@".iter().filter(|kind| run.contains(kind));
            kinds.count() > MOST_KINDS_IN_A_RUN
        })
}

/// Whether it ends by commenting out whatever a program would put after it.
fn ends_with_comment(text: &str) -> bool {
    let after_statement = pattern!(r"[;)]\s*(--[\s-]*|#|//|/\*)\s*$");
    let after_words = pattern!(r"[[:word:];] +[[:word:]@.]+ ?(--( -)?|/\*) ?$");
    let is_encoded =
        !text.contains([';', '(', ')', '\'']) && !text.starts_with(|c: char| c.is_ascii_digit());
    after_statement.is_match(text) || (!is_encoded && after_words.is_match(text))
}

/// Whether it steps to or from an attribute such as Python's `__class__`.
fn has_special_name(text: &str) -> bool {
    text.contains("__")
        && pattern!(r"[.\[]__[a-z]+__|__[a-z]+__[\[(]|^__[a-z]+__\.[a-z_]{3}").is_match(text)
}
