//! Short, fixed uses of punctuation that are data as a whole.

use std::borrow::Cow;

use regex::Captures;

use crate::policy::pattern::pattern;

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
            // A product's version or home page. No language takes either as an argument.
            r"\((([A-Za-z][[:word:]-]*/v?|v)[0-9]+(\.[0-9]+){2,}|[0-9]+\.[0-9]+\.[0-9]+|[+ ]https?://[[:word:]./-]+)\)",
            // A wiki's title, with the sense that it is meant in.
            r"(^|/)[A-Z][[:word:]]*[[:alnum:]]_\([[:word:]-]+\)",
            // A shape on a map.
            r"(MULTI)?(POINT|LINESTRING|POLYGON) ?\({1,3}-?[0-9.]+ -?[0-9.]+(\)*, ?\(*-?[0-9.]+ -?[0-9.]+)*\){1,3}",
            // A mention of a person or a channel in a chat.
            r"<[@#][A-Z][A-Z0-9]{2,}(\|[[:word:]-]+)?>",
            // The line that opens or closes a block of code in Markdown. What it holds is still checked.
            r"(?m:^```[a-z]*\r?$)",
            // The character set of a header's parameter.
            r"\*=(?i:utf-8)''",
            // The origin of a page that an app has bundled.
            r"^file://$",
            // A list of numbers and tokens in JSON, which a serialiser may have put between quotes.
            r#"\[([0-9]+|"[[:word:]-]+")(,([0-9]+|null|"[[:word:]-]+"))+\]"#,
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
