//! Values that nobody wrote: random tokens, generated passwords and binary data.

use crate::policy::pattern::pattern;

const SHORTEST_TOKEN: usize = 6;
/// Random text has a run of letters that reads as a word about once in this many characters.
const CHARACTERS_PER_CHANCE_WORD: usize = 40;
/// Text is binary if more than one of this many characters is a control character or was not UTF-8.
const CHARACTERS_PER_ODD_ONE: usize = 16;
const SHORTEST_BINARY: usize = 16;
const SHORTEST_READABLE_STRETCH: usize = 12;

/// Whether it is random characters, punctuation among them.
///
/// Code has names and repeats its marks. Random text changes case all the time, and has neither.
pub fn is_token(text: &str) -> bool {
    let bytes = text.as_bytes();
    if bytes.len() < SHORTEST_TOKEN || !bytes.iter().all(u8::is_ascii_graphic) {
        return false;
    }
    let count = |test: fn(&u8) -> bool| bytes.iter().filter(|byte| test(byte)).count();
    let (upper, lower) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let is_mixed = upper.min(lower) * 8 >= bytes.len();
    let is_mostly_letters = count(u8::is_ascii_alphanumeric) * 2 > bytes.len();
    if !is_mixed || !is_mostly_letters {
        return false;
    }
    // Some services pad base64 with brackets. With nothing after them, they hold no argument.
    if pattern!(r"^[[:alnum:]*-]{20,}(\({1,2}|\){1,2})$").is_match(text) {
        return true;
    }
    let words = pattern!("[A-Z]?[a-z]{4,}|[A-Z]{5,}")
        .find_iter(text)
        .count();
    let has_syntax = pattern!(
        r#"[A-Za-z_]{3}\((\)|['"$][^()]*\)|[[:word:]]+\))|[$#%{]\{[[:word:].*]+\}|^-|://"#
    );
    words <= bytes.len() / CHARACTERS_PER_CHANCE_WORD && !has_syntax.is_match(text)
}

/// Whether it has two words, or one long one. What is decoded by chance seldom has.
pub fn has_words(text: &str) -> bool {
    pattern!("(?s)[a-z]{7}|[a-z]{4}[^a-z].*[a-z]{4}").is_match(text)
}

/// Whether it is bytes that were never text.
pub fn is_binary(text: &str) -> bool {
    let odd = text.chars().filter(|c| is_odd(*c)).count();
    text.len() >= SHORTEST_BINARY && odd > 2 && odd * CHARACTERS_PER_ODD_ONE > text.chars().count()
}

/// The stretches of binary data that can be read.
pub fn readable_stretches(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| is_odd(c) || !c.is_ascii())
        .filter(|stretch| stretch.len() >= SHORTEST_READABLE_STRETCH)
}

fn is_odd(character: char) -> bool {
    character == char::REPLACEMENT_CHARACTER
        || (character.is_control() && !"\t\r\n".contains(character))
}
