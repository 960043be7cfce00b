//! Rules that enforce what a site chooses to accept, and accuse no input.

use sentinelsandbox_model::{Rule, only_totals};
use sentinelsandbox_protocol::classes;

use super::labels::labelled_classes;
use crate::policy::pattern::pattern;

/// What a rule of site policy is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SiteRule {
    Method,
    ContentType,
    NumericHost,
    ClientName,
    /// Which characters a request may hold.
    Characters,
}

impl SiteRule {
    /// The rule of site policy that an alert's rule is, if nothing shows that another kind fired.
    ///
    /// An alert keeps one rule's id and every rule's places, so a place that no such rule looks at
    /// gives another rule away.
    pub fn of(rule: &Rule) -> Option<Self> {
        let place = pattern!(
            r"(?i)^(request_)?(method|headers|headers?[:.](host|user-agent|content-type))$"
        );
        if names_an_attack(rule) {
            return None;
        }
        let is_another_kind = |id: &str| Self::with_id(id).is_none() && !only_totals(id);
        if rule.fired.iter().any(|fired| is_another_kind(&fired.id)) {
            return None;
        }
        let site_rule = Self::with_id(&rule.id)?;
        let is_alone = match site_rule {
            // These look at every place, so a second one may be another rule's.
            Self::Characters => rule.matched.len() == 1,
            _ => rule.matched.iter().all(|it| place.is_match(it)),
        };
        is_alone.then_some(site_rule)
    }

    /// These are the ids of the Core Rule Set, which Azure and Google wrap, and of AWS.
    fn with_id(id: &str) -> Option<Self> {
        match crs_number(id).unwrap_or(id) {
            "911100" => Some(Self::Method),
            "920270" | "920271" | "920272" | "920273" | "920274" => Some(Self::Characters),
            "920340" | "920341" | "920420" => Some(Self::ContentType),
            "920350" => Some(Self::NumericHost),
            "913100" | "913101" | "913102" | "920320" | "920330" => Some(Self::ClientName),
            id if id.ends_with("NoUserAgent_HEADER") => Some(Self::ClientName),
            id if id.ends_with("UserAgent_BadBots_HEADER") => Some(Self::ClientName),
            _ => None,
        }
    }
}

/// Whether a rule says that the request looks for files: it is a scanner's, or asks for a kind of
/// file that sites do not publish.
pub fn accuses_of_probing(rule: &Rule) -> bool {
    let is_about_extension = matches!(crs_number(&rule.id), Some("920440" | "920500"));
    let is_scanner = labelled_classes(rule).any(|class| class == "scanner");
    !names_an_attack(rule) && (is_about_extension || is_scanner)
}

fn names_an_attack(rule: &Rule) -> bool {
    labelled_classes(rule).any(|class| classes::is_attack(&class))
}

/// The Core Rule Set's number, alone or inside a longer id.
fn crs_number(id: &str) -> Option<&str> {
    let mut numbers = id.split(|c: char| !c.is_ascii_digit());
    numbers.find(|number| number.len() == 6 && number.starts_with('9'))
}
