//! What an engine says about its sandboxes.

use std::fmt;

use sentinelsandbox_protocol::{InterpreterName, released};
use serde::Serialize;

/// What a running engine's replays are confined by, and what they can use.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
#[expect(deprecated, reason = "a released field holds the released enum")]
pub struct Isolation {
    /// The backend's name: `docker`, `kubernetes` or `embedded`, or for a virtual machine `vm-kvm`
    /// or `vm-emulated`.
    pub backend: &'static str,
    /// The id of the image, if the backend uses one.
    pub image: Option<String>,
    /// Those of `installed_names` that the enum has a variant for.
    #[deprecated = "use `installed_names`"]
    #[serde(skip)]
    pub installed: Vec<released::Interpreter>,
    /// The interpreters that the image has beside those linked into the executable.
    #[serde(rename = "installed")]
    pub installed_names: Vec<InterpreterName>,
}

#[expect(deprecated, reason = "this fills the released field")]
impl Isolation {
    /// An isolation with no installed interpreter.
    pub(crate) fn new(backend: &'static str, image: Option<String>) -> Self {
        Self {
            backend,
            image,
            installed: Vec::new(),
            installed_names: Vec::new(),
        }
    }

    pub(crate) fn set_installed(&mut self, names: &[InterpreterName]) {
        self.installed = names
            .iter()
            .filter_map(released::Interpreter::named)
            .collect();
        self.installed_names = names.to_vec();
    }

    /// The interpreters of the full image that these sandboxes lack.
    pub fn lacking(&self) -> Vec<InterpreterName> {
        let mut names = InterpreterName::all_installed();
        names.retain(|name| !self.installed_names.contains(name));
        names
    }
}

impl fmt::Display for Isolation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let backend = self.backend;
        if self.installed_names.is_empty() {
            return write!(formatter, "{backend}, with the linked interpreters only");
        }
        let titles: Vec<_> = self
            .installed_names
            .iter()
            .map(InterpreterName::title)
            .collect();
        let titles = titles.join(", ");
        if self.lacking().is_empty() {
            write!(formatter, "{backend}, with the full image ({titles})")
        } else {
            write!(
                formatter,
                "{backend}, with part of the full image ({titles})"
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn some_interpreters_are_not_called_the_full_image() {
        let mut isolation = Isolation::new("docker", None);
        isolation.set_installed(&[InterpreterName::new("bash"), InterpreterName::new("cobol")]);
        assert_eq!(
            isolation.to_string(),
            "docker, with part of the full image (bash, cobol)"
        );
        assert_eq!(json!(isolation)["installed"], json!(["bash", "cobol"]));

        isolation.set_installed(&InterpreterName::all_installed());
        assert!(
            isolation
                .to_string()
                .starts_with("docker, with the full image (MariaDB, ")
        );
    }
}
