//! A bundle: the zip archive of a verdict's envelope and sanitised artifacts.

use std::collections::BTreeMap;
use std::fs;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ed25519_dalek::VerifyingKey;
use sentinelsandbox_engine::neutralise;
use zip::ZipArchive;

use super::statement::{Subject, envelope_of, open_envelope};
use crate::domain::JobId;
use crate::domain::artifact::{INDICATORS, REPORT, VERDICT, is_raw};
use crate::store::Store;
use crate::support::archive::zipped;
use crate::support::digest::sha256;

/// The envelope's name in a bundle.
const ENVELOPE: &str = "evidence.dsse.json";
/// The most bytes that are unpacked. No bundle of ours is larger.
const LARGEST_BUNDLE: u64 = 256 << 20;

/// The bundle for a job that is done.
pub async fn bundle_of(store: &Store, job_id: &JobId) -> Result<Vec<u8>> {
    let signed = store.signed_verdict(job_id).await?;
    let envelope = envelope_of(&signed)?;
    let mut files = vec![(VERDICT, signed.judgement.into_bytes())];
    for name in [REPORT, INDICATORS] {
        if let Some(bytes) = store.artifact(job_id, name).await? {
            files.push((name, bytes));
        }
    }
    files.push((ENVELOPE, envelope));
    zipped(files)
}

/// What a bundle was found to prove.
pub struct VerifiedBundle {
    pub job: String,
    pub verdict: String,
    /// The names of the artifacts that matched their hashes.
    pub checked: Vec<String>,
    pub statement_sha256: String,
}

/// Checks a bundle's signature, every file in it, and these raw downloads.
pub fn verify_bundle(
    bundle: &Path,
    key: &VerifyingKey,
    raw_downloads: &[PathBuf],
) -> Result<VerifiedBundle> {
    let mut files = unpack(bundle)?;
    let envelope = files.remove(ENVELOPE).context("it has no envelope")?;
    let (statement, statement_sha256) = open_envelope(&envelope, key)?;
    let mut checked = Vec::new();
    for Subject { name, digest } in &statement.subject {
        if is_raw(name) {
            continue;
        }
        let content = files
            .remove(name)
            .with_context(|| format!("{name} is missing"))?;
        ensure!(sha256(&content) == digest.sha256, "{name} was altered");
        checked.push(name.clone());
    }
    let added: Vec<String> = files.into_keys().collect();
    ensure!(
        added.is_empty(),
        "{} was added",
        neutralise(&added.join(", "))
    );
    for path in raw_downloads {
        let content = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let hash = sha256(&content);
        let Some(subject) = statement
            .subject
            .iter()
            .find(|subject| subject.digest.sha256 == hash)
        else {
            bail!("{} is none of its artifacts", path.display());
        };
        checked.push(subject.name.clone());
    }
    let claim = |name: &str| {
        statement.predicate[name]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    Ok(VerifiedBundle {
        job: claim("job"),
        verdict: claim("verdict"),
        checked,
        statement_sha256,
    })
}

fn unpack(bundle: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut archive = ZipArchive::new(File::open(bundle)?)?;
    let mut files = BTreeMap::new();
    let mut room = LARGEST_BUNDLE;
    for index in 0..archive.len() {
        let mut member = archive.by_index(index)?;
        let mut content = Vec::new();
        room -= member.by_ref().take(room).read_to_end(&mut content)? as u64;
        ensure!(room > 0, "it is too large");
        files.insert(member.name()?.into_owned(), content);
    }
    Ok(files)
}
