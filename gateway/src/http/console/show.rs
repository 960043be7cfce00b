//! How values read on a page. All of it is plain text, which the templates escape.

use chrono::{DateTime, Utc};
use sentinelsandbox_engine::Verdict;
use serde_json::Value;

pub trait Show {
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

/// An audit entry's detail.
impl Show for Value {
    fn shown(&self) -> String {
        match self {
            Self::Null => String::new(),
            Self::String(text) => text.clone(),
            Self::Array(items) => Vec::from_iter(items.iter().map(Show::shown)).join(" "),
            Self::Object(fields) => {
                let given = fields.iter().filter(|(_, value)| !value.is_null());
                Vec::from_iter(given.map(|(name, value)| format!("{name}: {}", value.shown())))
                    .join(", ")
            }
            other => other.to_string(),
        }
    }
}

pub trait Tone {
    /// The style sheet's class for it.
    fn tone(&self) -> &'static str;
}

impl Tone for Verdict {
    fn tone(&self) -> &'static str {
        match self {
            Self::Reproduced | Self::FileFindings => "reproduced",
            Self::NotReproduced | Self::FileNoFindings => "cleared",
            _ => "undecided",
        }
    }
}
