//! What the trail can say. No field takes free text, so no entry can hold a payload or a secret.

use std::fmt;
use std::net::IpAddr;

use sentinelsandbox_engine::Verdict;
use serde::Serialize;

use crate::domain::Role;
use crate::support::name::Name;
use crate::support::values::Span;

/// Who did something.
#[derive(Debug, Clone, PartialEq)]
pub enum Actor {
    User(Name),
    Token(Name),
    /// Whoever can read the key ring.
    CommandLine,
    Gateway,
    /// Someone who has not signed in.
    Stranger,
}

impl fmt::Display for Actor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::User(name) => write!(out, "user:{name}"),
            Self::Token(name) => write!(out, "token:{name}"),
            Self::CommandLine => out.write_str("cli"),
            Self::Gateway => out.write_str("gateway"),
            Self::Stranger => out.write_str("stranger"),
        }
    }
}

/// How someone tried to sign in.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SignInMethod {
    Password,
    Invitation,
    Sso,
}

/// Something that happened. The names of its variants and fields are stored, so they must never
/// change.
#[derive(Serialize)]
#[serde(tag = "action", content = "detail", rename_all = "snake_case")]
pub enum Event {
    SignedIn {
        method: SignInMethod,
        source: Option<IpAddr>,
    },
    SignInRefused {
        method: SignInMethod,
        source: Option<IpAddr>,
    },
    SignedOut,
    UserAdded {
        role: Role,
    },
    UserChanged {
        role: Role,
        disabled: bool,
    },
    UserRemoved,
    UserInvited,
    PasswordSet,
    TokenCreated {
        role: Role,
        #[serde(skip_serializing_if = "Option::is_none")]
        expires_in: Option<Span>,
    },
    TokenRevoked,

    ConnectorAdded {
        kind: Name,
    },
    /// It names the settings, and never gives their values.
    ConnectorChanged {
        settings: Vec<Name>,
    },
    SecretRotated {
        old_revoked: bool,
    },
    ConnectorRemoved,
    MirrorSaved {
        version: Name,
    },
    MirrorRemoved,
    TwinSaved {
        /// The hash of its file.
        sha256: Name,
        /// How many kept attacks are to be replayed on it.
        rechecks: usize,
    },
    TwinRemoved,
    PolicyChanged {
        threshold: Option<u8>,
        forbidden_classes: Option<Vec<Name>>,
    },
    RetentionChanged {
        raw: Option<Span>,
        verdicts: Option<Span>,
        audit: Option<Span>,
        legal_hold: bool,
    },
    KeysResealed {
        values: u64,
    },
    BackedUp,
    Restored,
    MovedToPostgres {
        rows: u64,
    },
    /// Its subject is a row that could not be read.
    DamageRemoved,

    AlertsSubmitted {
        alerts: usize,
    },
    FileQuarantined {
        sha256: Name,
        bytes: i64,
    },
    /// A file was found in an alert's request.
    FileFound {
        job: Name,
    },
    FilesSkipped {
        files: usize,
    },
    VerdictReached {
        verdict: Verdict,
        reason: Name,
        /// The hash of its signed statement.
        evidence: Name,
    },
    TwinAnswered {
        job: Name,
        result: Name,
    },
    ReplayRequested {
        job: Name,
    },
    RunRequested {
        job: Name,
    },
    DeepRunAsked {
        approval: Name,
        memory_dump: bool,
        egress: bool,
    },
    DeepRunApproved {
        approval: Name,
        job: Name,
        within: Span,
    },
    DeepRunDenied {
        approval: Name,
    },
    DeepRunStarted {
        approval: Name,
    },
    /// It names the note that holds the reason, since a reason is free text.
    RawViewed {
        note: Name,
    },
    RawDownloaded {
        artifact: Name,
        note: Name,
    },
    Overruled {
        verdict: Verdict,
        note: Name,
    },
    Closed {
        note: Option<Name>,
    },
    Reopened {
        note: Option<Name>,
    },
    Assigned {
        owner: Option<Name>,
        note: Option<Name>,
    },
    Noted {
        note: Option<Name>,
    },
    SuppressionAdded {
        /// How many open jobs it hid at once.
        hidden: usize,
    },
    SuppressionRemoved {
        reopened: usize,
    },
    /// Its subject is what was exported, or the job whose evidence was.
    Exported,
    HoldChanged {
        held: bool,
    },
    ModelAsked {
        purpose: &'static str,
        model: Name,
        prompt_sha256: Name,
    },
    ModelAnswered {
        outcome: &'static str,
        reply_sha256: Option<Name>,
        job: Option<Name>,
    },
    RuleApproved {
        sha256: Name,
    },
    RuleRemoved,
    Delivered,
    DeliveryAbandoned,
    DeadLettersResent {
        deliveries: u64,
    },

    RawAlertsPurged {
        alerts: u64,
    },
    VerdictsPurged {
        alerts: u64,
    },
    /// Its subject is the number of the last entry that went.
    AuditPurged {
        entries: u64,
    },
    /// The record of the trail's end was found missing or forged, so entries may have been cut off
    /// before this one.
    HeadLost,
}

/// An event, and the job, user or other thing that it happened to.
pub struct AuditRecord {
    pub event: Event,
    pub subject: Name,
}

impl Event {
    /// This event, as having happened to `subject`.
    pub fn about(self, subject: impl AsRef<str>) -> AuditRecord {
        AuditRecord {
            event: self,
            subject: Name::like(subject),
        }
    }
}
