//! The key ring: one base64 key a line. The last seals, and all of them open.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};

use super::RootKey;

/// How soon a running process seals with a key that was added to its file.
pub const RELOAD_PERIOD: Duration = Duration::from_secs(1);
const ID_BYTES: usize = 4;
const NONCE_BYTES: usize = 24;

/// What a sealed value is. It opens as nothing else.
#[derive(Clone, Copy)]
pub enum Purpose {
    RawAlert,
    Quarantine,
    ConnectorSettings,
    Configuration,
    SignIn,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "a stored value was sealed with the key {0}, which is not in this key ring; supply the ring that has it"
)]
pub struct MissingKey(String);

impl RootKey {
    fn id(&self) -> Vec<u8> {
        self.derive("key id")[..ID_BYTES].to_vec()
    }

    fn cipher(&self, purpose: Purpose) -> XChaCha20Poly1305 {
        let label = match purpose {
            Purpose::RawAlert => "raw alert",
            Purpose::Quarantine => "quarantine",
            Purpose::ConnectorSettings => "connector settings",
            Purpose::Configuration => "configuration",
            Purpose::SignIn => "sign-in",
        };
        XChaCha20Poly1305::new(&self.derive(label).into())
    }
}

pub fn new_key() -> String {
    BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
}

pub struct KeyRing {
    file: Option<PathBuf>,
    keys: RwLock<Arc<[RootKey]>>,
}

impl KeyRing {
    pub fn from_text(text: &str) -> Result<Self> {
        Ok(Self {
            file: None,
            keys: RwLock::new(parse(text)?),
        })
    }

    pub fn from_file(file: &Path) -> Result<Self> {
        Ok(Self {
            file: Some(file.to_owned()),
            keys: RwLock::new(read(file)?),
        })
    }

    pub fn create(file: &Path) -> Result<Self> {
        write(file, &format!("{}\n", new_key()))?;
        Self::from_file(file)
    }

    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    pub fn reload(&self) -> Result<()> {
        if let Some(file) = &self.file {
            let keys = read(file)?;
            *self.keys.write().unwrap_or_else(PoisonError::into_inner) = keys;
        }
        Ok(())
    }

    /// Adds a key to the ring's file, to seal with from now on.
    pub fn add_key(&self) -> Result<()> {
        let by_hand = "add a line from `keys generate` to the end of the ring yourself, then run `keys reseal`";
        let file = self
            .file()
            .with_context(|| format!("the key ring is not a file; {by_hand}"))?;
        let ring = format!("{}\n{}\n", fs::read_to_string(file)?.trim_end(), new_key());
        write(&file.canonicalize()?, &ring)
            .with_context(|| format!("cannot change {}; {by_hand}", file.display()))?;
        self.reload()
    }

    /// The keys' ids, in the ring's order. A sealed value begins with one.
    pub fn ids(&self) -> Vec<Vec<u8>> {
        self.keys().iter().map(RootKey::id).collect()
    }

    /// The key's id, a nonce, and the ciphertext. It opens only for the same purpose and row.
    pub fn seal(&self, purpose: Purpose, row: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let keys = self.keys();
        let key = keys.last().context("the key ring is empty")?;
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = key.cipher(purpose).encrypt(
            &nonce.into(),
            Payload {
                msg: plain,
                aad: row.as_bytes(),
            },
        );
        Ok([
            key.id(),
            nonce.to_vec(),
            sealed.map_err(|_| anyhow!("encryption failed"))?,
        ]
        .concat())
    }

    pub fn open(&self, purpose: Purpose, row: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        ensure!(
            sealed.len() > ID_BYTES + NONCE_BYTES,
            "a stored value is damaged"
        );
        let (id, rest) = sealed.split_at(ID_BYTES);
        let (nonce, ciphertext) = rest.split_at(NONCE_BYTES);
        let cipher = || {
            self.keys()
                .iter()
                .find(|key| key.id() == id)
                .map(|key| key.cipher(purpose))
        };
        // Another process may have seen a new key first.
        let cipher = cipher().or_else(|| self.reload().ok().and_then(|()| cipher()));
        let cipher = cipher.ok_or_else(|| MissingKey(hex::encode(id)))?;
        let plain = cipher.decrypt(
            nonce.try_into()?,
            Payload {
                msg: ciphertext,
                aad: row.as_bytes(),
            },
        );
        plain.map_err(|_| anyhow!("a stored value is damaged"))
    }

    fn keys(&self) -> Arc<[RootKey]> {
        Arc::clone(&self.keys.read().unwrap_or_else(PoisonError::into_inner))
    }
}

fn parse(text: &str) -> Result<Arc<[RootKey]>> {
    let keys = text
        .trim_start_matches('\u{feff}')
        .split([',', ' ', '\t', '\r', '\n'])
        .filter(|key| !key.is_empty());
    let keys: Option<Arc<[_]>> = keys
        .map(|key| RootKey::new(BASE64_STANDARD.decode(key).ok()?))
        .collect();
    keys.filter(|keys| !keys.is_empty())
        .context("a key ring holds one or more keys from `keys generate`")
}

fn read(file: &Path) -> Result<Arc<[RootKey]>> {
    let text = fs::read_to_string(file).map_err(Into::into);
    text.and_then(|text| parse(&text))
        .with_context(|| format!("cannot read the key ring {}", file.display()))
}

/// Replaces the file whole, so that no reader and no crash sees half a ring.
fn write(file: &Path, ring: &str) -> Result<()> {
    let folder = file
        .parent()
        .filter(|folder| folder.is_dir())
        .unwrap_or(Path::new("."));
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(old) = file.metadata() {
        use std::os::unix::fs::MetadataExt;
        std::os::unix::fs::fchown(&draft, Some(old.uid()), Some(old.gid()))?;
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(ring.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(File::open(folder)?.sync_all()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_value_opens_only_in_its_own_row_and_purpose() {
        let ring = KeyRing::from_text(&new_key()).unwrap();
        let sealed = ring.seal(Purpose::RawAlert, "a", b"text").unwrap();
        assert_eq!(ring.open(Purpose::RawAlert, "a", &sealed).unwrap(), b"text");
        assert!(ring.open(Purpose::RawAlert, "b", &sealed).is_err());
        assert!(ring.open(Purpose::ConnectorSettings, "a", &sealed).is_err());
        assert!(ring.open(Purpose::RawAlert, "a", &sealed[..9]).is_err());
    }

    #[test]
    fn a_process_opens_what_another_sealed_with_a_newer_key() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("keys");
        let (running, rotating) = (
            KeyRing::create(&file).unwrap(),
            KeyRing::from_file(&file).unwrap(),
        );
        rotating.add_key().unwrap();
        let sealed = rotating.seal(Purpose::RawAlert, "a", b"text").unwrap();
        assert!(!sealed.starts_with(&running.ids()[0]));
        assert_eq!(
            running.open(Purpose::RawAlert, "a", &sealed).unwrap(),
            b"text"
        );
    }
}
