//! Suppressions, which keep a known false alarm out of the open queue for a time.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use sentinelsandbox_engine::{Priority, RedactedAlert};
use sentinelsandbox_model::{Location, route};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ids::{JobId, SuppressionId};
use super::job::Note;
use crate::support::error::UserError;
use crate::support::id::new_id;
use crate::support::values::Span;

/// In a list of rules or parameters, it stands for all.
pub const ANY: &str = "*";
const LONGEST_LIFE: Span = Span::hours(366 * 24);
const MOST_LISTED: usize = 100;
/// The most characters of a searchable text, such as a route or a parameter. A longer one is stored
/// cut, since PostgreSQL refuses to index a long row.
pub const LONGEST_TEXT: usize = 120;

/// What to suppress.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSuppression {
    /// Left out, it covers the alerts whose log has no host.
    host: Option<String>,
    /// A path. Each id in it stands for any id.
    route: String,
    /// Such as `ARGS:q` or `query.q`, or `*` for all.
    parameters: Vec<String>,
    /// Rule ids, or `*` for all.
    rules: Vec<String>,
    reason: String,
    /// Such as `30d`, and at most a year.
    expires_in: Span,
}

/// It hides an alert only if it covers every rule that fired, at every parameter.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Suppression {
    #[schema(value_type = String)]
    pub id: SuppressionId,
    pub host: String,
    pub route: String,
    pub parameters: Vec<String>,
    pub rules: Vec<String>,
    pub reason: String,
    pub author: String,
    pub expires_at: DateTime<Utc>,
}

impl Suppression {
    /// The suppression that an analyst asks for, if it is valid.
    pub fn new(asked: NewSuppression, author: String) -> Result<Self, UserError> {
        if asked.expires_in.0.is_zero() || asked.expires_in.0 > LONGEST_LIFE.0 {
            let problem = format!("`expires_in` must be over 0s and at most {LONGEST_LIFE}");
            return Err(UserError::Invalid(problem));
        }
        if !asked.route.starts_with('/') || asked.route.contains('?') {
            return Err(UserError::invalid(
                "`route` must start with / and have no query",
            ));
        }
        for (name, list) in [("parameters", &asked.parameters), ("rules", &asked.rules)] {
            if !(1..=MOST_LISTED).contains(&list.len()) || list.iter().any(String::is_empty) {
                let problem = format!("`{name}` must list 1 to {MOST_LISTED}, or {ANY} for all");
                return Err(UserError::Invalid(problem));
            }
        }
        let is_unfit =
            |text: &String| text.chars().count() > LONGEST_TEXT || text.contains(char::is_control);
        let listed = asked.parameters.iter().chain(&asked.rules);
        if listed
            .chain(&asked.host)
            .chain([&asked.route])
            .any(is_unfit)
        {
            return Err(UserError::Invalid(format!(
                "a host, route, parameter or rule is one line of up to {LONGEST_TEXT} characters"
            )));
        }
        Ok(Self {
            id: new_id(),
            host: asked.host.unwrap_or_default().to_lowercase(),
            route: route::of(&asked.route),
            parameters: asked.parameters.iter().map(|it| as_target(it)).collect(),
            rules: asked.rules,
            reason: Note::checked_reason(&asked.reason)?,
            author,
            expires_at: Utc::now() + asked.expires_in.0,
        })
    }

    /// Whether it still hides new alerts.
    pub fn is_live(&self) -> bool {
        self.expires_at > Utc::now()
    }
}

/// The route that a suppression must have to cover an alert.
pub fn route_of(alert: &RedactedAlert) -> String {
    route::of(alert.path.as_deref().unwrap_or_default())
}

/// A parameter in the spelling of a rule's site, whether it was written as a log or a verdict does.
fn as_target(parameter: &str) -> String {
    let location = Location::parse(parameter);
    if location.variable_name().is_some() {
        location.as_modsecurity_variable()
    } else {
        location.dotted_as_variable().as_modsecurity_variable()
    }
}

/// What a suppression would have hidden, of the jobs that are kept.
#[derive(Default, Serialize, ToSchema)]
pub struct SuppressionPreview {
    /// The jobs that were not cleared.
    pub jobs: i64,
    /// Those of them that are open, which it would hide now.
    pub open: i64,
    /// Those of them that were reproduced.
    pub reproduced: i64,
    #[schema(value_type = Object)]
    pub by_priority: BTreeMap<Priority, i64>,
    /// The most urgent of them.
    #[schema(value_type = Option<String>)]
    pub most_urgent: Option<JobId>,
    /// The jobs that it covers and would not hide, because they worked on a twin.
    pub twin_effects: i64,
}
