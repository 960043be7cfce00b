//! The steps of one file's analysis.

use std::time::Duration;

use sentinelsandbox_model::Sample;
use sentinelsandbox_protocol::analysis::{
    AnalysisRequest, Concern, FileFinding, Inspection, Obstacle, Task,
};
use sentinelsandbox_protocol::deep::{Assignment, Depth};
use sha2::{Digest, Sha256};

use super::analyser::{Analyser, AnalyserJob};
use super::dynamic::Supervisor;
use super::refusal::{AnalysisError, FileRefusal};
use super::report::FileReport;
use super::services::Services;
use super::settings::FileSettings;
use super::{clamd, verdict};
use crate::Engine;
use crate::sandbox::SandboxSpec;
use crate::sandbox::executable::ANALYSER_VERSION;
use crate::sandbox::spec::EntryPoint;

/// How far a file is analysed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Analysis {
    /// The file is parsed, and nothing is run.
    Static,
    /// Static analysis, and then a watched run.
    Dynamic,
}

impl Analysis {
    /// The word under which it is stored and shown.
    pub fn code(self) -> &'static str {
        match self {
            Self::Static => "static",
            Self::Dynamic => "dynamic",
        }
    }

    /// Reads a code. Only the exact word asks for a run, and any other is taken as static.
    pub fn from_code(code: &str) -> Self {
        if code == Self::Dynamic.code() {
            Self::Dynamic
        } else {
            Self::Static
        }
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
        let run = (analysis == Analysis::Dynamic).then(Depth::default);
        self.analyse_and_run(sample, run, settings).await
    }

    /// Analyses a file, and runs it with a dump of its memory, with egress, or with both. Whoever
    /// calls this has approved that.
    pub async fn analyse_deeply(
        &self,
        sample: &Sample,
        depth: Depth,
        settings: &FileSettings,
    ) -> FileReport {
        self.analyse_and_run(sample, Some(depth), settings).await
    }

    async fn analyse_and_run(
        &self,
        sample: &Sample,
        run: Option<Depth>,
        settings: &FileSettings,
    ) -> FileReport {
        let size = sample.content.len() as u64;
        if size > settings.limits.file_bytes {
            return self.refuse_oversized(&sample.name, size, settings);
        }
        let mut report = FileReport::blank(&sample.name, size, self.isolation(), settings);
        match examine(self, sample, run, settings, &mut report).await {
            Ok(()) => verdict::conclude(report),
            Err(AnalysisError::Refused(refusal)) => verdict::refuse(report, &refusal),
            Err(AnalysisError::Sandbox(error)) => {
                tracing::warn!(%error, "a file's sandbox failed");
                verdict::fail(report)
            }
        }
    }

    /// The report on a file for which every try at an analysis has failed.
    pub fn give_up_on_file(&self, name: &str, size: u64, settings: &FileSettings) -> FileReport {
        verdict::fail(FileReport::blank(name, size, self.isolation(), settings))
    }

    /// The report on a deep run whose approval no longer holds.
    pub fn refuse_unapproved(&self, name: &str, size: u64, settings: &FileSettings) -> FileReport {
        let report = FileReport::blank(name, size, self.isolation(), settings);
        verdict::refuse(report, &FileRefusal::ApprovalLapsed)
    }

    /// The report on a file that is too large to read.
    pub fn refuse_oversized(&self, name: &str, size: u64, settings: &FileSettings) -> FileReport {
        let report = FileReport::blank(name, size, self.isolation(), settings);
        let limit_bytes = settings.limits.file_bytes;
        verdict::refuse(report, &FileRefusal::TooLarge { limit_bytes })
    }
}

/// Fills the report with all that the analysers find.
async fn examine(
    engine: &Engine,
    sample: &Sample,
    run: Option<Depth>,
    settings: &FileSettings,
    report: &mut FileReport,
) -> Result<(), AnalysisError> {
    let version = ANALYSER_VERSION.ok_or(FileRefusal::NotBuilt)?;
    report.sha256 = Some(hex::encode(Sha256::digest(&sample.content)));
    // The supervisor starts first, so that a run is refused before any work has been done.
    let supervisor = match run {
        None => None,
        Some(depth) => Some(Supervisor::start(engine, settings, depth, version).await?),
    };

    let spec = SandboxSpec::hardened(EntryPoint::Analyser, settings.limits.memory_mb);
    let analyser = Analyser::start(&engine.pool, &spec, version).await?;
    let job = AnalyserJob {
        assignment: Assignment::Usual(inspection_request(sample, settings, report)),
        content: &sample.content,
        allowed: Duration::from_secs(settings.limits.seconds),
    };
    analyser.run(job, &mut Services::default(), report).await;
    // If the backend went down under it, the file deserves another try.
    if report
        .gaps
        .iter()
        .any(|gap| gap.code == Obstacle::AnalyserStopped)
    {
        engine.check().await?;
    }

    for (file_name, problem) in &settings.unreadable_rules {
        report.add_unreadable_rules(file_name, problem);
    }
    if sample.is_partial {
        report.add_gap(Obstacle::Damaged, "the log does not hold the file exactly");
    }
    if let Some(socket) = &settings.clamd {
        scan_for_viruses(socket, &sample.content, settings, report).await;
    }
    if let Some(supervisor) = supervisor {
        supervisor.run(&sample.content, report).await;
    }
    Ok(())
}

/// Adds what ClamAV finds, and a gap if it cannot have read everything.
async fn scan_for_viruses(
    socket: &str,
    content: &[u8],
    settings: &FileSettings,
    report: &mut FileReport,
) {
    // The daemon skips the rest of a member that is over its limit, and still answers OK.
    let limit = settings.clamd_limit();
    let mut members = report.members.iter();
    if report.size > limit || members.any(|member| member.entry.size > limit) {
        let detail = format!(
            "the file or a member is over the {limit} bytes that clamd scans; raise its \
            StreamMaxLength and MaxFileSize, and `files.clamd_bytes`"
        );
        report.add_gap(Obstacle::AntivirusFailed, &detail);
    }
    if report.size > limit {
        return;
    }
    let allowed = Duration::from_secs(settings.limits.seconds);
    match clamd::scan(socket, content, allowed).await {
        Ok(None) => {}
        Ok(Some(signature)) => report.add_finding(FileFinding {
            code: Concern::AntivirusMatch,
            path: report.name.clone(),
            detail: signature,
        }),
        Err(error) => report.add_gap(Obstacle::AntivirusFailed, &error.to_string()),
    }
}

fn inspection_request(
    sample: &Sample,
    settings: &FileSettings,
    report: &FileReport,
) -> AnalysisRequest {
    let inspection = Inspection {
        name: report.name.clone(),
        claimed_type: sample.claimed_type.clone(),
        passwords: sample.passwords.clone(),
        signature: sample.signature.clone(),
        trusted_keys: settings.trusted_keys.clone(),
        rules: settings.rules.clone(),
        limits: settings.limits,
    };
    AnalysisRequest {
        size: report.size,
        seconds: settings.limits.seconds,
        task: Task::Inspect(Box::new(inspection)),
    }
}
