//! A vendor's playbook, with a connector's address filled in.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, DirEntry, include_dir};

use crate::connector::StoredConnector;
use crate::support::error::UserError;

static PLAYBOOKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../playbooks");

const PLACEHOLDER: &str = "__WEBHOOK_URL__";
/// A playbook's folder of this name is an app, which its vendor installs from an archive.
const APP: &str = "sentinelsandbox";

type Files = Vec<(PathBuf, Vec<u8>)>;

pub struct Playbook(Files);

impl Playbook {
    pub fn exists_for(kind: &str) -> bool {
        PLAYBOOKS.get_dir(kind).is_some()
    }

    pub fn new(connector: &StoredConnector, base_url: &str) -> Result<Self> {
        let kind = connector.kind.as_str();
        let playbook = PLAYBOOKS.get_dir(kind).ok_or(UserError::Missing(
            "playbook for this kind; see docs/generic.md",
        ))?;
        // It is pasted into code and templates.
        let is_plain = base_url.starts_with("http")
            && base_url
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._~:/[]".contains(c));
        ensure!(
            is_plain,
            UserError::invalid(
                "the address must be a plain http or https URL, with no query or password"
            )
        );
        let mut files = Files::new();
        collect(
            playbook,
            kind,
            &format!("{base_url}{}", connector.path()),
            &mut files,
        );
        let app: Files = files
            .iter()
            .filter(|(path, _)| path.starts_with(APP))
            .cloned()
            .collect();
        match kind {
            "splunk" => files.push((format!("{APP}.tgz").into(), tarball(&app)?)),
            "shuffle" => files.push((format!("{APP}.zip").into(), zipped(&app)?)),
            _ => {}
        }
        Ok(Self(files))
    }

    /// Lists what it wrote.
    pub fn write(self, folder: &Path) -> Result<Vec<PathBuf>> {
        let write_one = |(path, content): (PathBuf, Vec<u8>)| {
            let path = folder.join(path);
            let written = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&path, content));
            written
                .with_context(|| format!("cannot write {}", path.display()))
                .map(|()| path)
        };
        self.0.into_iter().map(write_one).collect()
    }

    pub fn zipped(&self) -> Result<Vec<u8>> {
        zipped(&self.0)
    }
}

fn collect(folder: &Dir, kind: &str, webhook_url: &str, files: &mut Files) {
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(inner) if inner.path().ends_with("__pycache__") => {}
            DirEntry::Dir(inner) => collect(inner, kind, webhook_url, files),
            DirEntry::File(file) => {
                let filled = file
                    .contents_utf8()
                    .map(|text| text.replace(PLACEHOLDER, webhook_url).into_bytes());
                let path = file.path().strip_prefix(kind).unwrap_or(file.path());
                files.push((
                    path.to_owned(),
                    filled.unwrap_or_else(|| file.contents().to_vec()),
                ));
            }
        }
    }
}

fn tarball(files: &Files) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::default(),
    ));
    let folders: std::collections::BTreeSet<_> = files
        .iter()
        .flat_map(|(path, _)| path.ancestors().skip(1))
        .collect();
    let folders = folders
        .into_iter()
        .filter(|folder| folder.starts_with(APP))
        .map(|folder| (folder, None));
    for (path, content) in folders.chain(
        files
            .iter()
            .map(|(path, content)| (path.as_path(), Some(content.as_slice()))),
    ) {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(if content.is_some() {
            tar::EntryType::Regular
        } else {
            tar::EntryType::Directory
        });
        header.set_mode(if content.is_some() { 0o644 } else { 0o755 });
        header.set_mtime(chrono::Utc::now().timestamp().unsigned_abs());
        header.set_size(content.unwrap_or_default().len() as u64);
        archive.append_data(&mut header, path, content.unwrap_or_default())?;
    }
    Ok(archive.into_inner()?.finish()?)
}

fn zipped(files: &Files) -> Result<Vec<u8>> {
    crate::support::archive::zipped(
        files
            .iter()
            .map(|(path, content)| (path.display(), content)),
    )
}
