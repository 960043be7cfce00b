//! One of the rules that a request tripped.

use serde::{Deserialize, Serialize};

use super::lenient;

/// One rule that fired, and what it matched.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FiredRule {
    /// The WAF's id for the rule. It is empty if the log gives none.
    #[serde(deserialize_with = "lenient::text_or_number")]
    pub id: String,
    /// The rule's name or message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The class of attack that the rule looks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// The places that the log names for it. It may have matched others too.
    #[serde(
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "lenient::one_or_many"
    )]
    pub matched: Vec<String>,
}

/// The starts of the ids of the Core Rule Set's rules that only total the score.
const CRS_TOTALS: [&str; 4] = ["949", "9591", "980", "98120"];

/// Whether a rule only totals the scores of others, and so says nothing of an attack's class.
///
/// Azure puts the Core Rule Set's id after a hyphen, and Akamai calls such a rule an anomaly.
pub fn only_totals(id: &str) -> bool {
    let number = id.rsplit('-').next().unwrap_or(id);
    let is_crs_total =
        number.len() == 6 && CRS_TOTALS.iter().any(|start| number.starts_with(start));
    is_crs_total || id.ends_with("-ANOMALY")
}
