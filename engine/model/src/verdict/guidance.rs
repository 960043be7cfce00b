//! What decided a verdict that settles nothing, and what to do about it.
//!
//! Both are worked out from what is stored, so a verdict of any release has them.

use super::concern::Concern;
use super::judgement::Judgement;
use crate::alert::FiredRule;
use crate::location::Location;
use crate::redaction::RedactedAlert;

/// The doubted parameter of a request whose path may be the attack.
const PATH: &str = "path";

impl Judgement {
    /// The parameter, rule or missing part that decided it. `None` if it is confirmed or cleared.
    ///
    /// It is redacted, but may hold the request's text: escape it, and keep it from a SIEM.
    pub fn cause(&self, alert: &RedactedAlert) -> Option<String> {
        if self.is_settled() {
            return None;
        }
        if let Some(parameter) = &self.doubted_parameter {
            return Some(match rule_that_matched(alert, parameter) {
                Some(rule) => format!("parameter {parameter}, rule {rule}"),
                None => format!("parameter {parameter}"),
            });
        }
        Some(match self.reason.as_str() {
            "no_request" => "missing request".to_owned(),
            "request_incomplete" => format!("missing {}", self.missing_in_words()),
            "unsupported_class" | "no_class_suspected" => self.rule_in_words(alert),
            "class_forbidden" => "setting forbidden_classes".to_owned(),
            // No one input is known to be at fault.
            reason => reason.replace('_', " "),
        })
    }

    /// What to log, install or check, in one sentence with no request text. `None` if it is
    /// confirmed or cleared.
    pub fn next_step(&self) -> Option<String> {
        if self.is_settled() {
            return None;
        }
        if self.reason == "request_incomplete" {
            return Some(format!(
                "Log the whole {} of flagged requests, uncut and unmasked, and send the alert again.",
                self.missing_in_words()
            ));
        }
        let step = self
            .step_for_concern()
            .or_else(|| self.step_for_input())
            .or_else(|| step_for_limit(&self.reason))
            .or_else(|| step_for_file(&self.reason))
            .unwrap_or("Run `sentinelsandbox doctor`, mend what it reports, and replay the job.");
        Some(step.to_owned())
    }

    fn is_settled(&self) -> bool {
        self.verdict.is_cleared() || self.verdict.is_confirmed()
    }

    fn missing_in_words(&self) -> String {
        let names: Vec<_> = self.missing.iter().map(|part| part.name()).collect();
        match names.split_last() {
            Some((last, others)) if !others.is_empty() => {
                format!("{} and {last}", others.join(", "))
            }
            _ => names.concat(),
        }
    }

    /// The rule that has no fixture, with its class and the place that it matched.
    fn rule_in_words(&self, alert: &RedactedAlert) -> String {
        let rules = alert.rules();
        let of_class = rules.iter().find(|rule| rule.class == self.class);
        let rule = of_class.or(rules.first());
        let mut words = Vec::new();
        words.extend(rule.and_then(title).map(|title| format!("rule {title}")));
        words.extend(self.class.iter().map(|class| format!("class {class}")));
        let place = rule.and_then(|rule| rule.matched.first());
        words.extend(place.map(|place| format!("matched {place}")));
        if words.is_empty() {
            return "missing rule".to_owned();
        }
        words.join(", ")
    }

    fn step_for_concern(&self) -> Option<&'static str> {
        Some(match self.only_concern? {
            Concern::SitePolicy => {
                "If the site means to accept this method, content type, host, client or character, allow it in the settings of the WAF."
            }
            Concern::PublicUrl => {
                "Check that the application never includes or runs what the link leads to, and if so describe the route in a mirror."
            }
            Concern::FileAccess => {
                "The server said that nothing is there, so check only whether other requests from this source were served."
            }
            Concern::UnloggedPart => return None,
        })
    }

    /// The step for a doubt about what the request holds.
    fn step_for_input(&self) -> Option<&'static str> {
        let parameter = self.doubted_parameter.as_deref();
        Some(match self.reason.as_str() {
            "no_request" => {
                "Have the WAF log the path, query, headers and body of flagged requests, and send them with the alert."
            }
            "needs_full_image" => {
                "Run `sentinelsandbox images build --full`, use the docker backend, and replay the alert."
            }
            "input_unaccounted" if parameter == Some(PATH) => {
                "Check what the application serves at this path, and if it is meant to be public, describe the route in a mirror."
            }
            "input_unaccounted" | "fixture_undecided" => {
                "Check what the application does with the doubted input, and if it only stores or shows it, describe the route in a mirror."
            }
            "unsupported_class" if parameter.is_some() => {
                "Check whether the application passes the doubted input to anything that reads this syntax, since no fixture does."
            }
            "unsupported_class" => {
                "Compare the request with what the rule looks for, since no fixture can, and tune the rule if the request is legitimate."
            }
            "no_class_suspected" => {
                "Check what the rule looks for, and send its class and the place that it matched with the alert."
            }
            "overruled" => "Read the analyst's reason on the job's page.",
            "proposal_not_reproduced" => "Go by the verdict on the original alert.",
            "fixture_crashed" | "control_failed" => {
                "Run `sentinelsandbox doctor` and replay the alert, and if this recurs, review the request by hand."
            }
            _ => return None,
        })
    }
}

