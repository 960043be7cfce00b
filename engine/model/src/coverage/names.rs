//! Whether a request has the argument or the cookie that a WAF says it matched.
//!
//! Each WAF has its own spelling of a name, so names are compared by their words: `user[id]` is
//! `user.id`.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;

use crate::alert::{Alert, Part};
use crate::inputs::{self, InputKind};

/// The names that one logged request holds.
pub struct LoggedNames {
    /// The words of each name, with the part that it is in.
    names: HashSet<(Part, Vec<String>)>,
    /// Every word of the keys of a JSON or XML body.
    document_words: HashSet<String>,
}

impl LoggedNames {
    pub fn of(alert: &Alert) -> Self {
        let body = alert.request.as_ref().and_then(|it| it.body.as_deref());
        let is_document = body.is_some_and(|body| body.trim_start().starts_with(['{', '[', '<']));
        let mut logged = Self {
            names: HashSet::new(),
            document_words: HashSet::new(),
        };
        for field in inputs::request::fields(alert, inputs::MOST_INPUT_BYTES) {
            let part = match field.path.split(['.', '[']).next() {
                Some("query") => Part::Query,
                Some("body") => Part::Body,
                Some("cookie") => Part::Headers,
                _ => continue,
            };
            // Some versions of ModSecurity name an upload after its file.
            let name = if field.kind == InputKind::Name || field.path.ends_with("@filename") {
                words_of(&field.input.text)
            } else {
                words_of(&field.name)
            };
            if part == Part::Body && is_document {
                logged.document_words.extend(name.iter().cloned());
            }
            logged.names.insert((part, name));
        }
        logged
    }

    /// Whether this part has the name. A name with no words, such as `/*`, stands for any.
    pub fn has(&self, part: Part, name: &str) -> bool {
        let words = words_of(name);
        if words.is_empty() {
            return true;
        }
        if part == Part::Body && !self.document_words.is_empty() {
            let mut keys = words.iter().filter(|word| !is_added_by_a_waf(word));
            if keys.all(|key| self.document_words.contains(key)) {
                return true;
            }
        }
        self.names.contains(&(part, words))
    }
}

fn words_of(name: &str) -> Vec<String> {
    let name = percent_decode_str(name).decode_utf8_lossy().to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty());
    words.map(str::to_owned).collect()
}

/// Whether a WAF may put this word in the way to a document's key, as in `json.items.array_0.id`.
fn is_added_by_a_waf(word: &str) -> bool {
    matches!(word, "json" | "array") || word.bytes().all(|byte| byte.is_ascii_digit())
}
