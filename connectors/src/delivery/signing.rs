//! Standard Webhooks 1.0.0 signatures, for what we accept and what we send.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretSlice};
use sha2::Sha256;

/// The header that holds a message's id, which is the same on every try.
pub const ID_HEADER: &str = "webhook-id";
/// The header that holds the time of sending, in seconds since 1970.
pub const TIMESTAMP_HEADER: &str = "webhook-timestamp";
/// The header that holds the signatures, with spaces between them.
pub const SIGNATURE_HEADER: &str = "webhook-signature";
/// The start of every signing secret.
pub const SECRET_PREFIX: &str = "whsec_";

/// The decoded bytes of a `whsec_` secret.
pub struct SigningKey(SecretSlice<u8>);

impl SigningKey {
    /// The key in a secret, which must be `whsec_` and the base64 of 24 to 64 bytes.
    pub fn parse(secret: &str) -> Option<Self> {
        let encoded = secret.strip_prefix(SECRET_PREFIX)?;
        let bytes = BASE64_STANDARD.decode(encoded).ok()?;
        if !(24..=64).contains(&bytes.len()) {
            return None;
        }
        Some(Self(bytes.into()))
    }

    /// The value of the signature header for a message.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let signature = self.mac(id, timestamp, body).finalize().into_bytes();
        format!("v1,{}", BASE64_STANDARD.encode(signature))
    }

    /// Whether any `v1` signature in the header is this key's. It compares in constant time.
    pub fn verifies(&self, id: &str, timestamp: &str, body: &[u8], header: &str) -> bool {
        let mac = self.mac(id, timestamp, body);
        for offered in header.split(' ') {
            if let Some(encoded) = offered.strip_prefix("v1,")
                && let Ok(signature) = BASE64_STANDARD.decode(encoded)
                && mac.clone().verify_slice(&signature).is_ok()
            {
                return true;
            }
        }
        false
    }

    fn mac(&self, id: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
        let mac =
            Hmac::new_from_slice(self.0.expose_secret()).expect("HMAC takes a key of any length");
        mac.chain_update(format!("{id}.{timestamp}."))
            .chain_update(body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_matches_the_official_library_s() {
        let key = SigningKey::parse("whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=").unwrap();
        let signature = key.sign("msg_1", "1780477622", br#"{"id":"a1"}"#);
        assert_eq!(signature, "v1,nmLojtflUpQrbt/+NzYYJY3OuRQL9ACaSSMtMu9/Tvg=");
        assert!(key.verifies(
            "msg_1",
            "1780477622",
            br#"{"id":"a1"}"#,
            &format!("v2a,x v1,AAAA {signature}")
        ));
        assert!(!key.verifies("msg_1", "1780477622", br#"{"id":"a2"}"#, &signature));
    }
}
