//! The WAF's label: its own word for the class of an attack. A label is a hint, and may be any text.

use sentinelsandbox_model::Rule;

/// Labels that say only that the WAF did not know. Unlike other labels with no fixture, they do not
/// keep an alert from being cleared.
const VAGUE_LABELS: [&str; 7] = [
    "", "unknown", "other", "generic", "anomaly", "attack", "none",
];
const LONGEST_CODE: usize = 32;

/// The classes of all the rules that fired. Each counts, so that a decoy which trips one rule cannot
/// hide another.
pub fn labelled_classes(rule: &Rule) -> impl Iterator<Item = String> {
    let labels = rule.class.iter().chain(&rule.other_classes);
    labels.filter_map(|label| class_named_by(label))
}

/// The class that a label names, in lower case. `None` if the label is vague.
pub fn class_named_by(label: &str) -> Option<String> {
    let class = label.to_lowercase();
    if VAGUE_LABELS.contains(&class.as_str()) {
        return None;
    }
    Some(class)
}

/// A sender's or a sandbox's own word for a class, made safe to repeat in a verdict.
pub fn as_code(class: &str) -> String {
    if class.len() <= LONGEST_CODE && is_plain_word(class) {
        class.to_owned()
    } else {
        "unknown".to_owned()
    }
}

/// Whether the text has only ASCII letters, digits, `_` and `-`.
pub fn is_plain_word(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vague_label_names_no_class() {
        assert_eq!(class_named_by("Anomaly"), None);
        assert_eq!(class_named_by(""), None);
        assert_eq!(class_named_by("XXE").as_deref(), Some("xxe"));
    }

    #[test]
    fn only_a_short_plain_word_is_repeated() {
        assert_eq!(as_code("code_injection"), "code_injection");
        assert_eq!(as_code("see http://a.example"), "unknown");
        assert_eq!(as_code(&"a".repeat(LONGEST_CODE + 1)), "unknown");
    }
}