/// The first rule that the log says has matched a parameter.
fn rule_that_matched(alert: &RedactedAlert, parameter: &str) -> Option<String> {
    let parameter = Location::parse(parameter);
    let is_there = |place: &String| Location::parse(place).is_same_field(&parameter);
    let mut rules = alert.rules().into_iter();
    title(&rules.find(|rule| rule.matched.iter().any(is_there))?)
}

fn title(rule: &FiredRule) -> Option<String> {
    if rule.id.is_empty() {
        rule.name.clone()
    } else {
        Some(rule.id.clone())
    }
}

/// The step for a limit or a setting that stopped the work, on an alert or on a file.
fn step_for_limit(reason: &str) -> Option<&'static str> {
    Some(match reason {
        "too_large" => "Raise the limit on size and submit it again, or review it by hand.",
        "too_many_inputs" | "too_deeply_encoded" => {
            "Review the request by hand, since padding and layers of encoding can hide an attack."
        }
        "class_forbidden" => {
            "Take the class out of `forbidden_classes` and replay the alert, or review it by hand."
        }
        "deadline_passed" => {
            "Replay the job with a longer deadline, and if it still does not finish, review it by hand."
        }
        _ => return None,
    })
}

/// The step for a file that was not examined in full.
fn step_for_file(reason: &str) -> Option<&'static str> {
    Some(match reason {
        "file_analysis_not_built" => "Install a build that has the `files` feature.",
        "dynamic_analysis_off" => "Set `files.dynamic.enabled`, and run the file again.",
        "needs_own_kernel" => "Install gVisor or a VM runtime, and run the file again.",
        "needs_virtual_machine" => "Set `files.dynamic.vm`, and ask for the run again.",
        "no_egress_policy" => "List the names in `files.egress.allow`, and ask for the run again.",
        "approval_lapsed" => "Ask for the run again.",
        "encrypted" => "Submit the file again with its password.",
        "invalid_rules" => "Mend the YARA rule that the report names, and analyse the file again.",
        "antivirus_failed" => "Check that ClamAV is running, and analyse the file again.",
        "unjudged_code" => {
            "Keep the file in quarantine until you know who made the script or program, or have read it."
        }
        "expands_too_far" | "too_deep" | "too_many_members" | "damaged" | "unsupported_format"
        | "analyser_stopped" | "not_run" | "still_running" | "record_cut" => {
            "Keep the file in quarantine, and check by hand what the report lists as not examined."
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Part, Verdict, build};

    fn judgement(verdict: Verdict, reason: &str) -> Judgement {
        let versions = build::versions("1".to_owned(), "1", None);
        build::judgement(verdict, reason, "s", versions, "embedded")
    }

    #[test]
    fn exactly_the_verdicts_that_settle_nothing_have_a_cause_and_a_next_step() {
        for verdict in Verdict::ALL {
            let judgement = judgement(verdict, "of_a_later_release");
            let is_open = !verdict.is_cleared() && !verdict.is_confirmed();
            let cause = judgement.cause(&RedactedAlert::default());
            assert_eq!(cause.is_some(), is_open, "{verdict:?}");
            assert_eq!(judgement.next_step().is_some(), is_open, "{verdict:?}");
        }
    }

    #[test]
    fn missing_parts_are_named_in_both() {
        let mut judgement = judgement(Verdict::Inconclusive, "request_incomplete");
        judgement.missing = vec![Part::Query, Part::Headers, Part::Body];
        let cause = judgement.cause(&RedactedAlert::default()).unwrap();
        assert_eq!(cause, "missing query, headers and body");
        judgement.missing = vec![Part::Body];
        let step = judgement.next_step().unwrap();
        assert!(step.starts_with("Log the whole body of"), "{step}");
    }

    #[test]
    fn the_cause_is_the_rule_behind_the_doubt_and_not_the_first_that_fired() {
        let alert = serde_json::json!({"rule_id": "942100", "fired": [
            {"id": "942100", "class": "sqli", "matched": ["ARGS:title"]},
            {"id": "944100", "class": "java", "matched": ["ARGS:json.text"]},
        ]});
        let alert = serde_json::from_value(alert).unwrap();
        let mut judgement = judgement(Verdict::NoApprovedFixture, "unsupported_class");
        judgement.class = Some("java".to_owned());
        let cause = judgement.cause(&alert).unwrap();
        assert_eq!(cause, "rule 944100, class java, matched ARGS:json.text");
        judgement.doubted_parameter = Some("body.text".to_owned());
        let cause = judgement.cause(&alert).unwrap();
        assert_eq!(cause, "parameter body.text, rule 944100");
    }

    #[test]
    fn a_parameter_comes_before_the_rule_and_stays_out_of_the_next_step() {
        let alert = RedactedAlert {
            rule_id: Some("77".to_owned()),
            ..RedactedAlert::default()
        };
        let mut judgement = judgement(Verdict::NoApprovedFixture, "unsupported_class");
        judgement.class = Some("ldap".to_owned());
        assert_eq!(judgement.cause(&alert).unwrap(), "rule 77, class ldap");
        judgement.doubted_parameter = Some("query.PLANTED".to_owned());
        assert_eq!(judgement.cause(&alert).unwrap(), "parameter query.PLANTED");
        assert!(!judgement.next_step().unwrap().contains("PLANTED"));
    }
}
