//! Keys. The ring seals what is stored and can be rotated; the identity, which the ring seals, stays for life.

mod identity;
mod ring;

use hmac::{Hmac, KeyInit, Mac};
pub use identity::Identity;
pub use ring::{KeyRing, MissingKey, Purpose, RELOAD_PERIOD, new_key};
use secrecy::{ExposeSecret, SecretBox};
use sha2::Sha256;

/// Used only to derive other keys, so that no key serves two purposes.
struct RootKey(SecretBox<[u8; 32]>);

impl RootKey {
    fn new(bytes: Vec<u8>) -> Option<Self> {
        Some(Self(SecretBox::new(Box::new(bytes.try_into().ok()?))))
    }

    fn derive(&self, label: &str) -> [u8; 32] {
        mac(self.0.expose_secret(), &[label.as_bytes()])
    }
}

fn mac(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    let mac = parts.iter().fold(mac, |mac, part| {
        mac.chain_update((part.len() as u64).to_be_bytes())
            .chain_update(part)
    });
    mac.finalize().into_bytes().into()
}
