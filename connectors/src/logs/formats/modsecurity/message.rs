//! One rule's message: a sentence, and then tags such as `[id "942100"]`.
//!
//! The sentence and the tags quote a client's text, which can imitate both.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::variables::note_variables;
use crate::logs::hit::RuleHit;
use crate::record::{Decoder, escapes, pattern};

/// A pattern for the start of any tag of a message, up to its value.
pub const TAG_START: &str = r#"\[(file|line|id|rev|msg|data|severity|ver|maturity|accuracy|tag|hostname|uri|unique_id|ref) ""#;

static TAG_OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(TAG_START));

/// A message, divided into its sentence and its tags. Both still have their escapes.
pub struct RuleMessage<'a> {
    sentence: &'a str,
    tags: Vec<(&'a str, &'a str)>,
}

impl<'a> RuleMessage<'a> {
    /// Divides a message. A value may hold quotes and brackets, so it runs to the next tag.
    pub fn parse(text: &'a str) -> Self {
        let mut openings = TAG_OPENING.find_iter(text).peekable();
        let sentence_end = openings.peek().map_or(text.len(), |first| first.start());
        let mut tags = Vec::new();
        while let Some(opening) = openings.next() {
            let end = openings.peek().map_or(text.len(), |next| next.start());
            let name = opening.as_str().trim_matches(['[', ' ', '"']);
            let rest = &text[opening.end()..end];
            let value_end = rest.rfind("\"]").unwrap_or(rest.len());
            tags.push((name, &rest[..value_end]));
        }
        Self {
            sentence: &text[..sentence_end],
            tags,
        }
    }

    /// The last value of a tag. A client's text comes before the tags that it would imitate.
    pub fn tag(&self, name: &str) -> Option<&'a str> {
        self.values(name).filter(|value| !value.is_empty()).last()
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.tags
            .iter()
            .filter(move |(key, _)| *key == name)
            .map(|(_, value)| *value)
    }

    /// Whether a tag repeats that the logger writes once, so that a client must have imitated it.
    pub fn has_imitated_tag(&self) -> bool {
        let mut seen = HashSet::new();
        self.tags
            .iter()
            .any(|(name, _)| *name != "tag" && !seen.insert(name))
    }

    /// Whether the rule stopped the request before it reached the application.
    pub fn is_denial(&self) -> bool {
        self.sentence.trim_start().starts_with("Access denied")
            && !names_a_late_phase(self.sentence)
    }

    /// The rule that fired, and what it matched.
    pub fn hit(&self, decoder: Decoder) -> RuleHit {
        let id = self.tag("id").map(str::to_owned);
        let name = self
            .tag("msg")
            .map(|name| escapes::unescaped(name, decoder));
        let labels: Vec<_> = self.values("tag").map(str::to_owned).collect();
        let mut hit = RuleHit::new(id, name, &labels);

        // Some releases of version 3 leave backslashes as they are, so only `\x` is an escape.
        let is_version_3 = self.values("ref").next().is_some();
        let unescaped = if is_version_3 {
            escapes::hex_unescaped
        } else {
            escapes::unescaped
        };
        let sentence = unescaped(self.sentence, decoder);
        let data = unescaped(self.tag("data").unwrap_or_default(), decoder);
        note_variables(&mut hit, &sentence, &data);

        if self.has_imitated_tag() || self.tag("ref").is_some_and(lists_several_variables) {
            hit.note_unknown_match();
        }
        hit
    }
}

/// Whether the first phase that a text names is one of the response's.
pub fn names_a_late_phase(text: &str) -> bool {
    let phase = text.split_once("(phase ").map(|(_, rest)| rest);
    phase.is_some_and(|phase| phase.starts_with(['3', '4', '5']))
}

/// Whether a `ref` tag shows that the rule matched more than one variable.
///
/// Version 3 names only the last variable, but lists the offset of each after a `v`.
fn lists_several_variables(reference: &str) -> bool {
    let mut offsets = HashSet::new();
    for variable in reference.split('v').skip(1) {
        if let Some((offset, _length)) = variable.split_once(',')
            && let Ok(offset) = offset.parse::<u32>()
        {
            offsets.insert(offset);
        }
    }
    offsets.len() > 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_told_apart_by_their_offsets() {
        assert!(lists_several_variables("o0,8v290,31o0,8v12,9"));
        assert!(!lists_several_variables("o0,8v290,31o9,2v290,31"));
    }

    #[test]
    fn only_a_tag_that_is_written_once_can_be_imitated() {
        assert!(RuleMessage::parse(r#"x [id "1"] [id "2"]"#).has_imitated_tag());
        assert!(!RuleMessage::parse(r#"x [id "1"] [tag "a"] [tag "b"]"#).has_imitated_tag());
    }
}
