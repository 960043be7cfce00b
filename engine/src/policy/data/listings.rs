//! Code that an article can quote without its becoming anything but text.
//!
//! A listing acts in two ways only: by closing a string or a bracket of the program that the whole
//! article is put in, or as a tag of a template. This allows what can do neither.

use crate::policy::pattern::pattern;

/// Whether a listing stays inside whatever holds its article.
pub fn is_contained(listing: &str) -> bool {
    let string = pattern!(r#"'[^'"]*'|"[^'"]*""#);
    let mut strings = string.find_iter(listing).map(|found| found.as_str());
    if !strings.all(|quoted| is_inert_unquoted(&quoted[1..quoted.len() - 1])) {
        return false;
    }
    // Some editors escape an opening bracket, and leave its closing one.
    let code = string.replace_all(listing, "text").replace("&#91;", "[");
    let is_odd = |c: char| "'\"`".contains(c) || (c.is_control() && !c.is_ascii_whitespace());
    !code.contains(is_odd) && has_nested_brackets(&code) && !has_template_tag(&code)
}

/// Whether a string's text would be no call, comparison or logic, were its quotes to close and open
/// another string. After a string, a word is an error unless it is an operator.
fn is_inert_unquoted(text: &str) -> bool {
    let words = pattern!(r"^[[:word:]][[:word:]/#.:@%*, -]*$");
    let word_operator = pattern!(r"(?i)^(or|and|xor|in|is|not|like|if|unless|div|mod)(\W|$)");
    // A path, a pattern or a format. Ruby runs `%x`.
    let one_piece = pattern!(r"^([/#.%]|\*\.)[[:word:]][[:word:]/#.:@%*-]*$");
    text.is_empty()
        || (words.is_match(text) && !word_operator.is_match(text))
        || (one_piece.is_match(text) && !text.contains("%x"))
}

fn has_nested_brackets(code: &str) -> bool {
    let mut expected = Vec::new();
    for character in code.chars() {
        match character {
            '(' => expected.push(')'),
            '[' => expected.push(']'),
            '{' => expected.push('}'),
            ')' | ']' | '}' if expected.pop() != Some(character) => return false,
            _ => {}
        }
    }
    expected.is_empty()
}

/// A brace counts unless it opens a block as programmers write one: after white space or a bracket,
/// and before white space.
fn has_template_tag(code: &str) -> bool {
    let tag = pattern!(
        r"(?x)[^\s(\[]\{ | \{[^\s}] | \[[%\#=\[(]
        # Velocity, Razor, ColdFusion and TeX.
        | [\#@][[:word:]]*\s*\( | \$[[:word:]]+\.[[:word:]]+\( | (^|\s)@[A-Za-z] | \#[[:word:].]+\#
        | \\[A-Za-z]{3}
        # A line that Mako, Pug or Slim runs.
        | (?m:^\s*[%=-]\s)"
    );
    tag.is_match(code)
}
