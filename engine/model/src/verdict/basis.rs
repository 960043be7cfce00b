//! Whether an effect was seen on the real thing or on a model of it.

use std::fmt;

use sentinelsandbox_protocol::InterpreterName;
use serde::{Deserialize, Serialize};

/// How an effect is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// A real interpreter, client or kernel did it.
    Executed,
    /// This program's own imitation of one did it.
    Modelled,
}

impl Basis {
    /// The basis of every effect on this interpreter.
    pub(super) fn of(interpreter: &InterpreterName) -> Self {
        if interpreter.is_modelled() {
            Self::Modelled
        } else {
            Self::Executed
        }
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Executed => "executed",
            Self::Modelled => "modelled",
        })
    }
}
