//! Untrusted files, as the gateway keeps track of them.

use sentinelsandbox_engine::files::Sample;
use serde::Serialize;
use utoipa::ToSchema;

use super::ids::{ConnectorId, JobId};

/// Who handed a file in, and why.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = File)]
pub struct FileRecord {
    pub name: String,
    pub size: i64,
    pub sha256: String,
    pub submitter: String,
    pub consent: String,
    /// The job of the alert that it came in.
    #[schema(value_type = Option<String>)]
    pub carrier_id: Option<JobId>,
}

/// All that comes with an uploaded file, except its bytes.
pub struct NewFile {
    pub sample: Sample,
    pub consent: String,
    pub submitter: String,
    /// The connector whose destination gets the verdict.
    pub connector_id: ConnectorId,
    /// A value that is the same for a repeat of the same request.
    pub fingerprint: String,
}
