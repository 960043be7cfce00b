//! The places in an application where an alert's rules fired.

use sentinelsandbox_model::{Judgement, Location, RedactedAlert, Verdict, route};

use crate::record::class;

/// The most sites of one alert.
const MOST_SITES: usize = 60;

/// A WAF rule, and where in an application it fired. What the log does not give is empty.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RuleSite {
    /// The rule's id.
    pub rule: String,
    /// The host that the request addressed.
    pub host: String,
    /// The request's path, in which `{}` may stand for any id.
    pub route: String,
    /// The variable that matched, as ModSecurity names it.
    pub target: String,
}

impl RuleSite {
    /// The `rule` of a site at which an input decided the verdict, though the log names no rule
    /// there. Any rule may have matched it, since ModSecurity 3 names only a rule's last variable.
    /// The exclusion of such a site is from every rule.
    pub const ANY_RULE: &str = "*";

    /// Where the rule that a judged alert is named after fired. [`all_of`](Self::all_of) has the
    /// other rules too.
    pub fn of(alert: &RedactedAlert, judgement: &Judgement) -> Self {
        let target = match alert.matched.as_slice() {
            [] => likeliest_target(judgement),
            [matched] => Location::parse(matched).as_modsecurity_variable(),
            several => several.join(", "),
        };
        Self {
            rule: alert.rule_id.clone().unwrap_or_default(),
            host: alert.host.clone().unwrap_or_default(),
            route: alert.path.clone().unwrap_or_default(),
            target,
        }
    }

    /// Each rule of a judged alert at each place that it matched, with the route's ids generalised.
    /// There is always one. Any that are left out, or that no replay got to, show as a site with no
    /// rule and no target.
    pub fn all_of(alert: &RedactedAlert, judgement: &Judgement) -> Vec<Self> {
        let host = alert.host.clone().unwrap_or_default();
        let route = route::of(alert.path.as_deref().unwrap_or_default());
        let site = |rule: &str, target: String| Self {
            rule: rule.to_owned(),
            host: host.clone(),
            route: route.clone(),
            target,
        };
        let mut rules = alert.rules();
        if rules.iter().any(|rule| !class::only_totals(&rule.id)) {
            rules.retain(|rule| !class::only_totals(&rule.id));
        }
        if rules.is_empty() {
            rules.push(Default::default());
        }

        let names_no_place = rules.iter().all(|rule| rule.matched.is_empty());
        let mut sites = Vec::new();
        for rule in &rules {
            for place in &rule.matched {
                let target = Location::parse(place).as_modsecurity_variable();
                sites.push(site(&rule.id, target));
            }
            if names_no_place {
                sites.push(site(&rule.id, likeliest_target(judgement)));
            } else if rule.matched.is_empty() {
                sites.push(site(&rule.id, String::new()));
            }
        }
        sites.sort();
        sites.dedup();
        if sites.len() > MOST_SITES || is_unfinished(judgement) {
            sites.truncate(MOST_SITES);
            sites.push(site("", String::new()));
        }
        for target in deciding_parameters(judgement).map(as_target) {
            if !sites.iter().any(|site| site.has_target(&target)) {
                sites.push(site(Self::ANY_RULE, target));
            }
        }
        sites
    }

    /// Whether excluding this site could let through the request that made another.
    pub fn may_include(&self, other: &Self) -> bool {
        let is_rule_unknown =
            ["", Self::ANY_RULE].contains(&&*other.rule) || class::only_totals(&other.rule);
        let is_target_unknown =
            ["", "args", "query", "body"].contains(&&*other.target.to_lowercase());
        (self.host == other.host || other.host.is_empty())
            && self.route == other.route
            && (self.rule == other.rule || self.rule == Self::ANY_RULE || is_rule_unknown)
            && (self.has_target(&other.target) || is_target_unknown)
    }

    fn has_target(&self, target: &str) -> bool {
        self.target == target
            || Location::parse(&self.target).is_same_field(&Location::parse(target))
    }
}

