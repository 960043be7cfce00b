//! Exclusions in ModSecurity's language.
//!
//! Every part of one comes from a request. So a part that could be anything but a literal in a rule
//! is refused, and never escaped.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use sentinelsandbox_model::Location;
use sentinelsandbox_model::redaction::MASK;
use sentinelsandbox_model::route::{ANY_SEGMENT, ID_PATTERN};
use sha2::{Digest, Sha256};

use super::site::RuleSite;
use crate::record::class;

/// The rule ids that ModSecurity leaves to each installation, of which a draft takes one.
const LOCAL_IDS: Range<u32> = 10_000..100_000;
/// The collections from which a draft may exclude one variable.
const EXCLUDABLE: [&str; 4] = ["ARGS", "ARGS_NAMES", "REQUEST_COOKIES", "REQUEST_HEADERS"];
/// The most exclusions in one rule. Apache refuses a directive of over 8 kB.
const MOST_IN_ONE_RULE: usize = 40;

impl RuleSite {
    /// The ModSecurity rule that excludes this site, or why there is none.
    pub fn exclusion(&self) -> Result<String, &'static str> {
        self.check()?;
        let site = format!("{} {} {} {}", self.rule, self.host, self.route, self.target);
        Ok(rule_text(id_for(&site), &self.host, &self.route, &[self]))
    }

    fn check(&self) -> Result<(), &'static str> {
        if !is_crs_id(&self.rule) && self.rule != Self::ANY_RULE {
            return Err("The rule is not one of the Core Rule Set's.");
        }
        if class::only_totals(&self.rule) {
            return Err(
                "The rule only adds up the scores of others. Excluding it would switch the WAF off.",
            );
        }
        if !is_plain(&self.host, "-.:") || !is_plain_route(&self.route) {
            return Err("The host or route is not logged, or is not plain enough to go in a rule.");
        }
        if !is_one_plain_variable(&self.target) {
            return Err(
                "The log does not name one plain parameter, so an exclusion could not be narrow.",
            );
        }
        Ok(())
    }
}

/// The rules that exclude all of these sites, route by route and each with an id of its own. A site
/// that has no [exclusion](RuleSite::exclusion) is left out.
pub fn file<'a>(sites: impl IntoIterator<Item = &'a RuleSite>) -> String {
    let mut by_route = BTreeMap::<_, BTreeSet<_>>::new();
    for site in sites.into_iter().filter(|site| site.check().is_ok()) {
        // The wide ones get a rule of their own, which is easy to delete.
        let route = (&site.host, &site.route, site.rule == RuleSite::ANY_RULE);
        by_route.entry(route).or_default().insert(site);
    }
    let mut taken = HashSet::new();
    let mut text = String::new();
    for ((host, route, _), sites) in by_route {
        for sites in Vec::from_iter(sites).chunks(MOST_IN_ONE_RULE) {
            let wanted = id_for(&format!("{host} {route}"));
            let mut ids = (wanted..LOCAL_IDS.end).chain(LOCAL_IDS);
            let Some(id) = ids.find(|id| taken.insert(*id)) else {
                return text;
            };
            text += &format!("\n{}\n", rule_text(id, host, route, sites));
        }
    }
    text
}

fn rule_text(id: u32, host: &str, route: &str, sites: &[&RuleSite]) -> String {
    let is_route = if route.contains(ANY_SEGMENT) {
        let pattern = route.replace('.', "[.]").replace(ANY_SEGMENT, ID_PATTERN);
        format!("@rx ^{pattern}$")
    } else {
        format!("@streq {route}")
    };
    let is_host = format!("@rx ^{}(?::[0-9]+)?$", host.replace('.', "[.]"));
    let removal = |site: &&RuleSite| match site.rule.as_str() {
        RuleSite::ANY_RULE => format!("ctl:ruleRemoveTargetByTag=OWASP_CRS;{}", site.target),
        rule => format!("ctl:ruleRemoveTargetById={rule};{}", site.target),
    };
    let removals = Vec::from_iter(sites.iter().map(removal)).join(",\\\n        ");
    format!(
        "SecRule REQUEST_FILENAME \"{is_route}\" \"id:{id},phase:1,pass,t:none,nolog,chain\"\n    \
         SecRule REQUEST_HEADERS:Host \"{is_host}\" \"t:none,{removals}\""
    )
}

/// An id that is always the same for the same text.
fn id_for(text: &str) -> u32 {
    let digest = Sha256::digest(text);
    let number = u32::from_be_bytes([0, digest[0], digest[1], digest[2]]);
    LOCAL_IDS.start + number % (LOCAL_IDS.end - LOCAL_IDS.start)
}

fn is_crs_id(id: &str) -> bool {
    id.len() == 6 && id.starts_with('9') && id.chars().all(|c| c.is_ascii_digit())
}

fn is_plain_route(route: &str) -> bool {
    let is_literal = |segment: &str| is_plain(segment, "-._~") && !segment.contains("..");
    let mut segments = route.split('/');
    route.starts_with('/') && segments.all(|it| ["", ANY_SEGMENT].contains(&it) || is_literal(it))
}

fn is_one_plain_variable(target: &str) -> bool {
    let location = Location::parse(target);
    EXCLUDABLE.contains(&location.collection())
        && location
            .variable_name()
            .is_some_and(|name| is_plain(name, "-._[]") && !name.contains(MASK))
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

    #[test]
    fn a_file_has_no_id_twice_and_no_site_that_is_refused() {
        let routes: Vec<_> = (0..2000).map(|n| format!("/page{n}/{{}}")).collect();
        let plain = |route: &String| site(["942100", "shop.example.com", route, "ARGS:q"]);
        let mut sites: Vec<_> = routes.iter().map(plain).collect();
        sites.push(site(["942100", "shop.example.com", "/x{}", "ARGS:q"]));
        let text = file(&sites);
        let ids: HashSet<_> = text.split("\"id:").skip(1).map(|it| &it[..5]).collect();
        assert_eq!(ids.len(), routes.len());
        assert!(text.contains(&format!("@rx ^/page7/{ID_PATTERN}$")));
        assert!(!text.contains("/x"));
    }
}
