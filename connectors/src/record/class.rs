//! The attack class of a WAF's rule, and of a request that tripped several rules.

use std::cmp::Reverse;

use sentinelsandbox_model::Rule;
pub use sentinelsandbox_model::only_totals;
use sentinelsandbox_protocol::classes::has_fixture;
pub use sentinelsandbox_protocol::classes::{is_attack, of_rule_id, of_words};

/// Gives a rule the name of the SIEM's rule, and that name's class, where the log gave none.
pub fn fall_back_on(rule: &mut Rule, name: Option<String>) {
    let Some(name) = name else { return };
    if rule.class.is_none() {
        rule.class = of_words(&name).map(str::to_owned);
    }
    if rule.name.is_none() {
        rule.name = Some(name);
    }
}

/// The class that stands for all the rules that one request tripped.
///
/// A class that has a fixture comes before one that has none, then the commonest, then the first.
pub fn prevailing<'a>(classes: &[&'a str]) -> Option<&'a str> {
    let count = |class: &str| classes.iter().filter(|other| **other == class).count();
    classes
        .iter()
        .copied()
        .min_by_key(|class| Reverse((has_fixture(class), count(class))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_is_told_from_a_detection() {
        for id in [
            "949110",
            "Microsoft_DefaultRuleSet-2.1-BLOCKING-949110",
            "XSS-ANOMALY",
        ] {
            assert!(only_totals(id), "{id}");
        }
        for id in ["942100", "9491100", "ANOMALY"] {
            assert!(!only_totals(id), "{id}");
        }
    }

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
