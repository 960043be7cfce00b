//! Keys. The ring seals what is stored, and can be rotated. The identity signs and fingerprints;
//! the ring seals it, and it stays for the installation's life.

mod identity;
mod ring;
mod root;

pub use identity::Identity;
pub use ring::{KeyRing, MissingKey, RELOAD_PERIOD, SealPurpose, new_key};
