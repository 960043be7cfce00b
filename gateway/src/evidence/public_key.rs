//! The key that checks evidence, as a PEM file.

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ed25519_dalek::VerifyingKey;
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePublicKey, EncodePublicKey};

use crate::keys::Identity;

/// The public half of an installation's evidence key, ending with a line break.
pub fn key_as_pem(identity: &Identity) -> Result<String> {
    let key = identity.evidence_key.verifying_key();
    key.to_public_key_pem(LineEnding::LF)
        .map_err(|error| anyhow!("cannot encode the evidence key: {error}"))
}

/// The first Ed25519 public key in some text.
///
/// A key is often pasted, and so indented, joined into one line or followed by other text. A strict
/// PEM parser refuses all of those, so only the DER is left to the library.
pub fn key_from_pem(pem: &str) -> Option<VerifyingKey> {
    let (_, rest) = pem.split_once("BEGIN PUBLIC KEY-----")?;
    let (body, _) = rest.split_once("-----")?;
    let body: String = body.split_whitespace().collect();
    VerifyingKey::from_public_key_der(&BASE64_STANDARD.decode(body).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_written_as_rfc_8410_says_and_read_however_it_was_pasted() {
        let identity = Identity::new(vec![7; 32]).unwrap();
        let key = identity.evidence_key.verifying_key();
        let prefix = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00".as_slice();
        let der = BASE64_STANDARD.encode([prefix, key.as_bytes()].concat());
        let pem = key_as_pem(&identity).unwrap();
        assert_eq!(
            pem,
            format!("-----BEGIN PUBLIC KEY-----\n{der}\n-----END PUBLIC KEY-----\n")
        );
        for line_break in ["\n", "\r\n", "\n    ", " "] {
            let pasted = format!("Our key: {}Regards", pem.replace('\n', line_break));
            assert_eq!(key_from_pem(&pasted), Some(key));
        }
        assert_eq!(key_from_pem(&pem.replace("MCow", "MCox")), None);
    }
}
