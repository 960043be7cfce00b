//! `audit`: verifies and exports the audit trail.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ed25519_dalek::VerifyingKey;
use futures_util::TryStreamExt;
use sentinelsandbox_encoding::text;

use super::output::say;
use crate::audit::{Actor, AuditEntry, Event, Verified, Verifier};
use crate::cli::named_file;
use crate::settings::Settings;
use crate::store::Store;

/// The subcommands of `audit`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Check every entry, link and signature. It fails at an altered, removed or reordered entry
    Verify {
        /// Check an export instead. That needs no database and no key ring
        #[arg(long, requires = "public_key")]
        file: Option<PathBuf>,
        /// The key that `audit verify` prints on the installation itself
        #[arg(long, value_name = "HEX", requires = "file", value_parser = public_key)]
        public_key: Option<Box<VerifyingKey>>,
    },
    /// Print the trail as JSON Lines, oldest first
    Export,
}

fn public_key(hex: &str) -> Result<Box<VerifyingKey>> {
    let key = hex::decode(hex)
        .ok()
        .and_then(|bytes| bytes.as_slice().try_into().ok());
    key.map(Box::new)
        .context("give the 64 hex digits that `audit verify` prints")
}

/// Runs `audit`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    const BROKEN: &str = "the audit trail does not verify";
    match command {
        Command::Verify {
            file: Some(file),
            public_key: Some(key),
        } => {
            report(&verify_export(&file, *key).context(BROKEN)?)?;
            say(
                "A file cannot show that it was cut short: compare its last entry with the installation's.",
            )
        }
        Command::Verify { .. } => {
            let store = Store::open_existing(&settings.store_location()).await?;
            report(&store.verify_audit().await?.context(BROKEN)?)?;
            say(format_args!(
                "Public key: {}",
                store.identity.audit_public_key()
            ))
        }
        Command::Export => {
            let print = async |lines: String| Ok(std::io::stdout().write_all(lines.as_bytes())?);
            let store = Store::open_existing(&settings.store_location()).await?;
            store
                .audit(&Actor::CommandLine, Event::Exported.about("audit.jsonl"))
                .await?;
            store.audit_lines().try_for_each(print).await
        }
    }
}

fn verify_export(file: &Path, key: VerifyingKey) -> Result<Verified> {
    let mut verifier = Verifier::new(key);
    for (line, number) in BufReader::new(text::stream(named_file::open(file)?)?)
        .lines()
        .zip(1..)
    {
        let line = line.with_context(|| format!("line {number} is not UTF-8"))?;
        // An export that was joined from several files can have a mark on any line.
        let line = text::without_mark(&line).trim();
        if !line.is_empty() {
            let entry: AuditEntry = serde_json::from_str(line)
                .ok()
                .with_context(|| format!("line {number} is no audit entry"))?;
            verifier.read(&entry)?;
        }
    }
    let verified = verifier.finish()?;
    ensure!(verified.entries > 0, "the file holds no entry");
    Ok(verified)
}

fn report(Verified { entries, head }: &Verified) -> Result<()> {
    say(format_args!(
        "The audit trail is whole: {entries} entries.\nLast entry: {} {}",
        head.seq, head.hash
    ))
}
