//! Takes an untrusted file through a sandbox to its report. Nothing here parses the file.
//!
//! [`Engine::analyse`](crate::Engine::analyse) is the way in, and [`FileReport`] is the result. A
//! [`Lab`] is a shell in a sandbox, for looking at files by hand.
//!
//! Analysis needs this crate's `files` feature, which is on by default. Without it everything here
//! still exists, and each file gets a verdict that says why it was not analysed.

mod analyse;
mod analyser;
mod clamd;
mod dynamic;
mod egress;
mod events;
mod lab;
mod memory;
mod refusal;
mod report;
mod services;
mod settings;
mod stix;
mod verdict;

pub use analyse::Analysis;
pub use egress::{AllowedName, EgressAttempt, EgressSettings};
pub use lab::Lab;
pub use report::{Artifact, FILE_LIMITATION, FileReport, Member, Run};
pub use sentinelsandbox_model::{MOST_UPLOADS, Sample};
pub use sentinelsandbox_protocol::analysis::{
    Change, ChangeKind, Concern, Entry, FileEntry, FileFinding, Finding, Gap, Indicator,
    IndicatorKind, Limits, Obstacle, Source, Step,
};
pub use sentinelsandbox_protocol::deep::Depth;
pub use settings::{DynamicSettings, FileSettings};

#[cfg(test)]
mod tests;
