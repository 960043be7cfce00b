//! What tells one of the product's images from another: its tag and its labels.

use std::collections::HashMap;

use sentinelsandbox_fixtures::RUNNER_VERSION;
use sentinelsandbox_fixtures::runner::BUILD_PROFILE;

use crate::sandbox::error::SandboxError;
use crate::sandbox::executable::ANALYSER_VERSION;

/// Every one of the product's images has this label, whose value is `minimal`, `full` or `vm`.
pub const KIND_LABEL: &str = "sentinelsandbox.image";
const NAMESPACE_LABEL: &str = "sentinelsandbox.namespace";
const RUNNER_LABEL: &str = "sentinelsandbox.runner";
const ANALYSER_LABEL: &str = "sentinelsandbox.analyser";
const PROFILE_LABEL: &str = "sentinelsandbox.profile";

pub const MINIMAL: &str = "minimal";
pub const FULL: &str = "full";
pub const MACHINE: &str = "vm";

/// What an image holds beside the executable.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum ImageKind {
    /// Only the executable's libraries. It needs no registry.
    Minimal,
    /// MariaDB, PostgreSQL, PHP and bash.
    Full {
        /// The Debian image that it starts from.
        base: String,
    },
    /// QEMU, and a guest that has booted. It serves runs of files and the lab, and never alerts.
    VirtualMachine {
        /// The Debian image that it starts from, which becomes the guest's disk too.
        base: String,
    },
}

impl ImageKind {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Minimal => MINIMAL,
            Self::Full { .. } => FULL,
            Self::VirtualMachine { .. } => MACHINE,
        }
    }
}

/// What an image must share with an installation for the installation to choose it by itself.
#[derive(Clone)]
pub struct ImageIdentity {
    /// It is empty for an ordinary installation.
    pub namespace: String,
    pub runner: &'static str,
    pub analyser: &'static str,
    /// How the executable was compiled, so that a slow debug build never serves a release one.
    pub profile: &'static str,
}

impl ImageIdentity {
    /// The identity of images of this executable.
    pub fn own(namespace: Option<&str>) -> Result<Self, SandboxError> {
        let namespace = namespace.unwrap_or_default();
        let is_allowed = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
        if !namespace.chars().all(is_allowed) {
            let rule = "`sandbox.image_namespace` may have only lower-case letters and digits";
            return Err(SandboxError::Build(rule.to_owned()));
        }
        Ok(Self {
            namespace: namespace.to_owned(),
            runner: RUNNER_VERSION,
            analyser: ANALYSER_VERSION.unwrap_or("none"),
            profile: BUILD_PROFILE,
        })
    }

    /// The tag that a build gives to an image of this kind, and so takes from any earlier one.
    pub fn tag(&self, kind: &str) -> String {
        let repository = match self.namespace.as_str() {
            "" => format!("sentinelsandbox-{kind}"),
            namespace => format!("sentinelsandbox-{namespace}-{kind}"),
        };
        let runner = self.runner.replace('+', "-");
        // The analyser's release is the runner's, so only its fingerprint is added.
        let analyser = self.analyser.rsplit('+').next().unwrap_or_default();
        format!("{repository}:{runner}-{analyser}-{}", self.profile)
    }

    /// The labels that say all this. Each is always set, so that none is inherited from a base.
    pub fn labels(&self) -> [(&'static str, &str); 4] {
        [
            (NAMESPACE_LABEL, &self.namespace),
            (RUNNER_LABEL, self.runner),
            (ANALYSER_LABEL, self.analyser),
            (PROFILE_LABEL, self.profile),
        ]
    }

    /// Whether an image with these labels has exactly this identity.
    pub fn matches(&self, labels: &HashMap<String, String>) -> bool {
        self.labels()
            .into_iter()
            .all(|(label, value)| value_of(labels, label) == value)
    }

    /// Whether an image with these labels, of whatever version, is in the same namespace.
    pub fn shares_namespace(&self, labels: &HashMap<String, String>) -> bool {
        value_of(labels, NAMESPACE_LABEL) == self.namespace
    }
}

/// A label's value, which is empty if the image lacks it.
pub fn value_of<'a>(labels: &'a HashMap<String, String>, label: &str) -> &'a str {
    labels.get(label).map_or("", String::as_str)
}
