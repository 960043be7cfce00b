//! A vendor's playbook, with a connector's address filled in.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, DirEntry, include_dir};
use uuid::Uuid;

use crate::domain::StoredConnector;
use crate::support::error::UserError;

static PLAYBOOKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../playbooks");

const URL_PLACEHOLDER: &str = "__WEBHOOK_URL__";
/// Stands for an id that no two installations may share. Shuffle makes a webhook's address of its
/// trigger's id, and Kibana refuses a connector whose id another space holds.
const ID_PLACEHOLDER: &str = "__RANDOM_UUID__";
/// The name of a playbook's folder that holds an app. Its vendor installs that from an archive.
const APP: &str = "sentinelsandbox";

type Files = Vec<(PathBuf, Vec<u8>)>;

/// The files to install in a SIEM, each by its path.
pub struct Playbook(Files);

impl Playbook {
    /// Whether a kind of connector has a playbook.
    pub fn exists_for(kind: &str) -> bool {
        PLAYBOOKS.get_dir(kind).is_some()
    }

    /// The playbook that sends to this connector, on a gateway at `base_url`.
    pub fn new(connector: &StoredConnector, base_url: &str) -> Result<Self> {
        let kind = connector.kind.as_str();
        let playbook = PLAYBOOKS.get_dir(kind).ok_or(UserError::Missing(
            "playbook for this kind; see docs/generic.md",
        ))?;
        // The address is pasted into code and templates, so it must need no escaping.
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
        let webhook_url = format!("{base_url}{}", connector.path());
        let random_id = Uuid::new_v4().to_string();
        let fill = |text: &str| {
            text.replace(ID_PLACEHOLDER, &random_id)
                .replace(URL_PLACEHOLDER, &webhook_url)
        };
        let mut files = Files::new();
        collect(playbook, kind, &fill, &mut files);
        let app: Files = files
            .iter()
            .filter(|(path, _)| path.starts_with(APP))
            .cloned()
            .collect();
        match kind {
            "splunk" => files.push((format!("{APP}.tgz").into(), tarball(&app)?)),
            "shuffle" => files.push((format!("{APP}.zip").into(), shuffle_upload(app)?)),
            _ => {}
        }
        Ok(Self(files))
    }

    /// Writes the files into a folder, and returns their paths.
    pub fn write(self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut written = Vec::new();
        for (path, content) in self.0 {
            let path = folder.join(path);
            let unwritable = || format!("cannot write {}", path.display());
            if let Some(parent) = path.parent() {
                fs::create_dir_all(parent).with_context(unwritable)?;
            }
            fs::write(&path, content).with_context(unwritable)?;
            written.push(path);
        }
        Ok(written)
    }

    /// The files as one zip archive.
    pub fn zipped(&self) -> Result<Vec<u8>> {
        zipped(&self.0)
    }
}

/// Adds a folder's files to `files`, with their placeholders filled in.
fn collect(folder: &Dir, kind: &str, fill: &dyn Fn(&str) -> String, files: &mut Files) {
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(inner) if inner.path().ends_with("__pycache__") => {}
            DirEntry::Dir(inner) => collect(inner, kind, fill, files),
            DirEntry::File(file) => {
                let filled = file.contents_utf8().map(|text| fill(text).into_bytes());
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
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    let mut archive = tar::Builder::new(gzip);
    let mut append = |path: &Path, kind, mode, content: &[u8]| {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_mtime(chrono::Utc::now().timestamp().unsigned_abs());
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, content)
    };
    let folders: BTreeSet<_> = files
        .iter()
        .flat_map(|(path, _)| path.ancestors().skip(1))
        .collect();
    for folder in folders {
        if folder.starts_with(APP) {
            append(folder, tar::EntryType::Directory, 0o755, &[])?;
        }
    }
    for (path, content) in files {
        append(path, tar::EntryType::Regular, 0o644, content)?;
    }
    Ok(archive.into_inner()?.finish()?)
}

/// The archive that Shuffle Cloud takes: what is in the app's `NAME/VERSION/` folder, at the root.
fn shuffle_upload(mut app: Files) -> Result<Vec<u8>> {
    for (path, _) in &mut app {
        let inner: PathBuf = path.components().skip(2).collect();
        *path = inner;
    }
    zipped(&app)
}

fn zipped(files: &Files) -> Result<Vec<u8>> {
    crate::support::archive::zipped(
        files
            .iter()
            .map(|(path, content)| (path.display(), content)),
    )
}
