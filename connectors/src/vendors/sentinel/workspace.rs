//! The one workspace that a destination may write to.

use std::sync::LazyLock;

use percent_encoding::{CONTROLS, utf8_percent_encode};
use regex::Regex;
use serde::Deserialize;

use crate::delivery::Segment;
use crate::record::pattern;

const INCIDENTS: &str = "/providers/Microsoft.SecurityInsights/incidents";

/// A Log Analytics workspace's resource id.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Workspace(String);

impl Workspace {
    /// Its path in a URL. A resource group's name may hold any letter.
    pub fn path(&self) -> String {
        utf8_percent_encode(&self.0, CONTROLS).to_string()
    }

    pub fn incidents_path(&self) -> String {
        self.path() + INCIDENTS
    }

    /// The path of an incident, if its id is one of this workspace's.
    ///
    /// The id comes from a sender, so only its last segment goes in the path.
    pub fn incident_path(&self, id: &str) -> Option<String> {
        let (parent, name) = id.rsplit_once('/')?;
        let our_incidents = format!("{}{INCIDENTS}", self.0);
        if parent.to_lowercase() != our_incidents.to_lowercase() {
            return None;
        }
        Some(format!(
            "{}/{}",
            self.incidents_path(),
            Segment::parse(name)?
        ))
    }
}

impl TryFrom<String> for Workspace {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)^/subscriptions/[\w-]+/resourceGroups/[\w().-]*[\w()-]",
                r"/providers/Microsoft\.OperationalInsights/workspaces/[\w-]+$",
            ))
        });
        let id = id.trim_end_matches('/');
        if SHAPE.is_match(id) {
            return Ok(Self(id.to_owned()));
        }
        Err(
            "`workspace_id` must be the workspace's resource id, not its GUID: \
             /subscriptions/…/resourceGroups/…/providers/Microsoft.OperationalInsights/workspaces/…",
        )
    }
}
