//! Passwords, hashed with Argon2id off the server's threads.

use anyhow::{Result, anyhow, ensure};
use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Semaphore;

use crate::support::error::UserError;

const LENGTHS: std::ops::RangeInclusive<usize> = 12..=256;

/// A password's hash, as a PHC string.
pub struct Hashed(pub String);

/// Hashes a new password, if its length is allowed.
pub async fn hash(password: SecretString) -> Result<Hashed> {
    ensure!(
        LENGTHS.contains(&password.expose_secret().chars().count()),
        UserError::invalid(format!(
            "a password needs {} to {} characters",
            LENGTHS.start(),
            LENGTHS.end()
        ))
    );
    let hashed =
        run_limited(move || Argon2::default().hash_password(password.expose_secret().as_bytes()))
            .await?;
    let hashed = hashed.map_err(|error| anyhow!("cannot hash a password: {error}"))?;
    Ok(Hashed(hashed.to_string()))
}

/// Whether a password fits a hash. It takes as long without a hash as with one, so that the time
/// does not say which users exist.
pub async fn matches(password: SecretString, hashed: Option<String>) -> Result<bool> {
    run_limited(move || {
        let password = password.expose_secret().as_bytes();
        match hashed.and_then(|hashed| PasswordHash::new(&hashed).ok()) {
            Some(hashed) => Argon2::default().verify_password(password, &hashed).is_ok(),
            None => {
                let _ = std::hint::black_box(Argon2::default().hash_password(password));
                false
            }
        }
    })
    .await
}

/// Runs a hash on a thread of its own. Each takes 19 MiB and a core, so only two run at once.
async fn run_limited<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static PERMITS: Semaphore = Semaphore::const_new(2);
    let permit = PERMITS.acquire().await?;
    let hashing = tokio::task::spawn_blocking(move || {
        // The thread holds the permit, since the hash goes on even if its caller gives up.
        let _permit = permit;
        work()
    });
    Ok(hashing.await?)
}