/// Whether some inputs were never replayed. A sender can bring that about, with padding or a loop.
fn is_unfinished(judgement: &Judgement) -> bool {
    let is_unjudged = [Verdict::PolicyRejected, Verdict::SandboxError].contains(&judgement.verdict);
    let mut others = judgement.other_parameters.iter();
    is_unjudged
        || ["deadline_passed", "fixture_crashed"].contains(&judgement.reason.as_str())
        || others.any(|parameter| parameter == Judgement::UNKNOWN_PARAMETERS)
}

/// The inputs that had an effect, or that kept the alert from being cleared.
fn deciding_parameters(judgement: &Judgement) -> impl Iterator<Item = &str> {
    let on_a_fixture = judgement.evidence.iter().map(|it| &it.parameter);
    let on_a_twin = judgement.twin.iter().flat_map(|answer| &answer.evidence);
    on_a_fixture
        .chain(on_a_twin.map(|it| &it.parameter))
        .chain(&judgement.doubted_parameter)
        .chain(&judgement.other_parameters)
        .map(String::as_str)
        .filter(|parameter| *parameter != Judgement::UNKNOWN_PARAMETERS)
}

/// The verdict shows the input that acted, or that most looks like the rule's class.
fn likeliest_target(judgement: &Judgement) -> String {
    match &judgement.comparison {
        Some(shown) => as_target(&shown.parameter),
        None => String::new(),
    }
}

fn as_target(parameter: &str) -> String {
    let variable = Location::parse(parameter).dotted_as_variable();
    variable.as_modsecurity_variable()
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_model::{Alert, Verdict, build};
    use serde_json::{Value, json};

    use super::*;

    fn sites(fired: Value, doubted: Option<&str>) -> Vec<RuleSite> {
        let request = json!({"path": "/posts/41", "headers": [["Host", "blog.example.com"]]});
        let alert = json!({"id": "a", "rule": {"fired": fired}, "request": request});
        let alert = RedactedAlert::of(&Alert::from_json(alert).unwrap());
        let versions = build::versions("1".to_owned(), "1", None);
        let mut judgement = build::judgement(Verdict::Inconclusive, "r", "s", versions, "embedded");
        judgement.doubted_parameter = doubted.map(str::to_owned);
        RuleSite::all_of(&alert, &judgement)
    }

    fn in_words(sites: &[RuleSite]) -> Vec<String> {
        let words = |it: &RuleSite| format!("{} {} {}", it.rule, it.route, it.target);
        sites.iter().map(words).collect()
    }

    #[test]
    fn every_detection_has_a_site_at_each_of_its_places() {
        let fired = json!([
            {"id": "942100", "matched": ["ARGS_POST:a", "ARGS:b"]},
            {"id": "911100"},
            {"id": "949110"},
        ]);
        assert_eq!(
            in_words(&sites(fired, Some("body.a"))),
            [
                "911100 /posts/{} ",
                "942100 /posts/{} ARGS:a",
                "942100 /posts/{} ARGS:b"
            ]
        );
    }

    #[test]
    fn an_input_that_hides_behind_a_decoy_is_a_site_of_every_rule() {
        let attack = sites(
            json!([{"id": "942100", "matched": "ARGS:decoy"}]),
            Some("body.a"),
        );
        let harmless = sites(json!([{"id": "941100", "matched": "ARGS:json.a"}]), None);
        let elsewhere = sites(json!([{"id": "941100", "matched": "ARGS:decoy"}]), None);
        assert!(attack.iter().any(|site| harmless[0].may_include(site)));
        assert!(!attack.iter().any(|site| elsewhere[0].may_include(site)));
    }

    #[test]
    fn a_rule_that_a_flood_pushes_out_is_still_allowed_for() {
        let flood = (0..500).map(|n| json!({"id": 920_000 + n, "matched": "ARGS:decoy"}));
        let attack = sites(flood.collect(), None);
        let harmless = sites(json!([{"id": "942100", "matched": "ARGS:q"}]), None);
        assert!(attack.len() < 100);
        assert!(attack.iter().any(|site| harmless[0].may_include(site)));
    }
}
