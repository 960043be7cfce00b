//! The plain hash that names files, statements and prompts.

use digest_io::IoWrapper;
use serde::Serialize;
use sha2::{Digest, Sha256};

/// The SHA-256 of some bytes, in hex.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The same of a value's JSON, which is never held whole.
pub fn sha256_of_json(value: &impl Serialize) -> serde_json::Result<String> {
    let mut hasher = IoWrapper(Sha256::new());
    serde_json::to_writer(&mut hasher, value)?;
    Ok(hex::encode(hasher.0.finalize()))
}
