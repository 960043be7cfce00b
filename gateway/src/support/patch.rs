//! How every group of settings is changed: each key that is sent is replaced whole, and null
//! restores its default.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::UserError;

/// A copy of `settings` with the keys of a JSON object applied to it.
pub fn patched<T: Clone + Default + Serialize + DeserializeOwned>(
    settings: &T,
    changes: &Value,
) -> Result<T, UserError> {
    let Some(changes) = changes.as_object() else {
        return Err(UserError::invalid("the settings must be a JSON object"));
    };
    // The keys are applied one at a time, so that an error can name its key.
    let mut settings = settings.clone();
    for (key, value) in changes {
        let mut merged = json!(settings);
        merged[key] = if value.is_null() {
            json!(T::default())[key].take()
        } else {
            value.clone()
        };
        settings = serde_json::from_value(merged)
            .map_err(|error| UserError::invalid(format!("`{key}`: {error}")))?;
    }
    Ok(settings)
}
