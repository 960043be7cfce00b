//! The things that the gateway's parts pass to one another: jobs, connectors, users and the like.
//!
//! They are plain data, with the rules that need nothing else. A type that derives `ToSchema` or
//! `IntoParams` is part of the public API, so its name, fields and doc comments are published.

mod access;
mod advice;
pub mod artifact;
mod choices;
mod connector;
mod delivery;
mod file;
pub mod file_backlog;
mod filter;
mod health;
mod ids;
mod job;
mod kind;
mod route;
mod sender_auth;
mod token;
mod twin;

pub use access::{ApiToken, Role, User, UserChange};
pub use advice::{Advice, AdvicePurpose, DRAFT_RULE_NAME, ModelAnswer, ModelQuestion};
pub use choices::{
    Expired, PolicyChoices, Retention, RetentionChoices, RetentionDefaults, StoredMirror,
};
pub use connector::{
    ConnectorSettings, DEFAULT_RATE_LIMIT, DestinationView, StoredConnector, vendor_named,
};
pub use delivery::{DeliveryOutcome, DeliveryRecord, DeliveryState, RETRY_FOR};
pub use file::{FileRecord, NewFile};
pub use filter::{JobFilter, Order, Page};
pub use health::{Counts, Health, RefusalCount, SKIPPED_CODE};
pub use ids::{
    AdviceId, AlertId, CampaignId, ConnectorId, JobId, NoteId, PASTED, ReceiptId, UserId, WorkerId,
};
pub use job::{Campaign, JobRecord, JobState, Note, Receipt, SignedVerdict, TimelineEntry};
pub use kind::{JobKind, Queue};
pub use route::Route;
pub use sender_auth::{Entra, SenderAuth};
pub use token::Token;
pub use twin::{Finding, FindingState, Flaw, Outcomes, StoredTwin};
