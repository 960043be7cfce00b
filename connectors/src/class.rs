//! The attack class that a WAF's rule id or wording stands for.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};
use sentinelsandbox_engine::Rule;

/// By the start of a Core Rule Set id, the longest first. 949 and 980 only total the score.
const CRS: [(&str, &str); 17] = [
    ("93110", "ssrf"),
    ("93411", "ssrf"),
    ("93412", "ssrf"),
    ("93419", "ssrf"),
    ("93314", "lfi"),
    ("93320", "lfi"),
    ("913", "scanner"),
    ("920", "protocol"),
    ("921", "protocol"),
    ("930", "path_traversal"),
    ("931", "remote_inclusion"),
    ("932", "cmdi"),
    ("933", "code_injection"),
    ("934", "code_injection"),
    ("941", "xss"),
    ("942", "sqli"),
    ("944", "java"),
];

const WORDS: [(&str, &str); 13] = [
    ("nosql", r"nosql|mongo"),
    ("sqli", r"sql"),
    ("xss", r"xss|cross.?site.?script"),
    ("java", r"log4|jndi|java\b|struts|ognl"),
    ("ssrf", r"ssrf|server.?side.?request|ec2metadata"),
    ("path_traversal", r"traversal"),
    ("remote_inclusion", r"rfi(\b|_)|remote.?file.?inclu"),
    ("lfi", r"lfi(\b|_)|file.?inclu"),
    (
        "cmdi",
        r"cmdi|(\b|_)rce(\b|_)|command.?(inj|exec)|shell.?(inj|command)",
    ),
    ("graphql", r"graphql"),
    ("jwt", r"jwt"),
    ("oauth_redirect", r"oauth|open.?redirect"),
    ("xxe", r"xxe|external.?entit"),
];

/// The class of a Core Rule Set id, alone or inside a longer name.
pub fn of_rule_id(id: &str) -> Option<&'static str> {
    static CRS_ID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|[^0-9])(9[0-9]{5})(?:$|[^0-9])").expect("a valid pattern")
    });
    let number = CRS_ID.captures(id)?.get(1)?.as_str();
    CRS.iter()
        .find(|(start, _)| number.starts_with(start))
        .map(|(_, class)| *class)
}

/// Whether a rule only totals the score of others. Akamai calls such a rule an anomaly.
pub fn only_totals(id: &str) -> bool {
    let number = id.rsplit('-').next().unwrap_or(id);
    let is_crs_total = number.len() == 6
        && ["949", "9591", "980", "98120"]
            .iter()
            .any(|start| number.starts_with(start));
    is_crs_total || id.ends_with("-ANOMALY")
}

/// The class that a rule's name, tag or message speaks of.
pub fn of_words(words: &str) -> Option<&'static str> {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(
            WORDS.map(|(_, pattern)| format!("(?i-u:{})", pattern.replace(".?", "[ _-]?"))),
        )
        .expect("valid patterns")
    });
    PATTERNS
        .matches(words)
        .iter()
        .next()
        .map(|position| WORDS[position].0)
}

/// Gives a rule the name of the SIEM's rule, and that name's class, where the log gave none.
pub fn fall_back_on(rule: &mut Rule, name: Option<String>) {
    rule.class = rule
        .class
        .take()
        .or_else(|| of_words(name.as_deref()?).map(str::to_owned));
    rule.name = rule.name.take().or(name);
}

/// Of the classes of all the rules that one request tripped, the commonest that has a fixture, or else the first.
pub fn prevailing<'a>(classes: &[&'a str]) -> Option<&'a str> {
    let has_fixture = |class: &str| {
        sentinelsandbox_engine::contracts()
            .iter()
            .any(|contract| contract.class == class)
    };
    classes
        .iter()
        .rev()
        .max_by_key(|class| {
            (
                has_fixture(class),
                classes.iter().filter(|other| other == class).count(),
            )
        })
        .copied()
}

/// Whether a class says what an input might do, and not only that the client or its request is odd.
pub fn is_attack(class: &str) -> bool {
    !["protocol", "scanner"].contains(&class)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_words_give_a_class_and_scores_give_none() {
        assert_eq!(
            of_rule_id("Microsoft_DefaultRuleSet-2.1-SQLI-942100"),
            Some("sqli")
        );
        assert_eq!(of_rule_id("949110").or(of_rule_id("19421001")), None);
        assert_eq!(of_words("CrossSiteScripting_BODY"), Some("xss"));
        assert_eq!(of_words("Illegal resource access"), None);
        assert_eq!(
            prevailing(&["protocol", "protocol", "xss", "sqli"]),
            Some("xss")
        );
    }
}
