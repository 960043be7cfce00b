//! The secret behind an API token, a session or an invitation. Only its digest is stored.

use sha2::{Digest, Sha256};

const PREFIX: &str = "ssb_";

pub struct Token(String);

impl Token {
    pub fn generate() -> Self {
        Self(format!(
            "{PREFIX}{}",
            hex::encode(rand::random::<[u8; 32]>())
        ))
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.starts_with(PREFIX).then(|| Self(text.to_owned()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// A token is as random as a key, so a fast hash is enough.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(&self.0))
    }

    /// What a page must send with a change, to show that it is one of this session's. It does not reveal the session.
    pub fn csrf(&self) -> String {
        hex::encode(Sha256::digest(format!("csrf {}", self.0)))
    }

    /// Where an invitation is taken up. A fragment reaches no server's or proxy's log.
    pub fn link(&self, base_url: &str) -> String {
        format!("{base_url}/welcome#{}", self.0)
    }
}
