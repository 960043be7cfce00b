//! Twins as they are stored, and the flaws that they have shown.

use chrono::{DateTime, Utc};
use sentinelsandbox_engine::twin::{Twin, TwinEvidence};
use sentinelsandbox_model::route::{self, ANY_SEGMENT};
use serde::Serialize;
use utoipa::ToSchema;

use super::ids::JobId;
use crate::support::error::UserError;

/// A twin, with the text that it was read from. That text can hold test credentials.
pub struct StoredTwin {
    pub twin: Twin,
    pub toml: String,
}

impl StoredTwin {
    /// Reads a twin's TOML.
    pub fn parse(toml: String) -> Result<Self, UserError> {
        Ok(Self {
            twin: Twin::parse(&toml).map_err(UserError::invalid)?,
            toml,
        })
    }
}

/// A place in an application where an input has had an effect.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct Flaw {
    /// The path, with `{}` for an id or an input.
    pub route: String,
    pub parameter: String,
    pub class: String,
}

impl Flaw {
    /// The flaw that an effect shows, for a request to this path.
    pub fn of(path: &str, evidence: &TwinEvidence) -> Self {
        let mut segments = Vec::new();
        for segment in path.split('/') {
            if !route::is_plain(segment) {
                // An input in the path may hold slashes, so the rest is taken for a part of it.
                segments.push(ANY_SEGMENT);
                break;
            }
            segments.push(segment);
        }
        Self {
            route: route::of(&segments.join("/")),
            parameter: evidence.parameter.clone(),
            class: evidence.class.clone(),
        }
    }
}

/// What has become of a flaw in the twin's present image.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingState {
    /// An attack has its effect.
    Open,
    /// Its attacks wait to be replayed.
    Rechecking,
    /// No attack was kept, or one did not reach the code.
    Unproven,
    /// Every kept attack reached the code, and did nothing.
    Fixed,
}

impl FindingState {
    /// Its name in JSON and on a page.
    pub fn code(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Rechecking => "rechecking",
            Self::Unproven => "unproven",
            Self::Fixed => "fixed",
        }
    }
}

/// How many of a flaw's attacks have each outcome on the present image.
#[derive(Default)]
pub struct Outcomes {
    pub effect: i64,
    pub no_effect: i64,
    pub waiting: i64,
    /// Those that were replayed, and proved nothing.
    pub unproven: i64,
}

impl Outcomes {
    /// The state that they add up to.
    pub fn state(&self) -> FindingState {
        if self.effect > 0 {
            FindingState::Open
        } else if self.waiting > 0 {
            FindingState::Rechecking
        } else if self.no_effect > 0 && self.unproven == 0 {
            FindingState::Fixed
        } else {
            FindingState::Unproven
        }
    }
}

/// One flaw of one twin, however many requests have tried it.
#[derive(Serialize, ToSchema)]
pub struct Finding {
    pub twin: String,
    #[serde(flatten)]
    pub flaw: Flaw,
    pub state: FindingState,
    /// The jobs whose requests had the effect.
    pub attacks: i64,
    pub first_at: DateTime<Utc>,
    pub last_at: DateTime<Utc>,
    #[schema(value_type = String)]
    pub last_job_id: JobId,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn requests_that_differ_in_an_id_or_an_input_share_a_route() {
        let evidence = json!({"class": "sqli", "parameter": "p", "observed": "", "control": null});
        let evidence = serde_json::from_value(evidence).unwrap();
        for (path, route) in [
            ("/", "/"),
            ("/v2/b2b/deadbeef/index.php", "/v2/b2b/deadbeef/index.php"),
            ("/items/41/reviews", "/items/{}/reviews"),
            ("/u/0b9e6f1c-5d2a-4c7e-9f10-3a1b2c3d4e5f", "/u/{}"),
            ("/files/../../etc/passwd", "/files/{}"),
            ("/items/1%27%20OR/x", "/items/{}"),
        ] {
            assert_eq!(Flaw::of(path, &evidence).route, route);
        }
    }

    #[test]
    fn a_flaw_is_fixed_only_when_every_replayed_attack_has_done_nothing() {
        use FindingState::{Fixed, Open, Rechecking, Unproven};
        for ([effect, no_effect, waiting, unproven], state) in [
            ([1, 9, 9, 9], Open),
            ([0, 9, 1, 0], Rechecking),
            ([0, 9, 0, 1], Unproven),
            ([0, 0, 0, 0], Unproven),
            ([0, 1, 0, 0], Fixed),
        ] {
            let outcomes = Outcomes {
                effect,
                no_effect,
                waiting,
                unproven,
            };
            assert_eq!(outcomes.state(), state);
        }
    }
}
