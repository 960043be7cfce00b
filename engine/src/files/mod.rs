//! Takes an untrusted file through a sandbox to its report. Nothing here parses the file.

mod clamd;
mod conversation;
mod dynamic;
mod lab;
mod report;
mod stix;

use std::time::Duration;

pub use lab::Lab;
pub use report::{Artifact, FILE_LIMITATION, FileReport, Member, Run};
pub use sentinelsandbox_model::Sample;
pub use sentinelsandbox_protocol::analysis::{
    Change, ChangeKind, Concern, Entry, Finding, Gap, Indicator, IndicatorKind, Limits, Obstacle,
    Source, Step,
};
use sentinelsandbox_protocol::analysis::{Inspection, Request, Task};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::sandbox::{Host, SandboxError};
use crate::{Engine, Verdict};
use conversation::Conversation;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Analysis {
    Static,
    /// Static analysis, and then a watched run.
    Dynamic,
}

impl Analysis {
    pub fn code(self) -> &'static str {
        match self {
            Self::Static => "static",
            Self::Dynamic => "dynamic",
        }
    }

    /// Only the exact word asks for a run.
    pub fn from_code(code: &str) -> Self {
        if code == Self::Dynamic.code() {
            Self::Dynamic
        } else {
            Self::Static
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FileSettings {
    pub limits: Limits,
    /// A clamd's socket: an absolute path, or `host:port`.
    pub clamd: Option<String>,
    pub dynamic: DynamicSettings,
    /// YARA rules to use beside the starter set.
    #[serde(skip)]
    pub rules: Vec<Source>,
    /// The public keys that a supplied signature is checked against.
    #[serde(skip)]
    pub trusted_keys: Vec<Source>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DynamicSettings {
    pub enabled: bool,
    /// A Docker runtime with a kernel of its own.
    pub runtime: String,
    pub seconds: u64,
}

impl Default for DynamicSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            runtime: "runsc".to_owned(),
            seconds: 20,
        }
    }
}

impl FileSettings {
    /// What decides a report: the limits, the rules and keys by their hashes, and whether ClamAV and runs are on.
    pub fn fingerprint(&self) -> serde_json::Value {
        let hashes = |sources: &[Source]| -> serde_json::Map<_, _> {
            sources
                .iter()
                .map(|source| (source.name.clone(), sha256(source.text.as_bytes()).into()))
                .collect()
        };
        serde_json::json!({
            "limits": self.limits,
            "clamav": self.clamd.is_some(),
            "dynamic": self.dynamic,
            "rules": hashes(&self.rules),
            "trusted_keys": hashes(&self.trusted_keys),
        })
    }
}

impl Engine {
    /// Analyses a file in a sandbox of its own. Whatever goes wrong, the report says so.
    pub async fn analyse(
        &self,
        sample: &Sample,
        analysis: Analysis,
        settings: &FileSettings,
    ) -> FileReport {
        let size = sample.content.len() as u64;
        if size > settings.limits.file_bytes {
            return self.refuse_oversized(&sample.name, size, settings);
        }
        let mut report = FileReport::blank(&sample.name, size, self.isolation(), settings);
        report.sha256 = Some(sha256(&sample.content));
        match examine(self.host(), sample, analysis, settings, &mut report).await {
            Ok(()) => report.concluded(),
            Err(Halt::Refused { reason, summary }) => {
                report.with_verdict(Verdict::PolicyRejected, reason, &summary)
            }
            Err(Halt::Failed(error)) => {
                tracing::warn!(%error, "a file's sandbox failed");
                report.failed()
            }
        }
    }

    /// The report on a file that has outlasted every try at analysing it.
    pub fn give_up_on_file(&self, name: &str, size: u64, settings: &FileSettings) -> FileReport {
        FileReport::blank(name, size, self.isolation(), settings).failed()
    }

    /// The report on a file that is too large to read.
    pub fn refuse_oversized(&self, name: &str, size: u64, settings: &FileSettings) -> FileReport {
        let summary = format!(
            "The file is over the limit of {} bytes, and was not read.",
            settings.limits.file_bytes
        );
        FileReport::blank(name, size, self.isolation(), settings).with_verdict(
            Verdict::PolicyRejected,
            "too_large",
            &summary,
        )
    }
}

enum Halt {
    Refused {
        reason: &'static str,
        summary: String,
    },
    Failed(SandboxError),
}

impl<E: Into<SandboxError>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

async fn examine(
    host: Host<'_>,
    sample: &Sample,
    analysis: Analysis,
    settings: &FileSettings,
    report: &mut FileReport,
) -> Result<(), Halt> {
    let stage = match analysis {
        Analysis::Static => None,
        Analysis::Dynamic => Some(dynamic::Stage::prepare(host, settings).await?),
    };
    let inspection = Inspection {
        name: report.name.clone(),
        claimed_type: sample.claimed_type.clone(),
        passwords: sample.passwords.clone(),
        signature: sample.signature.clone(),
        trusted_keys: settings.trusted_keys.clone(),
        rules: settings.rules.clone(),
        limits: settings.limits,
    };
    let request = Request {
        size: report.size,
        seconds: settings.limits.seconds,
        task: Task::Inspect(inspection.into()),
    };
    let allowed = Duration::from_secs(request.seconds);
    let conversation = Conversation::start(host, settings.limits.memory_mb, None, |_| ()).await?;
    conversation
        .hold(&request, &sample.content, allowed, report)
        .await;

    if sample.is_partial {
        report.add_gap(Obstacle::Damaged, "the log does not hold the file exactly");
    }
    if let Some(socket) = &settings.clamd {
        match clamd::scan(socket, &sample.content, allowed).await {
            Ok(None) => {}
            Ok(Some(detail)) => report.add_finding(Finding {
                code: Concern::AntivirusMatch,
                path: report.name.clone(),
                detail,
            }),
            Err(error) => report.add_gap(Obstacle::AntivirusFailed, &error.to_string()),
        }
    }
    if let Some(stage) = stage {
        stage.run(&sample.content, report).await;
    }
    Ok(())
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
