//! The secret behind an API token, a session or an invitation. Only its digest is stored.

use crate::support::digest::sha256;

const PREFIX: &str = "ssb_";

/// A random secret. It has no `Debug` or `Display`, so it cannot reach a log by accident.
pub struct Token(String);

impl Token {
    /// A new token.
    pub fn generate() -> Self {
        Self(format!(
            "{PREFIX}{}",
            hex::encode(rand::random::<[u8; 32]>())
        ))
    }

    /// The token in some text, if the text has a token's form. It may still be unknown.
    pub fn parse(text: &str) -> Option<Self> {
        if !text.starts_with(PREFIX) {
            return None;
        }
        Some(Self(text.to_owned()))
    }

    /// The secret itself, to give to its holder.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// What is stored in the token's place. A token is as random as a key, so a fast hash is
    /// enough.
    pub fn digest(&self) -> String {
        sha256(self.0.as_bytes())
    }

    /// What a page must send with a change, to show that it is one of this session's. It does not
    /// reveal the session.
    pub fn csrf(&self) -> String {
        sha256(format!("csrf {}", self.0).as_bytes())
    }

    /// The address at which an invitation is taken up. The token is in the fragment, which reaches
    /// no server's or proxy's log.
    pub fn link(&self, base_url: &str) -> String {
        format!("{base_url}/welcome#{}", self.0)
    }
}
