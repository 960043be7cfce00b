//! Checks a document against one of the published JSON Schemas.

use jsonschema::Validator;
use serde::de::DeserializeOwned;
use serde_json::Value;

const MOST_PROBLEMS: usize = 10;

/// Everything that is wrong with a document. It names places, and never quotes a value.
#[derive(Debug, thiserror::Error)]
#[error("{}", problems.join("; "))]
#[non_exhaustive]
pub struct Invalid {
    pub problems: Vec<String>,
}

impl Invalid {
    pub(crate) fn because(problem: impl ToString) -> Self {
        Self {
            problems: vec![problem.to_string()],
        }
    }
}

pub fn validator(schema: &str) -> Validator {
    let schema = serde_json::from_str(schema).expect("a built-in schema is JSON");
    jsonschema::validator_for(&schema).expect("a built-in schema is valid")
}

pub fn read<T: DeserializeOwned>(validator: &Validator, document: Value) -> Result<T, Invalid> {
    if validator.is_valid(&document) {
        return serde_json::from_value(document).map_err(Invalid::because);
    }
    let describe = |error: jsonschema::ValidationError| match error.instance_path().as_str() {
        "" => error.masked_with("the document").to_string(),
        place => format!("{place}: {}", error.masked_with("it")),
    };
    Err(Invalid {
        problems: validator
            .iter_errors(&document)
            .take(MOST_PROBLEMS)
            .map(describe)
            .collect(),
    })
}
