//! How a list of audit entries is narrowed and paged.

use serde::Deserialize;

/// Which entries to list. Each value that is given must match exactly.
#[derive(Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    pub actor: Option<String>,
    pub action: Option<String>,
    pub subject: Option<String>,
    /// Only entries with a lower number: the `next` of the page before.
    pub before: Option<i64>,
}
