//! The chain that makes a change to the audit trail show.
//!
//! Each entry's hash covers the one before. The last entry of each commit is a checkpoint, which
//! signs that commit's range of entries. So a rewritten entry stays unsigned, whatever the gateway
//! appends afterwards.

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::event::{Actor, AuditRecord};
use crate::support::digest::sha256;

/// One entry of the audit trail.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditEntry {
    pub seq: i64,
    pub at: DateTime<Utc>,
    pub actor: String,
    pub action: String,
    pub subject: String,
    pub detail: Value,
    pub previous: String,
    pub hash: String,
    /// Only a checkpoint has one.
    pub signature: Option<String>,
}

impl AuditEntry {
    fn digest(&self) -> String {
        let Self {
            previous,
            seq,
            at,
            actor,
            action,
            subject,
            detail,
            ..
        } = self;
        let fields = json!([
            previous,
            seq,
            at.timestamp_millis(),
            actor,
            action,
            subject,
            detail
        ]);
        sha256(fields.to_string().as_bytes())
    }

    fn checkpoint_text(&self, first_seq: i64) -> String {
        format!(
            "sentinelsandbox audit {first_seq} {} {}",
            self.seq, self.hash
        )
    }
}

/// Where a trail ends. An empty one ends at 0.
#[derive(Debug, Clone, Default, PartialEq, Serialize, ToSchema)]
pub struct AuditHead {
    pub seq: i64,
    pub hash: String,
}

impl AuditHead {
    /// Makes the entries of one commit, and moves the head to the last of them.
    pub fn extend(
        &mut self,
        actor: &Actor,
        records: Vec<AuditRecord>,
        key: &SigningKey,
    ) -> Vec<AuditEntry> {
        let first_seq = self.seq + 1;
        let at = Utc::now();
        let mut entries = Vec::new();
        for AuditRecord { event, subject } in records {
            let mut event = json!(event);
            event.sort_all_objects();
            let mut entry = AuditEntry {
                seq: self.seq + 1,
                at,
                actor: actor.to_string(),
                action: event["action"].as_str().unwrap_or_default().to_owned(),
                subject: subject.to_string(),
                detail: event["detail"].take(),
                previous: std::mem::take(&mut self.hash),
                hash: String::new(),
                signature: None,
            };
            entry.hash = entry.digest();
            *self = Self {
                seq: entry.seq,
                hash: entry.hash.clone(),
            };
            entries.push(entry);
        }
        if let Some(last) = entries.last_mut() {
            let signature = key.sign(last.checkpoint_text(first_seq).as_bytes());
            last.signature = Some(hex::encode(signature.to_bytes()));
        }
        entries
    }
}

/// What was found in a trail that is whole.
#[derive(Debug, Serialize, ToSchema)]
pub struct Verified {
    pub entries: u64,
    pub head: AuditHead,
}

/// Reads a trail from its oldest entry to its newest, and fails at the first fault.
pub struct Verifier {
    key: VerifyingKey,
    head: Option<AuditHead>,
    entries: u64,
    first_seq: i64,
    signed_through: i64,
    purged_through: i64,
}

impl Verifier {
    /// A verifier for a trail that this key signed.
    pub fn new(key: VerifyingKey) -> Self {
        Self {
            key,
            head: None,
            entries: 0,
            first_seq: 1,
            signed_through: 0,
            purged_through: 0,
        }
    }

    /// Checks the next entry.
    pub fn read(&mut self, entry: &AuditEntry) -> Result<()> {
        let seq = entry.seq;
        if let Some(head) = &self.head {
            ensure!(
                seq.checked_sub(1) == Some(head.seq),
                "entry {seq} follows entry {}: entries were removed or reordered",
                head.seq
            );
            ensure!(
                entry.previous == head.hash,
                "entry {seq} does not follow from the one before: one was altered or reordered"
            );
        } else {
            ensure!(seq > 0, "entry {seq} was altered");
            self.first_seq = seq;
            self.signed_through = seq - 1;
        }
        ensure!(entry.hash == entry.digest(), "entry {seq} was altered");
        if let Some(signature) = &entry.signature {
            let from = self.signed_through + 1;
            let signature = hex::decode(signature)
                .ok()
                .and_then(|bytes| Signature::from_slice(&bytes).ok());
            let signs = |signature| {
                self.key
                    .verify_strict(entry.checkpoint_text(from).as_bytes(), &signature)
                    .is_ok()
            };
            ensure!(
                signature.is_some_and(signs),
                "entries {from} to {seq} are not the ones that this key signed"
            );
            self.signed_through = seq;
        }
        ensure!(
            entry.action != "head_lost",
            "the trail's end was tampered with before entry {seq}"
        );
        if entry.action == "audit_purged" {
            self.purged_through = entry.subject.parse()?;
        }
        self.head = Some(AuditHead {
            seq,
            hash: entry.hash.clone(),
        });
        self.entries += 1;
        Ok(())
    }

    /// Checks that the trail starts and ends where it should.
    pub fn finish(self) -> Result<Verified> {
        let head = self.head.unwrap_or_default();
        ensure!(
            self.signed_through == head.seq,
            "the entries after {} are not signed",
            self.signed_through
        );
        ensure!(
            self.first_seq - 1 == self.purged_through,
            "the trail starts at entry {}, but retention purged only up to entry {}: entries were removed",
            self.first_seq,
            self.purged_through
        );
        Ok(Verified {
            entries: self.entries,
            head,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::Event;

    fn verify(entries: &[AuditEntry], key: &SigningKey) -> Result<Verified> {
        let mut verifier = Verifier::new(key.verifying_key());
        entries.iter().try_for_each(|entry| verifier.read(entry))?;
        verifier.finish()
    }

    #[test]
    fn a_rewritten_trail_is_not_made_good_by_what_is_signed_after_it() {
        let (key, mut head) = (SigningKey::from_bytes(&[7; 32]), AuditHead::default());
        let mut entries = head.extend(&Actor::Gateway, vec![Event::UserRemoved.about("ann")], &key);
        assert_eq!(verify(&entries, &key).unwrap().entries, 1);

        (entries[0].subject, entries[0].signature) = ("bob".to_owned(), None);
        entries[0].hash = entries[0].digest();
        head.hash.clone_from(&entries[0].hash);
        entries.extend(head.extend(&Actor::Gateway, vec![Event::SignedOut.about("cy")], &key));
        assert!(
            verify(&entries, &key)
                .unwrap_err()
                .to_string()
                .contains("entries 1 to 2 are not the ones")
        );
    }
}
