//! Drafts of Core Rule Set exclusions, each for one rule, host, route and parameter.

use sentinelsandbox_engine::{Judgement, RedactedAlert};
use sha2::{Digest, Sha256};

use crate::class;

/// ModSecurity leaves the ids below 100,000 to each site.
const LOCAL_IDS: std::ops::Range<u32> = 10_000..100_000;

/// Where a WAF rule fired. A part that the log does not give is empty.
pub struct Place {
    pub rule: String,
    pub host: String,
    pub route: String,
    /// The variable that matched, as ModSecurity names it.
    pub target: String,
}

impl Place {
    pub fn of(alert: &RedactedAlert, judgement: &Judgement) -> Self {
        let target = match alert.matched.as_slice() {
            // The input that acted, or that most looks like the rule's class.
            [] => judgement
                .comparison
                .as_ref()
                .map(|shown| variable(&shown.parameter.replacen('.', ":", 1))),
            [matched] => Some(variable(matched)),
            several => Some(several.join(", ")),
        };
        let [rule, host, route] =
            [&alert.rule_id, &alert.host, &alert.path].map(|part| part.clone().unwrap_or_default());
        Self {
            rule,
            host,
            route,
            target: target.unwrap_or_default(),
        }
    }

    /// The exclusion, or why there is none. Every part comes from a request, so one that could be anything but a
    /// literal in a rule is refused, never escaped.
    pub fn exclusion(&self) -> Result<String, &'static str> {
        let Self {
            rule,
            host,
            route,
            target,
        } = self;
        let is_plain = |text: &str, others: &str| {
            !text.is_empty()
                && text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        if rule.len() != 6 || !rule.starts_with('9') || !rule.chars().all(|c| c.is_ascii_digit()) {
            return Err("The rule is not one of the Core Rule Set's.");
        }
        if class::only_totals(rule) {
            return Err(
                "The rule only adds up the scores of others. Excluding it would switch the WAF off.",
            );
        }
        if !is_plain(host, "-.:")
            || !route.starts_with('/')
            || !is_plain(route, "/-._~")
            || route.contains("..")
        {
            return Err("The host or route is not logged, or is not plain enough to go in a rule.");
        }
        let is_one_variable = target.split_once(':').is_some_and(|(collection, name)| {
            ["ARGS", "REQUEST_COOKIES", "REQUEST_HEADERS"].contains(&collection)
                && is_plain(name, "-._")
        });
        if !is_one_variable {
            return Err(
                "The log does not name one plain parameter, so an exclusion could not be narrow.",
            );
        }
        let digest = Sha256::digest(format!("{rule} {host} {route} {target}"));
        let id = LOCAL_IDS.start
            + u32::from_be_bytes([0, digest[0], digest[1], digest[2]])
                % (LOCAL_IDS.end - LOCAL_IDS.start);
        Ok(format!(
            "SecRule REQUEST_FILENAME \"@streq {route}\" \"id:{id},phase:1,pass,t:none,nolog,chain\"\n    \
             SecRule REQUEST_HEADERS:Host \"@streq {host}\" \"t:none,ctl:ruleRemoveTargetById={rule};{target}\""
        ))
    }
}

/// A log's word for a place, in ModSecurity's words where it has them.
fn variable(matched: &str) -> String {
    let Some((collection, name)) = matched.split_once(':') else {
        return matched.to_owned();
    };
    match collection.to_lowercase().trim_start_matches("request_") {
        "args" | "args_get" | "args_post" | "query" => format!("ARGS:{name}"),
        "cookie" | "cookies" => format!("REQUEST_COOKIES:{name}"),
        "header" | "headers" => format!("REQUEST_HEADERS:{name}"),
        _ => matched.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place([rule, host, route, target]: [&str; 4]) -> Place {
        Place {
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
            place(plain)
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
                assert!(place(parts).exclusion().is_err(), "{changed}");
            }
        }
        assert!(
            place(["949110", plain[1], plain[2], plain[3]])
                .exclusion()
                .is_err()
        );
        assert!(
            place([plain[0], plain[1], plain[2], "ARGS:/./"])
                .exclusion()
                .is_err()
        );
        assert!(
            place([plain[0], plain[1], plain[2], "ARGS"])
                .exclusion()
                .is_err()
        );
    }
}
