//! How every group of settings is changed: each key that is sent is replaced whole, and null restores its default.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::error::UserError;

pub fn patched<T: Clone + Default + Serialize + DeserializeOwned>(
    settings: &T,
    changes: &Value,
) -> Result<T, UserError> {
    let changes = changes
        .as_object()
        .ok_or_else(|| UserError::invalid("the settings must be a JSON object"))?;
    // Key by key, so that an error can name its key.
    changes
        .iter()
        .try_fold(settings.clone(), |settings, (key, value)| {
            let mut merged = json!(settings);
            merged[key] = if value.is_null() {
                json!(T::default())[key].take()
            } else {
                value.clone()
            };
            serde_json::from_value(merged)
                .map_err(|error| UserError::invalid(format!("`{key}`: {error}")))
        })
}
