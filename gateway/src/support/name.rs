//! A name or id. It has no room for a space, a quote or markup, so it is safe in a URL, a log and
//! the audit trail.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::error::UserError;

const LONGEST: usize = 100;

/// Up to 100 letters, digits and `-_.@+`, starting with a letter or digit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct Name(String);

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.@+".contains(character)
}

impl Name {
    /// The nearest name to some text: it is cut to length, and each character that is not allowed
    /// becomes `_`.
    pub fn like(text: impl AsRef<str>) -> Self {
        Self(
            text.as_ref()
                .chars()
                .take(LONGEST)
                .map(|c| if is_allowed(c) { c } else { '_' })
                .collect(),
        )
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        let name = Self::like(text);
        if name.0 == text && text.starts_with(|first: char| first.is_ascii_alphanumeric()) {
            Ok(name)
        } else {
            Err(UserError::invalid(format!(
                "a name is up to {LONGEST} letters, digits and -_.@+, and starts with a letter or digit"
            )))
        }
    }
}

impl TryFrom<String> for Name {
    type Error = UserError;

    fn try_from(text: String) -> Result<Self, UserError> {
        text.parse()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.0)
    }
}
