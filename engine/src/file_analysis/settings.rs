//! The `[files]` settings.

use std::collections::BTreeMap;

use sentinelsandbox_protocol::analysis::{Limits, Source};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::egress::EgressSettings;

/// Debian's `StreamMaxLength` and `MaxFileSize`, which are lower than ClamAV's own defaults.
const USUAL_CLAMD_BYTES: u64 = 25 << 20;

/// How files are analysed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FileSettings {
    /// The bounds on one file's analysis.
    pub limits: Limits,
    /// The socket of a ClamAV daemon that scans each file too: an absolute path, or `host:port`.
    pub clamd: Option<String>,
    /// The size of the largest file that the daemon scans whole, if its limits are not Debian's.
    pub clamd_bytes: Option<u64>,
    /// Whether and how a file may be run.
    pub dynamic: DynamicSettings,
    /// What a run may reach, once an admin has approved that.
    pub egress: EgressSettings,
    /// YARA rules to use beside the starter set.
    #[serde(skip)]
    pub rules: Vec<Source>,
    /// The rule files that are not text, each by its name, with what is wrong. Each is a gap in
    /// every report.
    #[serde(skip)]
    pub unreadable_rules: BTreeMap<String, String>,
    /// The public keys that a supplied signature is checked against.
    #[serde(skip)]
    pub trusted_keys: Vec<Source>,
}

/// How a file is run, in dynamic analysis.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DynamicSettings {
    /// Whether a file may be run at all. It is off by default.
    pub enabled: bool,
    /// A Docker runtime that gives a sandbox a kernel of its own.
    pub runtime: String,
    /// Whether files are run in the virtual machine, and so not under `runtime`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub vm: bool,
    /// How long the program may run before it is killed.
    pub seconds: u64,
}

impl Default for DynamicSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            runtime: "runsc".to_owned(),
            vm: false,
            seconds: 20,
        }
    }
}

impl FileSettings {
    /// All that decides a report: the limits, the rules and keys by their hashes, and whether
    /// ClamAV and runs are on.
    pub fn fingerprint(&self) -> Value {
        let mut rules = hashes_by_name(&self.rules);
        for name in self.unreadable_rules.keys() {
            rules.insert(name.clone(), Value::Null);
        }
        let mut fingerprint = json!({
            "limits": self.limits,
            "clamav": self.clamd.is_some(),
            "dynamic": self.dynamic,
            "rules": rules,
            "trusted_keys": hashes_by_name(&self.trusted_keys),
        });
        if self.clamd.is_some() {
            fingerprint["clamav_bytes"] = json!(self.clamd_limit());
        }
        if !self.egress.allow.is_empty() {
            fingerprint["egress"] = json!(self.egress);
        }
        fingerprint
    }

    pub(super) fn clamd_limit(&self) -> u64 {
        self.clamd_bytes.unwrap_or(USUAL_CLAMD_BYTES)
    }

    /// A short hash of the fingerprint, which a report gives as its policy's version.
    pub(super) fn version(&self) -> String {
        let hash = Sha256::digest(self.fingerprint().to_string());
        hex::encode(&hash[..6])
    }
}

fn hashes_by_name(sources: &[Source]) -> Map<String, Value> {
    let mut hashes = Map::new();
    for source in sources {
        let hash = hex::encode(Sha256::digest(&source.text));
        hashes.insert(source.name.clone(), hash.into());
    }
    hashes
}
