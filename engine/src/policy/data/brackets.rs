//! Where data has brackets: around an aside, an index or a list.

use super::calls;
use super::place::{Place, is_word, marks_in};
use crate::policy::pattern::pattern;

/// Whether each bracket stands where data has one.
pub fn are_ordinary(text: &str) -> bool {
    let mut open = 0_usize;
    for place in marks_in(text) {
        let is_ordinary = match place.mark {
            b'(' => is_aside(place),
            b'[' => is_index_or_list(place),
            b'{' => is_group(place),
            b')' | b']' | b'}' => open > 0 || is_lone_closer_of_prose(place),
            _ => continue,
        };
        if !is_ordinary {
            return false;
        }
        open = match place.mark {
            b'(' | b'[' | b'{' => open + 1,
            _ => open.saturating_sub(1),
        };
    }
    true
}

fn is_aside(place: Place) -> bool {
    match place.left() {
        // A paragraph's number, or a second aside of plain words.
        b')' => pattern!(r"^([[:word:] .,/-]|[^\x00-\x7f])+\)").is_match(place.after),
        // A link in Markdown.
        b']' => {
            pattern!(r"^(https?:|mailto:|\.{0,2}/|#|[[:word:]/-]+\.[a-z])").is_match(place.after)
        }
        b'@' | b'%' | b'#' => place.before.len() > 1 && !place.after.contains(['"', '\'', '*']),
        left if is_word(left) => calls::is_remark_or_notation(place),
        _ => !is_expression(place),
    }
}

/// Whether the brackets start with a variable, a query, or arguments that are code's alone.
fn is_expression(place: Place) -> bool {
    let start =
        pattern!(r"(?i)^\s*([#$][a-z_]+\s*[=.]|select\s.*\sfrom\s|[|&]\s*\(|[a-z]+=\*|\)\s*[{=-])");
    let is_spaced_call = pattern!(r"[[:word:]]\.[a-z_][[:word:]]+\s+$").is_match(place.before)
        && place.precedes(b"'\")");
    start.is_match(place.after) || is_spaced_call
}

fn is_index_or_list(place: Place) -> bool {
    if is_word(place.left()) || place.follows(b")]") {
        // A form's `a[b][0]`, and not a key that is quoted or worked out.
        return !place.precedes(b"'\"$@#(`");
    }
    !pattern!(r"^\[?[%#=$][ A-Za-z{(]").is_match(place.after) || place.after.starts_with("$ ")
}

/// Braces around words, a list or fields. Placeholders have been taken out already.
fn is_group(place: Place) -> bool {
    let is_template_tag = place.follows(b"#@%*~{") || place.precedes(b"%#$!@=*/");
    let is_block = place.before.trim_end().ends_with(')') && place.after.contains([';', '=']);
    let is_statement = pattern!(r"^[^}:]*;|^[^}]*[0-9]\s*\*\s*[0-9]").is_match(place.after);
    let is_format_field =
        pattern!(r"^[[:word:]]+(\.[A-Za-z_][[:word:]]*)+\}").is_match(place.after);
    !is_template_tag && !is_block && !is_statement && !is_format_field
}

/// The bracket after a list's number, or at the end of words whose start was cut.
fn is_lone_closer_of_prose(place: Place) -> bool {
    let words_go_on = pattern!(r"^\)*[.,!?:]?(\s*$|\s+([[:word:]]|[^\x00-\x7f]))|^[^\x00-\x7f]");
    let is_condition = pattern!(r"(?i)^\)*\s*(or|and|union)[\s(]");
    words_go_on.is_match(place.after) && !is_condition.is_match(place.after)
}
