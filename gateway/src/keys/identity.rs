//! The secret that an installation signs and fingerprints with.

use ed25519_dalek::SigningKey;

use super::root::{RootKey, mac};

/// An installation's signing keys, and the key behind its fingerprints.
pub struct Identity {
    root: RootKey,
    pub audit_key: SigningKey,
    pub evidence_key: SigningKey,
}

impl Identity {
    /// The identity that a secret stands for, if the secret has 32 bytes.
    pub fn new(secret: Vec<u8>) -> Option<Self> {
        let root = RootKey::new(secret)?;
        Some(Self {
            audit_key: SigningKey::from_bytes(&root.derive("audit")),
            evidence_key: SigningKey::from_bytes(&root.derive("evidence")),
            root,
        })
    }

    /// A name for this installation that tells nothing of its keys.
    pub fn installation(&self) -> String {
        hex::encode(&self.root.derive("installation")[..8])
    }

    /// The key that checks the audit trail, in hex.
    pub fn audit_public_key(&self) -> String {
        hex::encode(self.audit_key.verifying_key().as_bytes())
    }

    /// A keyed digest of some parts. A stolen database can neither confirm a guess at the parts nor
    /// make a digest for others. Stored rows depend on `purpose`, so it must never change.
    pub fn fingerprint(&self, purpose: &'static str, parts: &[&[u8]]) -> String {
        let key = self.root.derive(&format!("fingerprint of {purpose}"));
        hex::encode(&mac(&key, parts)[..16])
    }
}
