//! The flags that give `verify`, `normalize` and `ship` a field map.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sentinelsandbox_connectors::intake::Reading;
use serde_json::Value;

use super::named_file;

/// A field map, for records in a shape of the user's own.
#[derive(Clone, Default, clap::Args)]
pub struct FieldMapFlags {
    /// The field that holds one part of an alert, such as url=http.target. It may be repeated
    #[arg(long, value_name = "PART=NAME", value_parser = part_and_name)]
    field: Vec<(String, String)>,
    /// A JSON file with a whole field map, or with a connector's settings that have one
    #[arg(long, value_name = "FILE")]
    field_map: Option<PathBuf>,
}

impl FieldMapFlags {
    /// The settings for reading. A `--field` overrides the file's entry for its part.
    pub fn reading(&self) -> Result<Reading> {
        let mut reading = Reading::default();
        if let Some(file) = &self.field_map {
            reading.field_map = map_in(file)?;
        }
        reading.field_map.extend(self.field.iter().cloned());
        reading.validate()?;
        Ok(reading)
    }
}

fn part_and_name(flag: &str) -> Result<(String, String)> {
    let (part, name) = flag
        .split_once('=')
        .context("write it as url=http.target")?;
    Ok((part.trim().to_owned(), name.trim().to_owned()))
}

fn map_in(file: &Path) -> Result<BTreeMap<String, String>> {
    let not_a_map = || format!("{} is not a field map in JSON", file.display());
    let document: Value =
        serde_json::from_str(&named_file::read_text(file)?).with_context(not_a_map)?;
    let map = document.get("field_map").unwrap_or(&document);
    serde_json::from_value(map.clone()).with_context(not_a_map)
}
