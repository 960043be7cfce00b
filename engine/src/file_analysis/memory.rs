//! Has a sandbox search a dump of a guest's memory, and keeps the dump.

use std::time::Duration;

use sentinelsandbox_protocol::analysis::Obstacle;
use sentinelsandbox_protocol::deep::Assignment;

use super::analyser::{Analyser, AnalyserJob};
use super::report::FileReport;
use super::services::Services;
use super::settings::FileSettings;
use crate::sandbox::spec::{EntryPoint, Image};
use crate::sandbox::{Pool, SandboxSpec};

/// The search runs in a plain container of the machine's image, which has the clean guest to
/// compare the dump with.
pub async fn sift_and_keep(
    dump: Vec<u8>,
    pool: &Pool,
    settings: &FileSettings,
    version: &'static str,
    report: &mut FileReport,
) {
    let mut spec = SandboxSpec::hardened(EntryPoint::Analyser, settings.limits.memory_mb);
    if let Some(run) = &mut report.run {
        run.has_memory_dump = true;
        spec.image = Image::Named(run.machine.clone().unwrap_or_default());
    }
    match Analyser::start(pool, &spec, version).await {
        Ok(analyser) => {
            let job = AnalyserJob {
                assignment: Assignment::SiftMemory {
                    size: dump.len() as u64,
                },
                content: &dump,
                allowed: Duration::from_secs(settings.limits.seconds),
            };
            analyser.run(job, &mut Services::default(), report).await;
        }
        Err(error) => {
            let detail = format!("the dump was not searched: {error}");
            report.add_gap(Obstacle::AnalyserStopped, &detail);
        }
    }
    report.add_artifact("memory.raw.gz", dump);
}
