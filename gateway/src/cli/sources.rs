//! The files that `verify` and `normalize` read, and `normalize` itself.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use sentinelsandbox_connectors::files::{self, FileFormat};
use sentinelsandbox_engine::{Alert, neutralise};

use super::field_map::FieldMapFlags;
use super::named_file;
use super::output::say;

/// The logs to read.
#[derive(Clone, clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Logs or exports in any known format; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// How the files' records are laid out
    #[arg(long, default_value = "auto")]
    format: Format,
    #[command(flatten)]
    field_map: FieldMapFlags,
}

/// The values of `--format`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Whatever each record looks like
    Auto,
    /// JSON documents, and nothing else
    Json,
    /// A table whose first line is its header
    Csv,
    /// Lines of a log
    Text,
}

impl From<Format> for FileFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Auto => Self::Auto,
            Format::Json => Self::Json,
            Format::Csv => Self::Csv,
            Format::Text => Self::Text,
        }
    }
}

impl Arguments {
    /// One file, in whatever format it has.
    pub fn of(file: &Path) -> Self {
        Self {
            files: vec![file.to_owned()],
            format: Format::Auto,
            field_map: FieldMapFlags::default(),
        }
    }

    /// Passes on every alert in order, reports each record or file that cannot be read, and counts
    /// those.
    pub fn each_alert(
        &self,
        progress: &ProgressBar,
        mut take: impl FnMut(Alert) -> Result<()>,
    ) -> Result<usize> {
        let reading = self.field_map.reading()?;
        let mut unreadable = 0;
        let mut report = |problem: String| {
            unreadable += 1;
            progress.suspend(|| eprintln!("{}", neutralise(&problem)));
        };
        for path in &self.files {
            let file = match named_file::open(path) {
                Ok(file) => file,
                Err(error) => {
                    report(format!("{error:#}"));
                    continue;
                }
            };
            for record in
                files::alerts_in_format(progress.wrap_read(file), &reading, self.format.into())
            {
                match record {
                    Ok(alert) => take(alert)?,
                    Err(bad) => report(format!("{}: {bad}", path.display())),
                }
            }
        }
        Ok(unreadable)
    }
}

/// Fails if any record or file could not be read.
pub fn fail_if_any(unreadable: usize) -> Result<()> {
    match unreadable {
        0 => Ok(()),
        1 => bail!("1 record or file could not be read"),
        _ => bail!("{unreadable} records or files could not be read"),
    }
}

/// Runs `normalize`.
pub fn normalize(arguments: &Arguments) -> Result<()> {
    let mut has_found_any = false;
    let unreadable = arguments.each_alert(&ProgressBar::hidden(), |alert| {
        has_found_any = true;
        say(serde_json::to_string(&alert)?)
    })?;
    if !has_found_any {
        eprintln!("no alerts were found");
    }
    fail_if_any(unreadable)
}
