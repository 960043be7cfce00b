//! The `sentinel_incident` destination.

use std::collections::BTreeMap;

use async_trait::async_trait;
use http::Method;
use serde_json::Value;

use super::INCIDENT;
use super::arm::{self, Arm, NEEDS_ROLE, VERSION};
use super::incident::Incident;
use super::settings::Settings;
use super::workspace::Workspace;
use crate::delivery::{Destination, Failure, Kind, Notice, Transport};

pub const KIND: Kind = Kind {
    name: "sentinel_incident",
    main_settings: &["workspace_id", "tenant_id", "client_id", "client_secret"],
    build,
};

struct Incidents {
    arm: Arm,
    workspace: Workspace,
    close_cleared: bool,
}

fn build(settings: Value) -> Result<Box<dyn Destination>, String> {
    let settings: Settings = serde_json::from_value(settings).map_err(|error| error.to_string())?;
    let arm = Arm::new(settings.arm()?, settings.credential()?);
    Ok(Box::new(Incidents {
        arm,
        workspace: settings.workspace_id,
        close_cleared: settings.close_cleared,
    }))
}

impl Incidents {
    async fn show(
        &self,
        id: Option<&str>,
        notices: &[&Notice],
        transport: &dyn Transport,
    ) -> Result<(), Failure> {
        let refused = |reason: &str| Failure::Permanent(reason.to_owned());
        let id = id.ok_or_else(|| {
            refused("the alert names no incident to write to: start the playbook with the incident trigger")
        })?;
        let path = self.workspace.incident_path(id).ok_or_else(|| {
            refused("the alert's incident is not one of the workspace in `workspace_id`")
        })?;
        Incident {
            arm: &self.arm,
            transport,
            path: &path,
            notices,
        }
        .show_verdicts(self.close_cleared)
        .await
    }
}

#[async_trait]
impl Destination for Incidents {
    fn address(&self) -> String {
        self.arm.address.origin() + &self.workspace.path()
    }

    fn groups(&self) -> bool {
        true
    }

    async fn deliver(&self, notices: &[Notice], transport: &dyn Transport) -> Result<(), Failure> {
        let mut by_incident: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for notice in notices {
            by_incident
                .entry(notice.origin.get(INCIDENT).map(|id| id.to_lowercase()))
                .or_default()
                .push(notice);
        }
        // One incident that can never be written to must not cost the others their verdicts.
        let mut outcome = Ok(());
        for (id, notices) in by_incident {
            match self.show(id.as_deref(), &notices, transport).await {
                passing @ Err(Failure::Retry { .. }) => return passing,
                lasting => outcome = outcome.and(lasting),
            }
        }
        outcome
    }

    async fn test(&self, transport: &dyn Transport) -> Result<(), Failure> {
        let newest = format!("{}{VERSION}&$top=1", self.workspace.incidents_path());
        let reply = self.arm.send(transport, Method::GET, &newest, None).await?;
        arm::success(
            &reply,
            "check `workspace_id`, and that Sentinel is enabled on that workspace",
        )?;
        for action in ["incidents/comments/write", "incidents/write"] {
            let action = format!("Microsoft.SecurityInsights/{action}");
            if !self
                .arm
                .allows(transport, &self.workspace.path(), &action)
                .await?
            {
                return Err(Failure::Permanent(format!(
                    "{action} is not allowed: {NEEDS_ROLE}"
                )));
            }
        }
        Ok(())
    }
}
