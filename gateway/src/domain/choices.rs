//! What admins change while the gateway runs: policy, mirrors and retention.

use std::collections::BTreeMap;

use sentinelsandbox_engine::{Mirror, Policy};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ids::ConnectorId;
use crate::support::error::UserError;
use crate::support::name::Name;
use crate::support::values::Span;

/// An admin's choices of policy.
/// What is not chosen here comes from each worker's settings file, as its limits always do.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyChoices {
    pub threshold: Option<u8>,
    pub forbidden_classes: Option<Vec<Name>>,
}

impl PolicyChoices {
    /// The policy that results from laying these choices over a worker's own.
    pub fn over(&self, mut policy: Policy) -> Policy {
        policy.threshold = self.threshold.unwrap_or(policy.threshold);
        if let Some(classes) = &self.forbidden_classes {
            policy.forbidden_classes = classes.iter().map(Name::to_string).collect();
        }
        policy
    }
}

/// A mirror, with the text that it was read from.
pub struct StoredMirror {
    pub mirror: Mirror,
    pub toml: String,
}

impl StoredMirror {
    /// Reads a mirror's TOML.
    pub fn parse(toml: String) -> Result<Self, UserError> {
        Ok(Self {
            mirror: Mirror::parse(&toml).map_err(UserError::invalid)?,
            toml,
        })
    }
}

/// An admin's choices of retention.
/// What is not chosen here comes from the settings file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionChoices {
    pub raw: Option<Span>,
    pub verdicts: Option<Span>,
    pub audit: Option<Span>,
    /// While it is on, nothing is purged.
    pub legal_hold: bool,
}

impl RetentionChoices {
    /// The retention that results from laying these choices over the settings, before any
    /// connector's own.
    pub fn over(&self, defaults: RetentionDefaults) -> Retention {
        Retention {
            raw: self.raw.unwrap_or(defaults.raw),
            verdicts: self.verdicts.unwrap_or(defaults.verdicts),
            audit: self.audit.unwrap_or(defaults.audit),
            legal_hold: self.legal_hold,
            connectors: BTreeMap::new(),
            raw_by_connector_id: Vec::new(),
        }
    }

    /// Refuses a time that is too short. A slip of the unit must not wipe the records, and an admin
    /// must not wipe their own tracks.
    pub fn validate(&self) -> Result<(), UserError> {
        for (name, chosen, least) in [
            ("verdicts", self.verdicts, Span::hours(1)),
            ("audit", self.audit, Span::hours(7 * 24)),
        ] {
            if chosen.is_some_and(|chosen| chosen.0 < least.0) {
                return Err(UserError::invalid(format!(
                    "`{name}` must be at least {least}; `m` is minutes, so write months in days"
                )));
            }
        }
        Ok(())
    }
}

/// The retention in force.
#[derive(Clone, Serialize, ToSchema)]
pub struct Retention {
    pub raw: Span,
    pub verdicts: Span,
    pub audit: Span,
    pub legal_hold: bool,
    /// The connectors that have a raw retention of their own.
    pub connectors: BTreeMap<String, Span>,
    /// The same by id, with the connectors that have been removed.
    #[serde(skip)]
    pub raw_by_connector_id: Vec<(ConnectorId, Span)>,
}

/// How much is, or was, past its retention.
#[derive(Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Expired {
    pub raw_alerts: u64,
    /// Alerts, each with its jobs, verdicts and notes.
    pub verdicts: u64,
    pub audit_entries: u64,
}

/// How long things are kept until an admin chooses otherwise.
#[derive(Clone, Copy)]
pub struct RetentionDefaults {
    pub raw: Span,
    pub verdicts: Span,
    pub audit: Span,
}
