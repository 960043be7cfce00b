//! The address of a service, as an admin gives it.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::Url;

/// An `http` or `https` address that holds no user name or password.
#[derive(Clone)]
pub(crate) struct Address(Url);

impl Address {
    /// The address as it was given.
    pub fn whole(&self) -> &str {
        self.0.as_str()
    }

    /// The address with a path, which starts with a slash, added to its own.
    pub fn join(&self, path: &str) -> String {
        format!("{}{path}", self.0.as_str().trim_end_matches('/'))
    }

    /// The scheme, host and port. These are safe to show, whereas a path may be a secret.
    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Url::parse(&String::deserialize(deserializer)?) {
            Ok(url) if is_plain_http(&url) => Ok(Self(url)),
            _ => Err(D::Error::custom(
                "an address must start with https:// or http:// and hold no password",
            )),
        }
    }
}

fn is_plain_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
}
