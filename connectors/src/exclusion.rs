//! Drafts of Core Rule Set exclusions, each for one rule, host, route and parameter.

use std::ops::Range;

use sentinelsandbox_model::{Judgement, Location, RedactedAlert};
use sha2::{Digest, Sha256};

pub use self::RuleSite as Place;
use crate::record::class;

/// The rule ids that ModSecurity leaves to each installation, of which a draft takes one.
const LOCAL_IDS: Range<u32> = 10_000..100_000;
/// The collections from which a draft may exclude one variable.
const EXCLUDABLE: [&str; 3] = ["ARGS", "REQUEST_COOKIES", "REQUEST_HEADERS"];

/// A WAF rule, and where in an application it fired. What the log does not give is empty.
pub struct RuleSite {
    /// The rule's id.
    pub rule: String,
    /// The host that the request addressed.
    pub host: String,
    /// The request's path.
    pub route: String,
    /// The variable that matched, as ModSecurity names it.
    pub target: String,
}

impl RuleSite {
    /// Where the rule of a judged alert fired.
    pub fn of(alert: &RedactedAlert, judgement: &Judgement) -> Self {
        let target = match (alert.matched.as_slice(), &judgement.comparison) {
            ([], None) => String::new(),
            // The verdict shows the input that acted, or that most looks like the rule's class.
            ([], Some(shown)) => {
                let input = Location::parse(&shown.parameter);
                input.dotted_as_variable().as_modsecurity_variable()
            }
            ([matched], _) => Location::parse(matched).as_modsecurity_variable(),
            (several, _) => several.join(", "),
        };
        Self {
            rule: alert.rule_id.clone().unwrap_or_default(),
            host: alert.host.clone().unwrap_or_default(),
            route: alert.path.clone().unwrap_or_default(),
            target,
        }
    }

    /// The ModSecurity rule that excludes this site, or why there is none.
    ///
    /// Every part comes from a request. So one that could be anything but a literal in a rule is
    /// refused, and never escaped.
    pub fn exclusion(&self) -> Result<String, &'static str> {
        let Self {
            rule,
            host,
            route,
            target,
        } = self;
        if !is_crs_id(rule) {
            return Err("The rule is not one of the Core Rule Set's.");
        }
        if class::only_totals(rule) {
            return Err(
                "The rule only adds up the scores of others. Excluding it would switch the WAF off.",
            );
        }
        if !is_plain(host, "-.:") || !is_plain_route(route) {
            return Err("The host or route is not logged, or is not plain enough to go in a rule.");
        }
        if !is_one_plain_variable(target) {
            return Err(
                "The log does not name one plain parameter, so an exclusion could not be narrow.",
            );
        }
        let id = self.draft_id();
        Ok(format!(
            "SecRule REQUEST_FILENAME \"@streq {route}\" \
             \"id:{id},phase:1,pass,t:none,nolog,chain\"\n    \
             SecRule REQUEST_HEADERS:Host \"@streq {host}\" \
             \"t:none,ctl:ruleRemoveTargetById={rule};{target}\""
        ))
    }

    /// The id of the drafted rule, which is always the same for the same site.
    fn draft_id(&self) -> u32 {
        let site = format!("{} {} {} {}", self.rule, self.host, self.route, self.target);
        let digest = Sha256::digest(site);
        let number = u32::from_be_bytes([0, digest[0], digest[1], digest[2]]);
        LOCAL_IDS.start + number % (LOCAL_IDS.end - LOCAL_IDS.start)
    }
}

fn is_crs_id(id: &str) -> bool {
    id.len() == 6 && id.starts_with('9') && id.chars().all(|c| c.is_ascii_digit())
}

fn is_plain_route(route: &str) -> bool {
    route.starts_with('/') && is_plain(route, "/-._~") && !route.contains("..")
}

fn is_one_plain_variable(target: &str) -> bool {
    let location = Location::parse(target);
    EXCLUDABLE.contains(&location.collection())
        && location
            .variable_name()
            .is_some_and(|name| is_plain(name, "-._"))
}

/// Whether a text is not empty, and holds only letters, digits and this punctuation.
fn is_plain(text: &str, punctuation: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site([rule, host, route, target]: [&str; 4]) -> RuleSite {
        RuleSite {
            rule: rule.to_owned(),
            host: host.to_owned(),
            route: route.to_owned(),
            target: target.to_owned(),
        }
    }

    #[test]
    fn no_part_of_a_request_can_widen_or_leave_its_rule() {
        let plain = ["942100", "shop.example.com", "/search", "ARGS:q"];
        assert!(
            site(plain)
                .exclusion()
                .unwrap()
                .ends_with("ctl:ruleRemoveTargetById=942100;ARGS:q\"")
        );
        for position in 0..plain.len() {
            for addition in [
                "\"",
                "'",
                "\n",
                " x",
                ",ctl:ruleEngine=Off",
                "%{tx.0}",
                "\\",
                ";ARGS",
                "|ARGS",
                "…",
            ] {
                let changed = format!("{}{addition}", plain[position]);
                let mut parts = plain;
                parts[position] = &changed;
                assert!(site(parts).exclusion().is_err(), "{changed}");
            }
        }
        assert!(
            site(["949110", plain[1], plain[2], plain[3]])
                .exclusion()
                .is_err()
        );
        assert!(
            site([plain[0], plain[1], plain[2], "ARGS:/./"])
                .exclusion()
                .is_err()
        );
        assert!(
            site([plain[0], plain[1], plain[2], "ARGS"])
                .exclusion()
                .is_err()
        );
    }
}
