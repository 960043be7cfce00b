//! Shortens stored verdicts, most of whose text is the same in all of them.
//!
//! Each known phrase is stored as a mark and a letter. JSON escapes the mark, so a verdict never holds
//! one itself, and a row from before a phrase was known reads back unchanged. Unlike a compressor,
//! this leaves an input's own text plain, where a search of the database can show that it is gone.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

const MARK: char = '\u{1}';

/// Stored rows depend on these. Add a phrase under a new letter, and never change or remove one.
const PHRASES: [(char, &str); 26] = [
    (
        'a',
        r#"{"verdict":"NOT_REPRODUCED_IN_FIXTURE","reason":"no_effect","class":"#,
    ),
    (
        'b',
        r#"{"verdict":"SYNTHETIC_REPRODUCTION_SUCCESSFUL","reason":""#,
    ),
    (
        'c',
        r#","summary":"No input had an effect on any fixture, and every control held.""#,
    ),
    ('d', ", and did nothing on the patched control"),
    ('e', "; this effect is modelled, not executed."),
    ('f', r#","evidence":null,"comparison":{"parameter":""#),
    ('g', r#"","context":""#),
    ('h', r#"","interpreter":""#),
    ('i', r#"","vulnerable":{"built":""#),
    ('j', r#""},"control":{"built":""#),
    ('k', r#"","result":""#),
    ('l', "SELECT name FROM products WHERE "),
    ('m', r#" AND listed = 1","result":"ran, and returned "#),
    ('n', r#""}},"missing":[],"#),
    ('o', r#","mirror":null,"versions":{"fixture":""#),
    ('p', r#"","policy":""#),
    ('q', r#"","runner":""#),
    ('r', r#"","image":"sha256:"#),
    ('s', r#"},"isolation":""#),
    (
        't',
        "\",\"limitation\":\"Synthetic reproduction is triage evidence, not proof about production. The input ran \
         against deliberately vulnerable fixtures and never against your application, which may be safe from an \
         input that acted here, or vulnerable in a way that no fixture models.\"",
    ),
    (
        'u',
        r#"{"_type":"https://in-toto.io/Statement/v1","subject":[{"name":"input","digest":{"sha256":""#,
    ),
    ('v', r#""}},{"name":"verdict.json","digest":{"sha256":""#),
    (
        'w',
        r#""}}],"predicateType":"urn:sentinelsandbox:evidence:v1","predicate":{"job":""#,
    ),
    ('x', r#"","decided_at":""#),
    (
        'y',
        r#"","verdict":"NOT_REPRODUCED_IN_FIXTURE","versions":{"fixture":""#,
    ),
    (
        'z',
        r#"","verdict":"SYNTHETIC_REPRODUCTION_SUCCESSFUL","versions":{"fixture":""#,
    ),
];

/// Finds every phrase in one pass.
static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(PHRASES.map(|(_, phrase)| phrase))
        .expect("the phrases are few and short")
});

/// JSON text as it is stored.
pub fn shorten(json: &str) -> String {
    let mut stored = String::new();
    FINDER.replace_all_with(json, &mut stored, |found, _, stored| {
        let (letter, _) = PHRASES[found.pattern().as_usize()];
        stored.extend([MARK, letter]);
        true
    });
    stored
}

/// The text that was stored, byte for byte. An unknown letter keeps its mark, and so fails as JSON.
pub fn restore(stored: &str) -> String {
    let mut pieces = stored.split(MARK);
    let mut json = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = PHRASES
            .iter()
            .find_map(|(letter, phrase)| Some((phrase, piece.strip_prefix(*letter)?)));
        match known {
            Some((phrase, rest)) => json.extend([phrase, rest]),
            None => {
                json.push(MARK);
                json.push_str(piece);
            }
        }
    }
    json
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_engine::LIMITATION;
    use serde_json::{Value, json};

    use super::*;
    use crate::support::digest::sha256;

    #[test]
    fn any_json_comes_back_as_it_was() {
        let planted = format!("{MARK}a{MARK}{MARK}é {}", PHRASES[3].1);
        let verdict = json!({"input": planted, "isolation": "docker", "limitation": LIMITATION});
        let json = verdict.to_string();
        let stored = shorten(&json);
        assert!(stored.len() < json.len() - LIMITATION.len(), "{stored}");
        assert_eq!(restore(&stored), json);
        assert_eq!(restore(&json), json);
    }

    #[test]
    fn stored_letters_keep_their_meaning() {
        let stored: String = ('a'..='z').flat_map(|letter| [MARK, letter]).collect();
        assert_eq!(
            sha256(restore(&stored).as_bytes()),
            "06fab539522f101311d44eb75ec38254357ebe296dacef91c794fb4368dbce29"
        );
    }

    #[test]
    fn an_unknown_letter_is_damage() {
        assert!(serde_json::from_str::<Value>(&restore(&format!("\"{MARK}?\""))).is_err());
    }
}
