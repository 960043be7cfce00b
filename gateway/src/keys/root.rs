//! Root keys, and the keyed digest that derives other keys from them.

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretBox};
use sha2::Sha256;

/// A key that is used only to derive other keys, so that no key serves two purposes.
pub struct RootKey(SecretBox<[u8; 32]>);

impl RootKey {
    /// The key with these bytes, if there are exactly 32.
    pub fn new(bytes: Vec<u8>) -> Option<Self> {
        Some(Self(SecretBox::new(Box::new(bytes.try_into().ok()?))))
    }

    /// The key for one purpose. Stored values depend on the label, so it must never change.
    pub fn derive(&self, label: &str) -> [u8; 32] {
        mac(self.0.expose_secret(), &[label.as_bytes()])
    }
}

/// HMAC-SHA-256 of some parts. Each follows its length, so that no two lists read the same.
pub fn mac(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    for part in parts {
        mac.update(&(part.len() as u64).to_be_bytes());
        mac.update(part);
    }
    mac.finalize().into_bytes().into()
}
