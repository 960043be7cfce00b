//! The secret that an installation signs and fingerprints with.

use ed25519_dalek::SigningKey;

use super::{RootKey, mac};

pub struct Identity {
    root: RootKey,
    pub audit_key: SigningKey,
    pub evidence_key: SigningKey,
}

impl Identity {
    pub fn new(secret: Vec<u8>) -> Option<Self> {
        let root = RootKey::new(secret)?;
        let [audit_key, evidence_key] =
            ["audit", "evidence"].map(|label| SigningKey::from_bytes(&root.derive(label)));
        Some(Self {
            root,
            audit_key,
            evidence_key,
        })
    }

    /// A name for this installation that tells nothing of its keys.
    pub fn installation(&self) -> String {
        hex::encode(&self.root.derive("installation")[..8])
    }

    pub fn audit_public_key(&self) -> String {
        hex::encode(self.audit_key.verifying_key().as_bytes())
    }

    /// A keyed digest, so that a stolen database can neither confirm a guess at the parts nor make one for others.
    pub fn fingerprint(&self, purpose: &'static str, parts: &[&[u8]]) -> String {
        hex::encode(
            &mac(
                &self.root.derive(&format!("fingerprint of {purpose}")),
                parts,
            )[..16],
        )
    }
}
