//! Suggests WAF exclusions for the places where most alerts are harmless.

use anyhow::Result;
use sentinelsandbox_connectors::exclusion::{self, RuleSite};
use serde::Serialize;
use utoipa::ToSchema;

use crate::store::{Hotspot, Store};
use crate::support::values::Span;

const MOST_SHOWN: usize = 50;
const FILE_OPENING: &str = "\
# Exclusions drafted by SentinelSandbox. Load this file before the Core Rule Set.
# Each takes one parameter on one route away from one rule, which has fired there on harmless requests
# and on no known attack. Anyone can send such requests, so check each parameter before you load it.
# One with ruleRemoveTargetByTag takes a parameter that holds free text away from every rule.
";

/// One rule on one host, route and parameter.
#[derive(Serialize, ToSchema)]
pub struct Suggestion {
    /// A rule's id, or `*` for every rule on a parameter that holds free text.
    pub rule: String,
    pub host: String,
    pub route: String,
    pub parameter: String,
    /// The alerts that were cleared, or whose only doubt is a plain link or a rule of site policy.
    pub cleared: i64,
    pub reproduced: i64,
    pub undecided: i64,
    /// A draft for ModSecurity, to go before the Core Rule Set.
    pub exclusion: Option<String>,
    /// Why there is no draft.
    pub withheld: Option<&'static str>,
}

/// The places with the most cleared alerts, the busiest first.
#[derive(Serialize, ToSchema)]
pub struct Tuning {
    pub suggestions: Vec<Suggestion>,
}

impl Tuning {
    /// The suggestions from the period that ends now.
    pub async fn of(store: &Store, period: Span) -> Result<Self> {
        let mut hotspots = store.hotspots(period.0).await?;
        hotspots.truncate(MOST_SHOWN);
        Ok(Self {
            suggestions: hotspots.into_iter().map(Suggestion::from).collect(),
        })
    }
}

/// Every draft from the period that ends now, as one file for ModSecurity.
pub async fn tuning_file(store: &Store, period: Span) -> Result<String> {
    let mut hotspots = store.hotspots(period.0).await?;
    hotspots.retain(|hotspot| draft_exclusion(hotspot).is_ok());
    let mut file = FILE_OPENING.to_owned();
    for Hotspot {
        place, undecided, ..
    } in hotspots.iter().filter(|it| it.undecided > 0)
    {
        file += &format!(
            "# Review first: {undecided} undecided for rule {} on {}{} {}\n",
            place.rule, place.host, place.route, place.target
        );
    }
    Ok(file + &exclusion::file(hotspots.iter().map(|hotspot| &hotspot.place)))
}

impl From<Hotspot> for Suggestion {
    fn from(hotspot: Hotspot) -> Self {
        let draft = draft_exclusion(&hotspot);
        Self {
            withheld: draft.as_ref().err().copied(),
            exclusion: draft.ok(),
            rule: hotspot.place.rule,
            host: hotspot.place.host,
            route: hotspot.place.route,
            parameter: hotspot.place.target,
            cleared: hotspot.cleared,
            reproduced: hotspot.reproduced,
            undecided: hotspot.undecided,
        }
    }
}

/// An exclusion for a place, or why it gets none.
fn draft_exclusion(hotspot: &Hotspot) -> Result<String, &'static str> {
    if hotspot.has_caught_an_attack {
        return Err("This rule has also caught real attacks here.");
    }
    let mut draft = hotspot.place.exclusion()?;
    if hotspot.place.rule == RuleSite::ANY_RULE {
        draft.insert_str(
            0,
            "# This parameter holds free text. No rule will check it.\n",
        );
    }
    match hotspot.undecided {
        0 => Ok(draft),
        undecided => Ok(format!(
            "# Review the undecided alerts here first ({undecided}): this lets them pass too.\n{draft}"
        )),
    }
}
