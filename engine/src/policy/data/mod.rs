//! Recognises data: text that is a value to every program that might read it.
//!
//! This is an allow-list. Letters and digits of any script are data. Each mark of punctuation is
//! data only where prose, addresses, names and lists put it, so the syntax of a language that
//! nobody here has thought of is not recognised.
//!
//! It runs only after the fixtures have found no effect. What is data in shape and still acts, such
//! as `a; id` or `../../x`, is theirs to find.

mod brackets;
mod calls;
mod idioms;
mod json;
mod listings;
mod marks;
mod markup;
mod opaque;
mod place;
mod quotes;
mod references;
#[cfg(test)]
mod tests;

pub use calls::is_bare_call;
pub use idioms::starts_with_record;
pub use listings::is_contained;
pub use markup::has_tags;
pub use opaque::{has_words, is_binary};
pub use references::{is_class_name, is_system_file};

/// Whether a name or value is data.
///
/// A JSON document counts as framing, since each of its names and values is an input of its own.
pub fn is_data(text: &str) -> bool {
    if let Some(inner) = json::unescaped(text) {
        return holds_only(&inner, is_text);
    }
    json::is_framing(text) || opaque::is_token(text) || is_text(text)
}

/// Whether a file or a whole body is data. Nothing has opened it, so its values are checked here.
pub fn is_document_of_data(text: &str) -> bool {
    if is_binary(text) {
        return opaque::readable_stretches(text).all(is_stretch_of_data);
    }
    holds_only(text, is_data)
}

/// Whether the text passes a test or, if it is a JSON document, each of its strings does.
fn holds_only(text: &str, test: fn(&str) -> bool) -> bool {
    match json::strings(text) {
        Some(strings) => strings.iter().all(|string| test(string)),
        None => test(text),
    }
}

/// Whether text from among binary data is data. Its ends may be bytes that only happen to print.
fn is_stretch_of_data(stretch: &str) -> bool {
    let stretch = stretch.trim_matches(|c: char| !c.is_alphanumeric());
    !references::has_class_name(stretch) && (!has_words(stretch) || is_data(stretch))
}

/// Whether it is plain text, or markup that runs nothing around plain text.
fn is_text(text: &str) -> bool {
    if !text.contains('<') {
        return is_plain_text(text);
    }
    let is_value = |text: &str| holds_only(text, is_plain_text);
    markup::texts_in(text).is_some_and(|texts| texts.iter().all(|text| is_value(text)))
}

/// Whether every mark in it stands where data has that mark.
fn is_plain_text(text: &str) -> bool {
    if text
        .bytes()
        .all(|byte| place::is_word(byte) && byte != b'_')
    {
        return true;
    }
    let text = idioms::as_words(text);
    references::are_ordinary(&text)
        && marks::are_ordinary(&text)
        && quotes::are_ordinary(&text)
        && brackets::are_ordinary(&text)
}
