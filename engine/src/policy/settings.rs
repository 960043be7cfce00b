//! The policy's settings, and the version that a verdict gives for them.

use std::sync::Arc;

use sentinelsandbox_model::{Invalid, validation};
use sentinelsandbox_protocol::classes::has_fixture;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::mirror::Mirror;

/// The revision of the rules. Raise it whenever they could give the same alert another verdict.
///
/// It must never go back, or one version would stand for two sets of rules.
const REVISION: u32 = 3;

/// What an admin lets the engine do.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// The score, out of 100, that some class must reach before an alert can be cleared.
    /// The WAF's label gives its class 60, and an input that looks like a class gives it 40.
    pub threshold: u8,
    /// Classes that are never replayed. While one is, no alert is cleared.
    pub forbidden_classes: Vec<String>,
    /// The largest [size](crate::Alert::size) of an alert that is replayed.
    pub max_alert_bytes: usize,
    /// How long one alert's replay may take.
    pub deadline_ms: u64,
    /// The mirrors to apply. The first that describes a request's route is used.
    #[serde(skip)]
    pub mirrors: Arc<[Mirror]>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            threshold: 40,
            forbidden_classes: Vec::new(),
            max_alert_bytes: 2 << 20,
            deadline_ms: 3000,
            mirrors: Arc::new([]),
        }
    }
}

impl Policy {
    /// Reports every setting that is out of range.
    pub fn validate(&self) -> Result<(), Invalid> {
        let mut problems = Vec::new();
        for class in &self.forbidden_classes {
            if !has_fixture(class) {
                problems.push(format!(
                    "policy.forbidden_classes: there is no class {class:?}"
                ));
            }
        }
        if !(1..=100).contains(&self.threshold) {
            problems.push("policy.threshold must be from 1 to 100".to_owned());
        }
        if !(1..=60_000).contains(&self.deadline_ms) {
            problems.push("policy.deadline_ms must be from 1 to 60000".to_owned());
        }
        validation::require_none(problems)
    }

    /// The rules' revision, and a digest of these settings.
    pub(crate) fn version(&self) -> String {
        let digest = Sha256::digest(serde_json::to_vec(self).unwrap_or_default());
        format!("{REVISION}+{}", hex::encode(&digest[..4]))
    }

    pub(super) fn forbids(&self, class: &str) -> bool {
        self.forbidden_classes
            .iter()
            .any(|forbidden| forbidden == class)
    }
}
