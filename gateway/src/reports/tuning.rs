//! Suggests WAF exclusions for the places where most alerts are cleared.

use anyhow::Result;
use serde::Serialize;
use utoipa::ToSchema;

use crate::store::{Hotspot, Store};
use crate::support::values::Span;

/// One rule on one host, route and parameter.
#[derive(Serialize, ToSchema)]
pub struct Suggestion {
    pub rule: String,
    pub host: String,
    pub route: String,
    pub parameter: String,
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
        let hotspots = store.hotspots(period.0).await?;
        Ok(Self {
            suggestions: hotspots.into_iter().map(Suggestion::from).collect(),
        })
    }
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
    if hotspot.reproduced > 0 {
        return Err("This rule has also caught real attacks here.");
    }
    let draft = hotspot.place.exclusion()?;
    match hotspot.undecided {
        0 => Ok(draft),
        undecided => Ok(format!(
            "# Review the undecided alerts here first ({undecided}): this lets them pass too.\n{draft}"
        )),
    }
}
