//! Short, fixed uses of punctuation that are data as a whole.

use std::borrow::Cow;

use regex::Captures;

use super::pattern;

/// The text with a plain word in place of each idiom.
pub fn as_words(text: &str) -> Cow<'_, str> {
    let idioms = pattern!(
        &[
            // A placeholder. The template fixture has withheld any that asks for too much.
            r"\{\{ ?[#/$.]?[[:word:]][[:word:] .|-]*\}\}",
            r"(?<lead>^|[^[:word:]\[])\$\{[A-Za-z][[:word:].]*\}",
            r"%\([a-z_]+\)[sd]|\[%[sdif](:[[:word:]]+)?\]",
            // A character reference. What it stands for is an input of its own.
            r"&(#[0-9]+|#x[[:xdigit:]]+|[a-z]+);",
            // A face, standing alone.
            r"(^|\s)([:;=8][-']?[()\[\]DPp/\\|*]+|>_<|\\o/|<?\([\^>*;T][_.o-][\^<*;T]\)>?)(\s|$)",
            // A currency's code.
            r"\$\([A-Z]{3}\)",
            // A record's key in an OData path.
            r"/[A-Z][A-Za-z]+\('[[:word:]. -]+'\)",
            // A date as .NET writes it in JSON.
            r"/Date\([0-9 +-]+\)/",
            // The made-up brand that browsers list, with any marks between its words.
            r"Not[[:punct:] ]A[[:punct:] ]Brand",
            // A spreadsheet's cell.
            r"\$[A-Z]{1,2}\$[0-9]+",
            // A name set as code between two words of a sentence.
            r"[[:alpha:]][,:]? `[[:word:]./-]+`([.,:]?( [[:alpha:]]|\r?\n)|\.$)",
        ]
        .join("|")
    );
    idioms.replace_all(text, |idiom: &Captures| match idiom.name("lead") {
        Some(lead) => format!("{}W", lead.as_str()),
        None => " W ".to_owned(),
    })
}

/// Whether it starts as OData names a record: `Items(7)` or `Items('a')`.
pub fn starts_with_record(text: &str) -> bool {
    pattern!(r"^([[:word:]./-]*/)?[A-Z][A-Za-z]+\(([0-9]+|'[[:word:]. -]+')\)(/|$)").is_match(text)
}
