//! The mirrors, YARA rules and trusted keys that an admin keeps as files in the data folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail};
use sentinelsandbox_encoding::text;
use sentinelsandbox_engine::files::{FileSettings, Source};
use sentinelsandbox_engine::{Mirror, Policy};

use crate::settings::Settings;

const MIRRORS_FOLDER: &str = "mirrors";
const RULES_FOLDER: &str = "rules";
const TRUSTED_KEYS_FOLDER: &str = "trusted-keys";

/// The settings' policy, with the data folder's mirrors and those in `other_files`.
pub fn policy_with_mirrors(settings: &Settings, other_files: &[PathBuf]) -> Result<Policy> {
    let files = files_in(&settings.data_dir.join(MIRRORS_FOLDER), &["toml"])?;
    let mut mirrors: Vec<Mirror> = Vec::new();
    for file in other_files.iter().chain(&files) {
        let mirror = read_mirror(file)?;
        if mirrors.iter().any(|other| other.name() == mirror.name()) {
            bail!(
                "{}: another mirror is named {} too; rename one",
                file.display(),
                mirror.name()
            );
        }
        mirrors.push(mirror);
    }
    let mut policy = settings.policy.clone();
    policy.mirrors = mirrors.into();
    Ok(policy)
}

/// The settings for files, with the data folder's YARA rules and trusted keys as they are now.
///
/// Nothing there holds up a job. Rules that cannot be read are a gap in each report, like a rule that
/// does not compile. A key that cannot be read vouches for nothing.
pub fn file_settings(settings: &Settings) -> FileSettings {
    let mut files = settings.files.clone();
    let rules = rules(settings);
    files.rules.extend(rules.readable);
    files.unreadable_rules.extend(rules.problems);
    let keys = trusted_keys(settings);
    files.trusted_keys.extend(keys.readable);
    for (name, problem) in keys.problems {
        tracing::warn!("the trusted key {name} is not used: {problem}");
    }
    files
}

/// The files of one kind in the data folder.
#[derive(Default)]
pub struct Sources {
    pub readable: Vec<Source>,
    /// What is wrong with each of the others, by name.
    pub problems: BTreeMap<String, String>,
}

/// The admin's YARA rules.
pub fn rules(settings: &Settings) -> Sources {
    sources_in(&settings.data_dir.join(RULES_FOLDER), &["yar", "yara"])
}

/// The keys that a supplied signature is checked against.
pub fn trusted_keys(settings: &Settings) -> Sources {
    let folder = settings.data_dir.join(TRUSTED_KEYS_FOLDER);
    sources_in(&folder, &["pub", "pem", "asc"])
}

fn sources_in(folder: &Path, extensions: &[&str]) -> Sources {
    let mut sources = Sources::default();
    let files = match files_in(folder, extensions) {
        Ok(files) => files,
        Err(error) => {
            sources
                .problems
                .insert(file_name(folder), error.to_string());
            return sources;
        }
    };
    for file in files {
        let name = file_name(&file);
        match text::read_file(&file) {
            Ok(text) => sources.readable.push(Source { name, text }),
            Err(error) => {
                sources.problems.insert(name, error.to_string());
            }
        }
    }
    sources
}

/// A file of rules or a key, under the file's name.
pub fn read_source(file: &Path) -> Result<Source> {
    let text = text::read_file(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(Source {
        name: file_name(file),
        text,
    })
}

/// The last part of a path, as text.
pub fn file_name(file: &Path) -> String {
    file.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn read_mirror(file: &Path) -> Result<Mirror> {
    let toml = text::read_file(file)
        .with_context(|| format!("cannot read the mirror {}", file.display()))?;
    Mirror::parse(&toml).with_context(|| format!("the mirror {} is not valid", file.display()))
}

/// A folder's files that have one of these extensions, in order. A missing folder has none.
fn files_in(folder: &Path, extensions: &[&str]) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let file = entry?.path();
        let extension = file.extension().unwrap_or_default();
        if extensions
            .iter()
            .any(|wanted| extension.eq_ignore_ascii_case(wanted))
        {
            files.push(file);
        }
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_file_that_is_not_text_is_passed_on_as_an_error_beside_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let rules = folder.path().join(RULES_FOLDER);
        fs::create_dir(&rules).unwrap();
        fs::write(rules.join("latin.yar"), b"// caf\xe9").unwrap();
        fs::write(rules.join("marked.yar"), "\u{feff}// café").unwrap();
        let settings = Settings {
            data_dir: folder.path().to_owned(),
            ..Settings::default()
        };
        let files = file_settings(&settings);
        assert!(files.unreadable_rules["latin.yar"].contains("save it as UTF-8"));
        assert_eq!(files.rules.len(), 1);
        assert_eq!(files.rules[0].text, "// café");
    }
}
