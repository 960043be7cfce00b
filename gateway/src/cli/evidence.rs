//! `evidence`

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ed25519_dalek::VerifyingKey;
use sentinelsandbox_engine::neutralise;
use zip::ZipArchive;

use super::say;
use crate::evidence::{self, ENVELOPE, sha256};
use crate::settings::Settings;
use crate::store::Store;

/// No bundle of ours is larger, so nothing larger is inflated.
const LARGEST_BUNDLE: u64 = 256 << 20;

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

pub async fn run(command: Command, settings: Settings) -> Result<()> {
    match command {
        Command::Key => say(evidence::key_as_pem(
            &Store::open_existing(&settings)
                .await?
                .identity
                .evidence_key
                .verifying_key(),
        )),
        Command::Verify { bundle, key, with } => {
            let pem = String::from_utf8_lossy(&read(&key)?).into_owned();
            let key = evidence::key_from_pem(&pem)
                .with_context(|| format!("{} is no Ed25519 public key", key.display()))?;
            verify(&bundle, &key, &with)
                .with_context(|| format!("{} does not verify", bundle.display()))
        }
    }
}

fn verify(bundle: &Path, key: &VerifyingKey, others: &[PathBuf]) -> Result<()> {
    let mut files = unpack(bundle)?;
    let (statement, hash) =
        evidence::open(&files.remove(ENVELOPE).context("it has no envelope")?, key)?;
    let mut checked = Vec::new();
    for subject in statement
        .subject
        .iter()
        .filter(|subject| !evidence::is_raw(&subject.name))
    {
        let content = files
            .remove(&subject.name)
            .with_context(|| format!("{} is missing", subject.name))?;
        ensure!(
            sha256(&content) == subject.digest.sha256,
            "{} was altered",
            subject.name
        );
        checked.push(subject.name.as_str());
    }
    ensure!(
        files.is_empty(),
        "{} was added",
        neutralise(&Vec::from_iter(files.into_keys()).join(", "))
    );
    for path in others {
        let hash = sha256(&read(path)?);
        let subject = statement
            .subject
            .iter()
            .find(|subject| subject.digest.sha256 == hash);
        checked.push(
            &subject
                .with_context(|| format!("{} is none of its artifacts", path.display()))?
                .name,
        );
    }
    let field = |name: &str| statement.predicate[name].as_str().unwrap_or_default();
    say(format_args!(
        "Job {}: {}\nVerified: {}\nStatement: {hash}",
        field("job"),
        field("verdict"),
        checked.join(", ")
    ))
}

fn unpack(bundle: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut archive = ZipArchive::new(File::open(bundle)?)?;
    let (mut files, mut room) = (BTreeMap::new(), LARGEST_BUNDLE);
    for index in 0..archive.len() {
        let (mut member, mut content) = (archive.by_index(index)?, Vec::new());
        room -= member.by_ref().take(room).read_to_end(&mut content)? as u64;
        ensure!(room > 0, "it is too large");
        files.insert(member.name()?.into_owned(), content);
    }
    Ok(files)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
