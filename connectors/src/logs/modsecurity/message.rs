//! One rule's message: a sentence, then tags such as `[id "942100"]`. A client's text can imitate both.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::logs::entry::Hit;
use crate::logs::pattern;
use crate::logs::wire::unescaped;

/// The shortest length at which any version cuts a rule's data, not always with a mark.
const DATA_LIMIT: usize = 200;
const MOST_NAMES: usize = 8;

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"\[(file|line|id|rev|msg|data|severity|ver|maturity|accuracy|tag|hostname|uri|unique_id|ref) ""#,
    )
});
/// How versions 3 and 2 name the variable in their sentence.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?s)against variable `(.+?)' \(Value: `(.*?)(?:' \)\s*)?$| at ([A-Z_]{2,}(?::.*?)?) ?\.+(?: |$)",
    )
});
static FOUND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r" found within ([A-Z_]{2,}(?::.*?)??)(?:: |:$|$)"));
static CUT_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r" \([0-9]+ characters omitted\)$"));

pub struct Message<'a> {
    sentence: &'a str,
    tags: Vec<(&'a str, &'a str)>,
}

impl<'a> Message<'a> {
    pub fn parse(text: &'a str) -> Self {
        let openings: Vec<_> = TAG.find_iter(text).collect();
        let ends = openings
            .iter()
            .skip(1)
            .map(|next| next.start())
            .chain([text.len()]);
        let tags = openings.iter().zip(ends).map(|(opening, end)| {
            let value = &text[opening.end()..end];
            let name = opening.as_str().trim_matches(['[', ' ', '"']);
            (
                name,
                value.rsplit_once("\"]").map_or(value, |(value, _)| value),
            )
        });
        Self {
            sentence: &text[..openings.first().map_or(text.len(), |first| first.start())],
            tags: tags.collect(),
        }
    }

    /// The last such tag: a client's text comes before the tags that it would imitate.
    pub fn tag(&self, name: &str) -> Option<&'a str> {
        self.tags
            .iter()
            .rev()
            .find(|(key, value)| *key == name && !value.is_empty())
            .map(|(_, value)| *value)
    }

    /// Whether a tag repeats that the logger writes once.
    pub fn is_ambiguous(&self) -> bool {
        let mut seen = HashSet::new();
        self.tags
            .iter()
            .any(|(name, _)| *name != "tag" && !seen.insert(name))
    }

    pub fn is_denial(&self) -> bool {
        self.sentence.trim_start().starts_with("Access denied")
    }

    pub fn hit(&self) -> Hit {
        let labels: Vec<_> = self
            .tags
            .iter()
            .filter(|(name, _)| *name == "tag")
            .map(|(_, label)| (*label).to_owned())
            .collect();
        let mut hit = Hit::new(
            self.tag("id").map(str::to_owned),
            self.tag("msg").map(unescaped),
            &labels,
        );
        // Version 3 once left backslashes as they were, so there only `\x` is an escape.
        let is_v3 = self.tags.iter().any(|(name, _)| *name == "ref");
        let plain = |text: &str| {
            if is_v3 {
                hex_unescaped(text)
            } else {
                unescaped(text)
            }
        };
        locate(
            &mut hit,
            &plain(self.sentence),
            &plain(self.tag("data").unwrap_or_default()),
        );
        if self.is_ambiguous() || has_several_variables(self.tag("ref").unwrap_or_default()) {
            hit.doubt();
        }
        hit
    }
}

/// Notes every variable that a rule's sentence and data name. An imitation can then only add to what must be whole.
pub fn locate(hit: &mut Hit, sentence: &str, data: &str) {
    let uncut = |value: &str| CUT_MARK.replace(value, "").into_owned();
    let mut note = |variable: &str, value: Option<&str>| {
        let variable = variable.trim_start_matches("MATCHED_VARS:");
        // These hold a copy of some other variable.
        let is_copy = variable.starts_with("TX:") || variable.starts_with("MATCHED_VAR");
        if !is_copy {
            hit.found(
                variable,
                value
                    .map(uncut)
                    .filter(|_| !variable.starts_with("RESPONSE_")),
            );
        }
        !is_copy
    };
    let mut is_quoted = false;
    for found in FOUND.captures_iter(data).take(MOST_NAMES) {
        is_quoted |= note(&found[1], Some(&data[found.get_match().end()..]));
    }
    let is_named = NAMED.captures(sentence).is_some_and(|named| {
        let value = named
            .get(2)
            .map(|value| value.as_str())
            .filter(|_| !is_quoted);
        named
            .get(1)
            .or(named.get(3))
            .is_some_and(|variable| note(variable.as_str(), value))
    });
    // The cut may have taken the real name and left an imitation.
    if (!is_named && data.len() >= DATA_LIMIT) || FOUND.find_iter(data).count() > MOST_NAMES {
        hit.doubt();
    }
}

/// Version 3 names only the last variable that a rule matched, but lists the offset of each, as in `o0,8v290,31`.
fn has_several_variables(reference: &str) -> bool {
    let offsets = reference
        .split('v')
        .skip(1)
        .filter_map(|rest| rest.split_once(',')?.0.parse::<u32>().ok());
    offsets.collect::<HashSet<_>>().len() > 1
}

fn hex_unescaped(text: &str) -> String {
    unescaped(&text.replace('\\', r"\\").replace(r"\\x", r"\x"))
}
