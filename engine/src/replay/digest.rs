//! The keys under which an engine remembers things.

use digest_io::IoWrapper;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;

pub type Key = [u8; 32];

/// A digest under a secret of this process. The secret means that a key confirms no guess at a
/// password in a request, and that nobody can search for two requests with one key.
#[derive(Clone)]
pub struct KeyedDigest(Hmac<Sha256>);

impl KeyedDigest {
    /// A digest of nothing yet, under a new secret.
    pub fn new() -> Self {
        let secret: Key = rand::random();
        Self(Hmac::new_from_slice(&secret).expect("HMAC takes a key of any length"))
    }

    /// The digest of all that it has taken in, and then of a list or an object.
    pub fn with(&self, value: &impl Serialize) -> Self {
        // JSON is fed to it in pieces, so that an alert's is never held whole.
        let mut longer = IoWrapper(self.0.clone());
        serde_json::to_writer(&mut longer, value).expect("plain data is always JSON");
        Self(longer.0)
    }

    pub fn key(self) -> Key {
        self.0.finalize().into_bytes().into()
    }
}
