//! How a list of audit entries is narrowed and paged.

use serde::Deserialize;

use crate::support::values::DayOrMoment;

/// Which entries to list. An actor, action or subject must match exactly.
#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    pub actor: Option<String>,
    pub action: Option<String>,
    pub subject: Option<String>,
    /// The first day, such as `2026-03-05`, or the first moment.
    #[param(value_type = Option<String>)]
    pub from: Option<DayOrMoment>,
    /// The last day, or the moment that the period ends at.
    #[param(value_type = Option<String>)]
    pub to: Option<DayOrMoment>,
    /// Only entries with a lower number: the `next` of the page before.
    pub before: Option<i64>,
}
