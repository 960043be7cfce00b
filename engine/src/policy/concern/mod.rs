//! Finds whether one small concern is all that is left in an alert that was not cleared.
//!
//! A verdict names only the first reason to doubt an alert. A low priority needs there to be no
//! other, so every check that could withhold a clearing is made again here.

use sentinelsandbox_model::inputs::Candidate;
use sentinelsandbox_model::{Alert, Concern, Fidelity, Part, is_flagged_part_whole, is_not_found};
use sentinelsandbox_protocol::classes;
use sentinelsandbox_protocol::replay::{ReplayFinding, Report, Role};

use super::account::Unaccounted;
use super::approval::Approved;
use super::labels::labelled_classes;
use super::settings::Policy;
use super::site_rule::{SiteRule, accuses_of_probing};
use crate::policy::pattern::pattern;

/// The classes whose fixtures read a file.
const FILE_CLASSES: [&str; 2] = ["path_traversal", "lfi"];

/// An alert, and what came of its replay.
pub struct Findings<'a> {
    pub policy: &'a Policy,
    pub alert: &'a Alert,
    pub approved: &'a Approved,
    pub report: &'a Report,
    /// Whether an earlier replay ended at a file read, and this one left the file classes out.
    pub reads_a_file: bool,
}

impl Approved {
    /// Leaves the file classes out of the plan if its replay ended at the read of a file that the
    /// server did not find, and says whether it did. Only a replay of the rest can show that the
    /// read was no decoy.
    pub fn skip_a_failed_read(&mut self, alert: &Alert, report: &Report) -> bool {
        let (ReplayFinding::Effect { position, .. } | ReplayFinding::Withheld { position, .. }) =
            report.finding
        else {
            return false;
        };
        let is_read = self
            .class_at(position)
            .is_some_and(|class| FILE_CLASSES.contains(&class));
        if !is_read || !is_not_found(alert.status) {
            return false;
        }
        self.leave_out(&FILE_CLASSES);
        true
    }
}

