//! What was found in a file.

use std::collections::{BTreeMap, BTreeSet};

use sentinelsandbox_model::build;
use sentinelsandbox_model::redaction::redact;
use sentinelsandbox_protocol::analysis::{
    Change, FileEntry, FileFinding, Gap, Indicator, Obstacle, Step,
};
use serde::{Deserialize, Serialize};

use super::egress::EgressAttempt;
use super::settings::FileSettings;
use crate::sandbox::Isolation;
use crate::sandbox::executable::ANALYSER_VERSION;
use crate::{Judgement, Verdict, neutralise};

/// The caveat that goes with every report on a file. No setting changes it.
pub const FILE_LIMITATION: &str = "File analysis is triage evidence. No findings means that these \
    checks saw nothing, not that the file is safe: it may use a technique that no check knows, or \
    act only on another machine.";

/// The result of a file's analysis.
///
/// Except in the artifacts, every text from the file is made safe to print. Secrets are masked, but
/// not in its name or its indicators, which must stay usable.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileReport {
    /// The verdict. It holds no text from the file, so it can go to a SIEM.
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The name that the file was handed in under.
    pub name: String,
    /// The file's length in bytes.
    pub size: u64,
    /// The file's hash. It is absent if the file was not read, as when it is too large.
    pub sha256: Option<String>,
    /// The trusted key that made the supplied signature.
    pub signer: Option<String>,
    /// What an analyst should look at, the gravest first.
    pub findings: Vec<FileFinding>,
    /// What was not examined.
    pub gaps: Vec<Gap>,
    /// The file itself, and then everything inside it.
    pub members: Vec<Member>,
    /// The names and addresses that the file holds or used.
    pub indicators: BTreeSet<Indicator>,
    /// What the file did, if it was run.
    pub run: Option<Run>,
    /// The raw output of a run, which is not sanitised.
    #[serde(skip)]
    pub artifacts: Vec<Artifact>,
}

/// The file or something inside it, with what was read from it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// Its path, size, hash and type.
    #[serde(flatten)]
    pub entry: FileEntry,
    /// Lines by topic, such as `imports`, `macros`, `text` or `strings`.
    pub details: BTreeMap<String, Vec<String>>,
}

/// What a program did.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The runtime that it ran under, such as `runsc` or `vm-emulated`.
    pub runtime: String,
    /// The release of the kernel that it ran on.
    pub kernel: String,
    /// Its system calls in order, without the routine ones.
    pub timeline: Vec<Step>,
    /// The files that it added, changed and deleted.
    pub changes: Vec<Change>,
    /// The first lines that it printed.
    pub console: Vec<String>,
    /// The id of the virtual machine's image, if it ran in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// Whether that machine's memory is among the artifacts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_memory_dump: bool,
    /// Each of its connections, as the worker saw it, if egress was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub egress: Option<Vec<EgressAttempt>>,
}

/// A raw product of a run. It may be hostile, and may hold secrets.
#[derive(Debug, Clone)]
pub struct Artifact {
    /// `console.log`, `capture.pcap`, `memory.raw.gz` or `memory-strings.txt`.
    pub name: &'static str,
    /// Its content, exactly as it was recorded.
    pub bytes: Vec<u8>,
}

impl FileReport {
    /// A report with nothing in it yet, and no verdict but "inconclusive".
    pub(super) fn blank(
        name: &str,
        size: u64,
        isolation: &Isolation,
        settings: &FileSettings,
    ) -> Self {
        let analyser = ANALYSER_VERSION.unwrap_or("none");
        let versions = build::versions(settings.version(), analyser, isolation.image.clone());
        let mut judgement =
            build::judgement(Verdict::Inconclusive, "", "", versions, isolation.backend);
        judgement.class = Some("file".to_owned());
        judgement.limitation = FILE_LIMITATION.to_owned();
        Self {
            judgement,
            name: neutralise(name),
            size,
            sha256: None,
            signer: None,
            findings: Vec::new(),
            gaps: Vec::new(),
            members: Vec::new(),
            indicators: BTreeSet::new(),
            run: None,
            artifacts: Vec::new(),
        }
    }

    /// What the file really is. It is empty if the file was not examined.
    pub fn media_type(&self) -> &str {
        match self.members.first() {
            Some(file) => &file.entry.media_type,
            None => "",
        }
    }

    /// Keeps an artifact, unless there already is one of its name.
    pub(super) fn add_artifact(&mut self, name: &'static str, bytes: Vec<u8>) {
        if self.artifacts.iter().all(|kept| kept.name != name) {
            self.artifacts.push(Artifact { name, bytes });
        }
    }

    /// Adds a finding, with its text made safe.
    pub(super) fn add_finding(&mut self, finding: FileFinding) {
        self.findings.push(FileFinding {
            code: finding.code,
            path: redact(&finding.path),
            detail: redact(&finding.detail),
        });
    }

    /// Adds the gap for a rule file that could not be read.
    pub(super) fn add_unreadable_rules(&mut self, file_name: &str, problem: &str) {
        self.gaps.push(Gap {
            code: Obstacle::InvalidRules,
            path: redact(file_name),
            detail: redact(problem),
        });
    }

    /// Adds a gap that concerns the whole file.
    pub(super) fn add_gap(&mut self, code: Obstacle, detail: &str) {
        self.gaps.push(Gap {
            code,
            path: self.name.clone(),
            detail: redact(detail),
        });
    }
}
