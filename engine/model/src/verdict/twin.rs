//! What came of an alert on a twin.

use serde::{Deserialize, Serialize};

/// The caveat that goes with every answer of a twin. No setting changes it.
pub const TWIN_LIMITATION: &str = "A twin's answer is about one request on one image, with its test \
    data and no network. An effect shows a flaw in that build. No effect does not show that the route \
    is safe, and production may differ in its data, settings and neighbours.";

/// What a request did to a twin.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TwinResult {
    /// It changed a statement's logic, started a program, opened a file outside its place, made a
    /// connection or ran as script, and its control did not.
    Effect,
    /// It reached the application's code, and did nothing there.
    NoEffect,
    /// It was seen nowhere, or not all that it did can have been seen. This proves nothing.
    NotReached,
    /// The twin did not start or finish.
    Error,
}

impl TwinResult {
    /// The word under which it is stored and shown.
    pub fn code(self) -> &'static str {
        match self {
            Self::Effect => "effect",
            Self::NoEffect => "no_effect",
            Self::NotReached => "not_reached",
            Self::Error => "error",
        }
    }
}

/// A twin's answer. Only `evidence` and `detail` hold text from the request or the application.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TwinAnswer {
    /// The twin's name.
    pub name: String,
    /// The result.
    pub result: TwinResult,
    /// A stable code for why, such as `not_seen`.
    pub reason: String,
    /// The same in a sentence or two, with what to do about it.
    pub summary: String,
    /// The application's pinned image.
    pub image: String,
    /// The status with which the application answered the request.
    pub status: Option<u16>,
    /// What the input did, if it had an effect.
    pub evidence: Option<TwinEvidence>,
    /// Why the twin did not start, in the words of its engine or its application.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// [`TWIN_LIMITATION`].
    pub limitation: String,
}

impl TwinAnswer {
    pub(super) fn new(
        name: &str,
        image: &str,
        result: TwinResult,
        reason: &str,
        summary: String,
    ) -> Self {
        Self {
            name: name.to_owned(),
            result,
            reason: reason.to_owned(),
            summary,
            image: image.to_owned(),
            status: None,
            evidence: None,
            detail: None,
            limitation: TWIN_LIMITATION.to_owned(),
        }
    }

    /// The answer for an alert that could not be given to its twin. `image` may be empty.
    pub fn error(name: &str, image: &str, reason: &str, summary: &str) -> Self {
        let summary = summary.to_owned();
        Self::new(name, image, TwinResult::Error, reason, summary)
    }

    /// The twin's name, the result and the summary, with no request text.
    pub fn sentence(&self) -> String {
        format!(
            "Twin {}: {}. {}",
            self.name,
            self.result.code(),
            self.summary
        )
    }
}

/// An effect beside its control. Secrets are masked, and the text is safe to print.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TwinEvidence {
    /// The class of the flaw: `sqli`, `cmdi`, `path_traversal`, `ssrf` or `xss`.
    pub class: String,
    /// Where the input was, such as `query.id`.
    pub parameter: String,
    /// The statement, command, path, address or script that the input made.
    pub observed: String,
    /// What the control had in its place, if anything.
    pub control: Option<String>,
}
