//! `evidence`: prints the evidence key, and checks a bundle.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ed25519_dalek::VerifyingKey;
use sentinelsandbox_encoding::text;

use super::output::say;
use crate::evidence::{key_as_pem, key_from_pem, verify_bundle};
use crate::settings::Settings;
use crate::store::Store;

/// The subcommands of `evidence`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the public key that signs this installation's evidence, as PEM
    Key,
    /// Check a bundle's signature and every file in it. That needs no database and no network
    Verify {
        /// The zip, as it was downloaded
        bundle: PathBuf,
        /// The key that `evidence key` printed
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        /// A raw download, such as the input or the PCAP, to check as well
        #[arg(long, value_name = "FILE")]
        with: Vec<PathBuf>,
    },
}

/// Runs `evidence`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    match command {
        Command::Key => {
            let store = Store::open_existing(&settings.store_location()).await?;
            say(key_as_pem(&store.identity)?.trim_end())
        }
        Command::Verify { bundle, key, with } => {
            let verified = verify_bundle(&bundle, &read_key(&key)?, &with)
                .with_context(|| format!("{} does not verify", bundle.display()))?;
            say(format_args!(
                "Job {}: {}\nVerified: {}\nStatement: {}",
                verified.job,
                verified.verdict,
                verified.checked.join(", "),
                verified.statement_sha256
            ))
        }
    }
}

fn read_key(file: &Path) -> Result<VerifyingKey> {
    let unreadable = || format!("cannot read {}", file.display());
    // The key is ASCII, so the text around it may be in any encoding.
    let mut pem = Vec::new();
    File::open(file)
        .and_then(text::stream)
        .and_then(|mut text| text.read_to_end(&mut pem))
        .with_context(unreadable)?;
    key_from_pem(&String::from_utf8_lossy(&pem))
        .with_context(|| format!("{} is no Ed25519 public key", file.display()))
}
