//! The things that the gateway's parts pass to one another: jobs, connectors, users and the like.
//!
//! They are plain data, with the rules that need nothing else. A type that derives `ToSchema` or
//! `IntoParams` is part of the public API, so its name, fields and doc comments are published.

mod access;
mod advice;
mod approval;
pub mod artifact;
mod choices;
mod connector;
mod delivery;
mod event;
mod file;
pub mod file_backlog;
mod filter;
mod health;
mod ids;
mod job;
mod kind;
mod period;
mod rank;
mod route;
mod sender_auth;
mod sighting;
mod suppression;
mod token;
mod triage;
mod twin;
mod work;

pub use access::{ApiToken, Role, User, UserChange};
pub use advice::{Advice, AdvicePurpose, DRAFT_RULE_NAME, ModelAnswer, ModelQuestion};
pub use approval::{Approval, ApprovalState, ApprovalTerms, NewApproval, Permit, TIME_TO_DECIDE};
pub use choices::{
    Expired, PolicyChoices, Retention, RetentionChoices, RetentionDefaults, StoredMirror,
};
pub use connector::{
    ConnectorSettings, DEFAULT_RATE_LIMIT, DestinationView, StoredConnector, vendor_named,
};
pub use delivery::{Batching, DeliveryOutcome, DeliveryRecord, DeliveryState, RETRY_FOR};
pub use event::{event_key, time_of_event};
pub use file::{FileRecord, NewFile};
pub use filter::{JobFilter, NO_OWNER, Order, Page};
pub use health::{Counts, Health, RefusalCount, SKIPPED_CODE};
pub use ids::{
    AdviceId, AlertId, ApprovalId, CampaignId, ConnectorId, DeliveryId, JobId, NoteId, PASTED,
    ReceiptId, SuppressionId, UserId, WorkerId,
};
pub use job::{Campaign, JobRecord, JobState, Note, Receipt, SignedVerdict, TimelineEntry};
pub use kind::{JobKind, Queue};
pub use period::{ByPriority, PeriodCounts, RuleCounts};
pub use rank::Rank;
pub use route::{Addressee, DEFAULT_DESTINATION, Route};
pub use sender_auth::{Entra, SenderAuth};
pub use sighting::{LinkedFile, SharedValue, linking_values};
pub use suppression::{
    ANY, LONGEST_TEXT, NewSuppression, Suppression, SuppressionPreview, route_of,
};
pub use token::Token;
pub use triage::{Nature, Triage, Urgency, overruled};
pub use twin::{Finding, FindingState, Flaw, Outcomes, StoredTwin};
pub use work::{Act, Work};
