//! The few concerns that, when they stand alone, make an alert less pressing.

use serde::{Deserialize, Serialize};

/// All that is left to worry about in an alert that was not cleared.
///
/// It is recorded only after every other check has passed, so no other doubt can hide behind it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Concern {
    /// A rule about the method, the content type, a numeric host, the client's name or the
    /// characters that a site accepts.
    SitePolicy,
    /// An ordinary link to a public host, which only that host could make harmful.
    PublicUrl,
    /// A part that was not logged, beside a flagged part that was whole and inert.
    UnloggedPart,
    /// The request reads a file or probes for one. It is looked for only after a 404 or a 410.
    FileAccess,
}
