//! Rules that enforce what a site chooses to accept, and accuse no input.

use sentinelsandbox_model::Rule;
use sentinelsandbox_protocol::classes;

use super::data::pattern;
use super::labels::class_named_by;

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
        // These look at every place, so a second one may be another rule's.
        if crs_number(rule).is_some_and(|number| ("920270"..="920274").contains(&number)) {
            return (rule.matched.len() == 1).then_some(Self::Characters);
        }
        if !rule.matched.iter().all(|it| place.is_match(it)) {
            return None;
        }
        // These are the ids of the Core Rule Set, which Azure and Google wrap, and of AWS.
        match crs_number(rule).unwrap_or(&rule.id) {
            "911100" => Some(Self::Method),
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
    let is_about_extension = matches!(crs_number(rule), Some("920440" | "920500"));
    let is_scanner = labelled_classes(rule).any(|class| class == "scanner");
    !names_an_attack(rule) && (is_about_extension || is_scanner)
}

/// The classes of all the rules that fired.
pub fn labelled_classes(rule: &Rule) -> impl Iterator<Item = String> {
    let labels = rule.class.iter().chain(&rule.other_classes);
    labels.filter_map(|label| class_named_by(label))
}

fn names_an_attack(rule: &Rule) -> bool {
    labelled_classes(rule).any(|class| classes::is_attack(&class))
}

/// The Core Rule Set's number, alone or inside a longer id.
fn crs_number(rule: &Rule) -> Option<&str> {
    let mut numbers = rule.id.split(|c: char| !c.is_ascii_digit());
    numbers.find(|number| number.len() == 6 && number.starts_with('9'))
}
