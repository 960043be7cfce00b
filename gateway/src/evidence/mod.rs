//! Signed evidence, which binds a verdict to its input and artifacts, and can be checked offline.

mod bundle;
mod input;
mod public_key;
mod signing;
mod statement;

pub use bundle::{bundle_of, verify_bundle};
pub use input::raw_artifact;
pub use public_key::{key_as_pem, key_from_pem};
pub use signing::{sign_alert_verdict, sign_file_verdict};
