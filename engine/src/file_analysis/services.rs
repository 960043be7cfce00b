//! What the engine does for a running program from outside its sandbox, if that was approved.

use sentinelsandbox_model::redaction::redact;
use sentinelsandbox_protocol::analysis::{Obstacle, Step};
use sentinelsandbox_protocol::deep::{Answer, Fetch};

use super::egress::{self, Relay};
use super::report::FileReport;
use crate::sandbox::Channel;

/// The most that a dump may take once gzipped. The worker holds it in memory.
const LARGEST_DUMP_MB: usize = 128;

/// The default does nothing, whatever a sandbox asks for.
#[derive(Default)]
pub struct Services<'a> {
    pub relay: Option<Relay<'a>>,
    /// Whether a dump is still to be taken.
    pub is_dump_due: bool,
    pub dump: Option<Vec<u8>>,
}

impl Services<'_> {
    /// Relays a request or refuses it, and records which.
    pub async fn answer(&mut self, fetch: Fetch, report: &mut FileReport) -> Answer {
        let (Some(relay), Some(run)) = (&mut self.relay, &mut report.run) else {
            return egress::forbidden();
        };
        let ms = fetch.ms;
        let (mut attempt, answer) = relay.take(fetch).await;
        attempt.request = redact(&attempt.request);
        attempt.outcome = redact(&attempt.outcome);
        let decision = if attempt.allowed {
            "allowed"
        } else {
            "refused"
        };
        run.timeline.push(Step {
            ms,
            pid: 0,
            call: "egress".to_owned(),
            detail: format!("{decision} {}: {}", attempt.request, attempt.outcome),
            result: None,
        });
        run.egress.get_or_insert_default().push(attempt);
        answer
    }

    /// Takes the dump if it is due. One that fails is a gap.
    pub async fn dump_once(&mut self, channel: &mut Channel, report: &mut FileReport) {
        if !std::mem::take(&mut self.is_dump_due) {
            return;
        }
        let why = match channel.dump_memory(LARGEST_DUMP_MB << 20).await {
            Ok(Some(dump)) => {
                self.dump = Some(dump);
                return;
            }
            Ok(None) => format!("gzipped, it is over {LARGEST_DUMP_MB} MiB"),
            Err(error) => error.to_string(),
        };
        report.add_gap(Obstacle::RecordCut, &format!("there is no dump: {why}"));
    }
}
