//! Builds and signs the statement for a verdict.

use anyhow::Result;
use chrono::{DateTime, SecondsFormat, Utc};
use sentinelsandbox_engine::files::{Artifact, FileReport, FileSettings};
use sentinelsandbox_engine::{Alert, Judgement};
use serde_json::{Value, json};

use super::input::AlertInput;
use super::statement::{Statement, Subject, sign_statement};
use crate::domain::artifact::{INDICATORS, INPUT, REPORT, VERDICT};
use crate::domain::{Approval, FileRecord, JobId, SignedVerdict};
use crate::keys::Identity;
use crate::store::ClaimedJob;
use crate::support::digest::{sha256, sha256_of_json};

/// Signs the verdict on an alert. `alert` is absent if it could not be opened.
pub fn sign_alert_verdict(
    identity: &Identity,
    job: &ClaimedJob,
    alert: Option<&Alert>,
    judgement: &Judgement,
) -> Result<SignedVerdict> {
    let mut draft = Draft::new(job.id(), judgement);
    if let Some(alert) = alert {
        let input = AlertInput::new(identity, job.alert_id(), alert);
        draft.input_sha256 = Some(sha256_of_json(&input)?);
    }
    draft.sign(identity, &[])
}

/// Signs the verdict on a file, and returns it with the artifacts that it covers.
pub fn sign_file_verdict(
    identity: &Identity,
    job: &ClaimedJob,
    file: &FileRecord,
    report: FileReport,
    settings: &FileSettings,
    approval: Option<&Approval>,
) -> Result<(SignedVerdict, Vec<Artifact>)> {
    let mut draft = Draft::new(job.id(), &report.judgement);
    draft.input_sha256 = Some(file.sha256.clone());
    draft.predicate["file"] = json!(file);
    draft.predicate["settings"] = settings.fingerprint();
    if let Some(approval) = approval {
        draft.predicate["approval"] = json!(approval);
    }
    let indicators = report.stix(&timestamp(draft.decided_at));
    let mut artifacts = vec![
        Artifact {
            name: REPORT,
            bytes: serde_json::to_vec(&report)?,
        },
        Artifact {
            name: INDICATORS,
            bytes: serde_json::to_vec(&indicators)?,
        },
    ];
    artifacts.extend(report.artifacts);
    Ok((draft.sign(identity, &artifacts)?, artifacts))
}

/// A statement that has yet to be signed.
struct Draft<'a> {
    judgement: &'a Judgement,
    decided_at: DateTime<Utc>,
    input_sha256: Option<String>,
    predicate: Value,
}

impl<'a> Draft<'a> {
    fn new(job_id: &JobId, judgement: &'a Judgement) -> Self {
        let decided_at = Utc::now();
        let mut predicate = json!({
            "job": job_id,
            "decided_at": timestamp(decided_at),
            "verdict": judgement.verdict,
            "versions": judgement.versions,
            "isolation": judgement.isolation,
        });
        if let Some(answer) = &judgement.twin {
            predicate["twin"] =
                json!({"name": answer.name, "image": answer.image, "result": answer.result});
        }
        Self {
            judgement,
            decided_at,
            input_sha256: None,
            predicate,
        }
    }

    fn sign(self, identity: &Identity, artifacts: &[Artifact]) -> Result<SignedVerdict> {
        let judgement = serde_json::to_string(self.judgement)?;
        let mut subjects = Vec::new();
        if let Some(hash) = self.input_sha256 {
            subjects.push(Subject::new(INPUT, hash));
        }
        subjects.push(Subject::new(VERDICT, sha256(judgement.as_bytes())));
        for artifact in artifacts {
            subjects.push(Subject::new(artifact.name, sha256(&artifact.bytes)));
        }
        let statement = serde_json::to_string(&Statement::new(subjects, self.predicate))?;
        let signature = sign_statement(identity, &statement);
        Ok(SignedVerdict {
            judgement,
            decided_at: self.decided_at,
            statement,
            signature,
        })
    }
}

fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}
