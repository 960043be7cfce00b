//! Code that an article can quote without its becoming anything but text.
//!
//! A listing acts in two ways only: by closing a string or a bracket of the program that the whole
//! article is put in, or as a tag of a template. This allows what can do neither.

use super::pattern;

/// Whether a listing stays inside whatever holds its article.
pub fn is_contained(listing: &str) -> bool {
    // Such a string would be no operator and no call, were its quotes to close and open another.
    let plain_string =
        pattern!(r#"'([[:word:]/#.][[:word:]/#.:@ -]*)?'|"([[:word:]/#.][[:word:]/#.:@ -]*)?""#);
    let reads_as_operator =
        pattern!(r"(?i)^.((or|and|xor|in|is|not|like|if|unless|div|mod)(\W|$)|[/#.]\W)");
    let mut strings = plain_string.find_iter(listing);
    if strings.any(|string| reads_as_operator.is_match(string.as_str())) {
        return false;
    }
    let code = plain_string.replace_all(listing, "text");
    let is_odd = |c: char| "'\"`".contains(c) || (c.is_control() && !c.is_ascii_whitespace());
    !code.contains(is_odd) && has_nested_brackets(&code) && !has_template_tag(&code)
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
