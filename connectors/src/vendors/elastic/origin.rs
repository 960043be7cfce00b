//! The keys in the origin of an alert from Elastic.

/// The document's `_id`.
pub const ID: &str = "id";
/// The document's `_index`. It tells apart documents with one id, when repeats are looked for.
pub const INDEX: &str = "index";
/// The Kibana space that the alert is in.
pub const SPACE: &str = "space";
/// Present if the alert's rule adds later events to it, instead of raising new alerts.
pub const SUPPRESSES: &str = "suppresses";
