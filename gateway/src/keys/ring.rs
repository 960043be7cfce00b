//! The key ring: one base64 key a line. The last key seals, and all of them open.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chacha20poly1305::aead::{Aead, AeadInOut, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use sentinelsandbox_encoding::text;

use super::root::RootKey;

/// How soon a running process seals with a key that was added to its file.
pub const RELOAD_PERIOD: Duration = Duration::from_secs(1);
const ID_BYTES: usize = 4;
const NONCE_BYTES: usize = 24;
const TAG_BYTES: usize = 16;

/// What kind of value is sealed. A value opens only for the purpose that it was sealed for.
#[derive(Clone, Copy)]
pub enum SealPurpose {
    RawAlert,
    Quarantine,
    ConnectorSettings,
    Configuration,
    SignIn,
}

/// The error for a value whose key is not in the ring. It holds the key's id.
#[derive(Debug, thiserror::Error)]
#[error(
    "a stored value was sealed with the key {0}, which is not in this key ring; supply the ring that has it"
)]
pub struct MissingKey(String);

impl RootKey {
    fn id(&self) -> Vec<u8> {
        self.derive("key id")[..ID_BYTES].to_vec()
    }

    fn cipher(&self, purpose: SealPurpose) -> XChaCha20Poly1305 {
        let label = match purpose {
            SealPurpose::RawAlert => "raw alert",
            SealPurpose::Quarantine => "quarantine",
            SealPurpose::ConnectorSettings => "connector settings",
            SealPurpose::Configuration => "configuration",
            SealPurpose::SignIn => "sign-in",
        };
        XChaCha20Poly1305::new(&self.derive(label).into())
    }
}

/// A new random key, as a line of a ring.
pub fn new_key() -> String {
    BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
}

/// The keys that encrypt what is stored.
pub struct KeyRing {
    file: Option<PathBuf>,
    keys: RwLock<Arc<[RootKey]>>,
}

impl KeyRing {
    /// The ring in a setting, whose keys are separated by commas or white space.
    pub fn from_text(text: &str) -> Result<Self> {
        Ok(Self {
            file: None,
            keys: RwLock::new(parse(text)?),
        })
    }

    /// The ring in a file, which can be reloaded and added to.
    pub fn from_file(file: &Path) -> Result<Self> {
        Ok(Self {
            file: Some(file.to_owned()),
            keys: RwLock::new(read(file)?),
        })
    }

    /// Writes a ring of one new key to a file.
    pub fn create(file: &Path) -> Result<Self> {
        write(file, &format!("{}\n", new_key()))?;
        Self::from_file(file)
    }

    /// The ring's file, unless it came from a setting.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Reads the ring's file again, if it has one.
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
        let ring = format!("{}\n{}\n", text::read_file(file)?.trim_end(), new_key());
        write(&file.canonicalize()?, &ring)
            .with_context(|| format!("cannot change {}; {by_hand}", file.display()))?;
        self.reload()
    }

    /// The keys' ids, in the ring's order. A sealed value begins with one.
    pub fn ids(&self) -> Vec<Vec<u8>> {
        self.keys().iter().map(RootKey::id).collect()
    }

    /// Encrypts a value for one purpose and row. The result is the key's id, a nonce and the
    /// ciphertext.
    pub fn seal(&self, purpose: SealPurpose, row: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let keys = self.keys();
        let key = keys.last().context("the key ring is empty")?;
        let nonce: [u8; NONCE_BYTES] = rand::random();
        // A value may be as large as a body, so it is copied only once.
        let mut sealed = Vec::with_capacity(ID_BYTES + NONCE_BYTES + plain.len() + TAG_BYTES);
        sealed.extend(key.id());
        sealed.extend(nonce);
        sealed.extend_from_slice(plain);
        let text = &mut sealed[ID_BYTES + NONCE_BYTES..];
        let tag = key
            .cipher(purpose)
            .encrypt_inout_detached(&nonce.into(), row.as_bytes(), text.into())
            .map_err(|_| anyhow!("encryption failed"))?;
        sealed.extend(tag);
        Ok(sealed)
    }

    /// Decrypts what [`seal`](Self::seal) made for the same purpose and row.
    pub fn open(&self, purpose: SealPurpose, row: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        ensure!(
            sealed.len() > ID_BYTES + NONCE_BYTES,
            "a stored value is damaged"
        );
        let (id, rest) = sealed.split_at(ID_BYTES);
        let (nonce, ciphertext) = rest.split_at(NONCE_BYTES);
        let mut cipher = self.cipher_of(id, purpose);
        // Another process may have seen a new key first.
        if cipher.is_none() && self.reload().is_ok() {
            cipher = self.cipher_of(id, purpose);
        }
        let cipher = cipher.ok_or_else(|| MissingKey(hex::encode(id)))?;
        let payload = Payload {
            msg: ciphertext,
            aad: row.as_bytes(),
        };
        cipher
            .decrypt(nonce.try_into()?, payload)
            .map_err(|_| anyhow!("a stored value is damaged"))
    }

    fn cipher_of(&self, key_id: &[u8], purpose: SealPurpose) -> Option<XChaCha20Poly1305> {
        let keys = self.keys();
        let key = keys.iter().find(|key| key.id() == key_id)?;
        Some(key.cipher(purpose))
    }

    fn keys(&self) -> Arc<[RootKey]> {
        Arc::clone(&self.keys.read().unwrap_or_else(PoisonError::into_inner))
    }
}

fn parse(ring: &str) -> Result<Arc<[RootKey]>> {
    const EXPECTED: &str = "a key ring holds one or more keys from `keys generate`";
    let mut keys = Vec::new();
    for word in text::without_mark(ring).split([',', ' ', '\t', '\r', '\n']) {
        if !word.is_empty() {
            let bytes = BASE64_STANDARD.decode(word).ok().context(EXPECTED)?;
            keys.push(RootKey::new(bytes).context(EXPECTED)?);
        }
    }
    ensure!(!keys.is_empty(), EXPECTED);
    Ok(keys.into())
}

fn read(file: &Path) -> Result<Arc<[RootKey]>> {
    let unreadable = || format!("cannot read the key ring {}", file.display());
    let ring = text::read_file(file).with_context(unreadable)?;
    parse(&ring).with_context(unreadable)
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
        let sealed = ring.seal(SealPurpose::RawAlert, "a", b"text").unwrap();
        assert_eq!(
            ring.open(SealPurpose::RawAlert, "a", &sealed).unwrap(),
            b"text"
        );
        assert!(ring.open(SealPurpose::RawAlert, "b", &sealed).is_err());
        assert!(
            ring.open(SealPurpose::ConnectorSettings, "a", &sealed)
                .is_err()
        );
        assert!(ring.open(SealPurpose::RawAlert, "a", &sealed[..9]).is_err());
    }

    #[test]
    fn a_process_opens_what_another_sealed_with_a_newer_key() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("keys");
        let running = KeyRing::create(&file).unwrap();
        let rotating = KeyRing::from_file(&file).unwrap();
        rotating.add_key().unwrap();
        let sealed = rotating.seal(SealPurpose::RawAlert, "a", b"text").unwrap();
        assert!(!sealed.starts_with(&running.ids()[0]));
        assert_eq!(
            running.open(SealPurpose::RawAlert, "a", &sealed).unwrap(),
            b"text"
        );
    }
}