impl Findings<'_> {
    /// The one concern that is left. `None` if there is any other.
    pub fn only_concern(&self) -> Option<Concern> {
        if !self.is_otherwise_inert() {
            return None;
        }
        let mut unaccounted = self.approved.all_unaccounted(&self.report.harmless);
        if self.reads_a_file {
            // A path with a drive, backslashes or a NUL is no data, but is only more of the read.
            let path = pattern!(r"^([A-Za-z]:|\.\.)?[/\\][[:word:].][[:word:]./\\%\x00-]*$");
            unaccounted.retain(|(why, input)| {
                *why != Unaccounted::NotData
                    || !input.is_some_and(|input| path.is_match(&input.text))
            });
        }
        let doubts: Vec<_> = unaccounted.into_iter().map(|(why, _)| why).collect();
        if doubts.is_empty()
            && !self.reads_a_file
            && let Some(concern) = self.small_doubt()
        {
            return Some(concern);
        }
        self.only_looks_for_a_file(&doubts)
            .then_some(Concern::FileAccess)
    }

    /// Whether every class had its turn at every input, and found no more than a plain link.
    fn is_otherwise_inert(&self) -> bool {
        let found_nothing = match self.report.finding {
            ReplayFinding::NoEffect => true,
            ReplayFinding::Withheld { .. } => self.report.doubts_only_links,
            _ => false,
        };
        found_nothing
            && self.policy.forbidden_classes.is_empty()
            && self.approved.location_of_sign.is_none()
            && !self.approved.candidates.iter().any(|input| input.is_sealed)
    }

    /// The rule of site policy that fired. To refuse a control character is no matter of policy.
    fn site_rule(&self) -> Option<SiteRule> {
        let site_rule = SiteRule::of(&self.alert.rule)?;
        let is_control = |c: char| c.is_control() && !c.is_ascii_whitespace();
        // What a token happens to decode to is not what the rule saw.
        let mut sent = self.approved.candidates.iter().filter(|input| {
            input
                .decodings
                .iter()
                .all(|it| ["url", "plus", "json", "escapes"].contains(it))
        });
        let is_fair =
            site_rule != SiteRule::Characters || !sent.any(|it| it.text.contains(is_control));
        is_fair.then_some(site_rule)
    }

    /// The concern in an alert whose inputs are all accounted for, if it is a small one.
    fn small_doubt(&self) -> Option<Concern> {
        let approved = self.approved;
        let site_rule = self.site_rule();
        let has_fixture = approved.unsupported.is_none() && approved.likely_class.is_some();
        if site_rule.is_none() && !has_fixture || !self.saw_what_was_flagged(site_rule) {
            return None;
        }
        if self.report.doubts_only_links {
            Some(Concern::PublicUrl)
        } else if site_rule.is_some() {
            Some(Concern::SitePolicy)
        } else {
            (!approved.missing.is_empty()).then_some(Concern::UnloggedPart)
        }
    }

    /// Whether all that is missing was simply not logged, and is not what the rule is about.
    fn saw_what_was_flagged(&self, site_rule: Option<SiteRule>) -> bool {
        if self.approved.missing.is_empty() {
            return true;
        }
        self.lacks_only_unlogged_parts()
            && match site_rule {
                Some(SiteRule::Method) => true,
                Some(SiteRule::NumericHost) => self.approved.plan().host.is_some(),
                // An odd content type is how a body is smuggled past a WAF.
                Some(SiteRule::ContentType) => false,
                Some(SiteRule::ClientName | SiteRule::Characters) | None => {
                    is_flagged_part_whole(self.alert)
                }
            }
    }

    /// A part that was cut or masked does not count, since a sender can bring that about.
    fn lacks_only_unlogged_parts(&self) -> bool {
        let Some(request) = &self.alert.request else {
            return false;
        };
        self.approved.missing.iter().all(|part| {
            matches!(
                (part, request.fidelity_of(*part)),
                (Part::Headers | Part::Body, Fidelity::Absent) | (Part::Headers, Fidelity::Partial)
            )
        })
    }

    /// Whether the request got a 404 or a 410, and all that it does is to read or probe for a file.
    fn only_looks_for_a_file(&self, doubts: &[Unaccounted]) -> bool {
        let rule = &self.alert.rule;
        let site_rule = self.site_rule();
        let is_probe = accuses_of_probing(rule);
        let is_about_a_file = |why| matches!(why, &Unaccounted::Probe | &Unaccounted::File);
        is_not_found(self.alert.status)
            && (self.reads_a_file || is_probe || !doubts.is_empty())
            && doubts.iter().all(is_about_a_file)
            && (self.approved.unsupported.is_none() || is_probe || site_rule.is_some())
            && (self.saw_what_was_flagged(site_rule) || self.is_flagged_for_its_url())
            && !self.may_write_or_run_a_file()
    }

    /// Whether a log that names no place has the whole URL, and no label points to another attack.
    fn is_flagged_for_its_url(&self) -> bool {
        let rule = &self.alert.rule;
        let fits = |class: String| FILE_CLASSES.contains(&&*class) || !classes::is_attack(&class);
        rule.matched.is_empty()
            && self.lacks_only_unlogged_parts()
            && labelled_classes(rule).all(fits)
    }

    /// An upload is written, and a stream wrapper can run code, whatever the status. So can a path
    /// that is saved to, or the inclusion of a file whose content a sender can choose.
    fn may_write_or_run_a_file(&self) -> bool {
        let planted = pattern!(
            r"(?i)[._/\\]logs?\b|sess_|/proc/.*(environ|fd/)|upload|/te?mp/|/mail/|pearcmd"
        );
        let request = self.alert.request.as_ref();
        let method = request.and_then(|request| request.method.as_deref());
        let only_reads = method.is_some_and(|method| ["GET", "HEAD"].contains(&method));
        let is_planted = |input: &Candidate| {
            !input.location.as_str().starts_with("path")
                && input.role != Role::Routing
                && planted.is_match(&input.text)
        };
        if self.reads_a_file && (!only_reads || self.approved.candidates.iter().any(is_planted)) {
            return true;
        }
        let stream = pattern!(r"(?i)^\s*(data:|[a-z][a-z0-9.+-]+://)");
        let plain = pattern!(r"(?i)^\s*(https?|file)://");
        self.approved.candidates.iter().any(|input| {
            input.location.as_str().ends_with("@filename")
                || stream.is_match(&input.text) && !plain.is_match(&input.text)
        })
    }
}

#[cfg(test)]
mod tests;
