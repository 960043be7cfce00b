//! How values read on a page. All of it is plain text, which the templates escape.

use chrono::{DateTime, Utc};
use sentinelsandbox_engine::twin::TwinResult;
use sentinelsandbox_engine::{Priority, Verdict};
use serde_json::Value;

use crate::domain::FindingState;

/// A value that a page can show.
pub trait Show {
    /// The value as a reader should see it. A dash stands for nothing.
    fn shown(&self) -> String;
}

impl<T: Show> Show for Option<T> {
    fn shown(&self) -> String {
        self.as_ref().map_or_else(|| "–".to_owned(), Show::shown)
    }
}

impl Show for String {
    fn shown(&self) -> String {
        if self.is_empty() {
            "–".to_owned()
        } else {
            self.clone()
        }
    }
}

impl Show for DateTime<Utc> {
    fn shown(&self) -> String {
        self.format("%Y-%m-%d %H:%M:%S").to_string()
    }
}

impl Show for i64 {
    fn shown(&self) -> String {
        indicatif::HumanCount(self.unsigned_abs()).to_string()
    }
}

impl Show for Verdict {
    fn shown(&self) -> String {
        match self {
            Self::Reproduced => "Reproduced",
            Self::NotReproduced => "Not reproduced",
            Self::NoApprovedFixture => "No fixture",
            Self::Inconclusive => "Inconclusive",
            Self::PolicyRejected => "Rejected",
            Self::SandboxError => "Sandbox error",
            Self::FileFindings => "Findings",
            Self::FileNoFindings => "No findings",
        }
        .to_owned()
    }
}

impl Show for TwinResult {
    fn shown(&self) -> String {
        self.code().replace('_', " ")
    }
}

fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// An audit entry's detail. The export has its digests whole.
impl Show for Value {
    fn shown(&self) -> String {
        match self {
            Self::Null => String::new(),
            Self::String(text) if is_digest(text) => format!("{}…", &text[..12]),
            Self::String(text) => text.clone(),
            Self::Array(items) => {
                let items: Vec<_> = items.iter().map(Show::shown).collect();
                items.join(" ")
            }
            Self::Object(fields) => {
                let mut given = Vec::new();
                for (name, value) in fields {
                    if !value.is_null() {
                        given.push(format!("{name}: {}", value.shown()));
                    }
                }
                given.join(", ")
            }
            other => other.to_string(),
        }
    }
}

/// A value that a page gives a colour.
pub trait Tone {
    /// The style sheet's class for it.
    fn tone(&self) -> &'static str;
}

impl Tone for Verdict {
    fn tone(&self) -> &'static str {
        if self.is_confirmed() {
            "reproduced"
        } else if self.is_cleared() {
            "cleared"
        } else {
            "undecided"
        }
    }
}

impl Tone for Priority {
    fn tone(&self) -> &'static str {
        match self {
            Self::None | Self::Low => "",
            Self::Medium => "warn",
            _ => "alarm",
        }
    }
}

impl Tone for TwinResult {
    fn tone(&self) -> &'static str {
        match self {
            Self::Effect => "alarm",
            Self::Error => "warn",
            _ => "",
        }
    }
}

impl Tone for FindingState {
    fn tone(&self) -> &'static str {
        match self {
            Self::Open => "reproduced",
            Self::Rechecking | Self::Unproven => "undecided",
            Self::Fixed => "cleared",
        }
    }
}
