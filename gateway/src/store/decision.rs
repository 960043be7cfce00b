//! A verdict on its way into the database, and the evidence that is signed for it.

use anyhow::Result;
use chrono::SecondsFormat;
use sentinelsandbox_engine::files::{Artifact, FileReport, FileSettings, Sample};
use sentinelsandbox_engine::{Alert, Judgement, RedactedAlert, Verdict};
use serde_json::{Value, json};

use super::entities::{job, verdict};
use super::{Claimed, FileRecord, Store, now, time_of};
use crate::evidence::{self, Attestation, INDICATORS, INPUT, REPORT, Subject, VERDICT, sha256};

pub struct Decided {
    job: job::Model,
    judgement: Judgement,
    redacted: Option<RedactedAlert>,
    about: About,
}

enum About {
    /// Absent if it could not be opened.
    Alert(Option<Box<Alert>>),
    File {
        file: Box<FileRecord>,
        report: Box<FileReport>,
        settings: Value,
    },
}

impl Claimed {
    pub fn decide(&self, judgement: Judgement, redacted: Option<RedactedAlert>) -> Decided {
        let about = About::Alert(self.input.as_ref().ok().cloned().map(Box::new));
        Decided {
            job: self.job.clone(),
            judgement,
            redacted,
            about,
        }
    }
}

impl Claimed<Sample> {
    pub fn report(self, file: FileRecord, report: FileReport, settings: &FileSettings) -> Decided {
        let judgement = report.judgement.clone();
        let about = About::File {
            file: file.into(),
            report: report.into(),
            settings: settings.fingerprint(),
        };
        Decided {
            job: self.job,
            judgement,
            redacted: None,
            about,
        }
    }
}

/// All that one verdict adds, made before the write lock is taken.
pub(super) struct Signed {
    pub job: job::Model,
    pub judgement: Judgement,
    pub redacted: Option<RedactedAlert>,
    pub row: verdict::Model,
    /// The hash of the signed statement.
    pub evidence: String,
    pub artifacts: Vec<Artifact>,
    /// The files that came in its alert.
    pub uploads: Vec<Sample>,
    pub is_for_siem: bool,
}

impl Store {
    pub(super) fn sign(
        &self,
        Decided {
            job,
            judgement,
            redacted,
            about,
        }: Decided,
    ) -> Result<Signed> {
        let (decided_at, verdict) = (now(), serde_json::to_string(&judgement)?);
        let time = time_of(decided_at).to_rfc3339_opts(SecondsFormat::Millis, true);
        let mut predicate = json!({
            "job": job.id,
            "decided_at": time,
            "verdict": judgement.verdict,
            "versions": judgement.versions,
            "isolation": judgement.isolation,
        });
        let (mut artifacts, mut uploads, mut is_for_siem) = (Vec::new(), Vec::new(), true);
        let input = match about {
            About::Alert(None) => None,
            About::Alert(Some(alert)) => {
                uploads = alert.uploads();
                Some(sha256(&evidence::input_of_alert(
                    &self.identity,
                    &job.alert_id,
                    &alert,
                )?))
            }
            About::File {
                file,
                report,
                settings,
            } => {
                (predicate["file"], predicate["settings"]) = (json!(file), settings);
                // Beside the verdict on its alert, this one would read as a clearing.
                is_for_siem =
                    file.carrier_id.is_none() || judgement.verdict != Verdict::FileNoFindings;
                artifacts.push(Artifact {
                    name: REPORT,
                    bytes: serde_json::to_vec(&report)?,
                });
                artifacts.push(Artifact {
                    name: INDICATORS,
                    bytes: serde_json::to_vec(&report.stix(&time))?,
                });
                artifacts.extend(report.artifacts);
                Some(file.sha256)
            }
        };
        let subjects = [(INPUT, input), (VERDICT, Some(sha256(verdict.as_bytes())))].into_iter();
        let subjects = subjects.chain(
            artifacts
                .iter()
                .map(|artifact| (artifact.name, Some(sha256(&artifact.bytes)))),
        );
        let subjects = subjects
            .filter_map(|(name, hash)| Some(Subject::new(name, hash?)))
            .collect();
        let Attestation {
            statement,
            signature,
        } = Attestation::sign(&self.identity, subjects, predicate)?;
        let evidence = sha256(statement.as_bytes());
        let (statement, signature) = (Some(statement), Some(signature));
        let row = verdict::Model {
            id: job.id.clone(),
            judgement: verdict,
            decided_at,
            statement,
            signature,
        };
        Ok(Signed {
            job,
            judgement,
            redacted,
            row,
            evidence,
            artifacts,
            uploads,
            is_for_siem,
        })
    }
}
