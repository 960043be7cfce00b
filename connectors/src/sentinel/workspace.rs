//! The one workspace that a destination may write to.

use std::sync::LazyLock;

use percent_encoding::{CONTROLS, utf8_percent_encode};
use regex::Regex;
use serde::Deserialize;

use crate::segment::Segment;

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

    /// The path of an incident of this workspace. Of the id that a sender gave, only the last segment is used.
    pub fn incident_path(&self, id: &str) -> Option<String> {
        let (parent, name) = id.rsplit_once('/')?;
        let is_ours = parent.to_lowercase() == format!("{}{INCIDENTS}", self.0).to_lowercase();
        Segment::parse(name)
            .filter(|_| is_ours)
            .map(|name| format!("{}/{name}", self.incidents_path()))
    }
}

impl TryFrom<String> for Workspace {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
            let group = r"/subscriptions/[\w-]+/resourceGroups/[\w().-]*[\w()-]";
            Regex::new(&format!(
                r"(?i)^{group}/providers/Microsoft\.OperationalInsights/workspaces/[\w-]+$"
            ))
            .expect("a valid pattern")
        });
        let id = id.trim_end_matches('/');
        SHAPE.is_match(id).then(|| Self(id.to_owned())).ok_or(
            "`workspace_id` must be the workspace's resource id, not its GUID: \
             /subscriptions/…/resourceGroups/…/providers/Microsoft.OperationalInsights/workspaces/…",
        )
    }
}
