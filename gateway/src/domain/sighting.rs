//! The names, addresses and hashes by which one file is linked to others.

use std::collections::BTreeSet;

use sentinelsandbox_engine::files::{FileReport, IndicatorKind};
use serde::Serialize;
use utoipa::ToSchema;

use super::ids::JobId;

/// The hash of no bytes, which every empty file shares.
const EMPTY_SHA256: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

/// A domain, address or hash of one file's report that other files showed too.
#[derive(Serialize, ToSchema)]
pub struct SharedValue {
    pub value: String,
    /// How many other files showed it.
    pub count: i64,
    /// The newest of them.
    pub files: Vec<LinkedFile>,
}

/// Another file, and the job in which it showed the value.
#[derive(Serialize, ToSchema)]
pub struct LinkedFile {
    #[schema(value_type = String)]
    pub job_id: JobId,
    pub name: String,
}

/// Every domain and address of a report, and the hashes of the file, of its members, and of what a
/// run wrote or fetched. A URL's host is among the domains already.
pub fn linking_values(report: &FileReport) -> BTreeSet<&str> {
    let mut values = BTreeSet::from_iter(report.sha256.as_deref());
    values.extend(report.members.iter().map(|it| it.entry.sha256.as_str()));
    let hosts = report
        .indicators
        .iter()
        .filter(|it| it.kind != IndicatorKind::Url);
    values.extend(hosts.map(|it| it.value.as_str()));
    if let Some(run) = &report.run {
        values.extend(run.changes.iter().filter_map(|it| it.sha256.as_deref()));
        values.extend(
            run.egress
                .iter()
                .flatten()
                .filter_map(|it| it.sha256.as_deref()),
        );
    }
    values.remove(EMPTY_SHA256);
    values
}
