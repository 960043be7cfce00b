//! What travels with an alert from its intake to its delivery.

use std::collections::BTreeMap;

/// What a vendor needs to find an alert again, such as an incident's id.
///
/// It comes from the sender, so it is not trusted.
pub type Origin = BTreeMap<String, String>;

/// A key of an [`Origin`]. It says that the request uploaded a file, which gets its own verdict.
pub const CARRIES_FILE: &str = "carries_file";
