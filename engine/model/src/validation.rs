//! Checks a document against one of the published JSON Schemas.

use jsonschema::{ValidationError, Validator};
use serde::de::DeserializeOwned;
use serde_json::Value;

const MOST_PROBLEMS: usize = 10;

/// Everything that is wrong with a document. It names places, and never quotes a value.
#[derive(Debug, thiserror::Error)]
#[error("{}", problems.join("; "))]
#[non_exhaustive]
pub struct Invalid {
    /// One message for each problem.
    pub problems: Vec<String>,
}

/// An error with this one problem.
pub fn invalid(problem: impl ToString) -> Invalid {
    Invalid {
        problems: vec![problem.to_string()],
    }
}

/// Fails with these problems, unless there are none.
pub fn require_none(problems: Vec<String>) -> Result<(), Invalid> {
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Invalid { problems })
    }
}

/// A compiled JSON Schema.
pub struct Schema(Validator);

impl Schema {
    /// Compiles a schema that is built into the product. It panics on one that is not valid.
    pub fn built_in(schema: &str) -> Self {
        let schema = serde_json::from_str(schema).expect("a built-in schema is JSON");
        Self(jsonschema::validator_for(&schema).expect("a built-in schema is valid"))
    }

    /// Reads a document that follows the schema, or reports its first problems.
    pub fn read<T: DeserializeOwned>(&self, document: &Value) -> Result<T, Invalid> {
        if self.0.is_valid(document) {
            return T::deserialize(document).map_err(invalid);
        }
        let errors = self.0.iter_errors(document).take(MOST_PROBLEMS);
        Err(Invalid {
            problems: errors.map(describe).collect(),
        })
    }
}

/// A message that gives the error's place but not the value there, which may be a secret.
fn describe(error: ValidationError) -> String {
    match error.instance_path().as_str() {
        "" => error.masked_with("the document").to_string(),
        place => format!("{place}: {}", error.masked_with("it")),
    }
}
