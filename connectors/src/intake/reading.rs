//! A connector's settings for reading what it is sent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::logs::field_map;
use crate::record::Unreadable;

/// A connector's settings for reading what it is sent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reading {
    /// Each part of an alert, and the field that holds it, for a sender whose shape is not known.
    pub field_map: BTreeMap<String, String>,
    /// Whether the admin has said that a workflow tool passes an alert's text on unchanged.
    pub preserves_text: bool,
}

impl Reading {
    /// Refuses a field map that names a part that no alert has, or gives a part no field.
    pub fn validate(&self) -> Result<(), Unreadable> {
        field_map::validate(&self.field_map)
    }
}
