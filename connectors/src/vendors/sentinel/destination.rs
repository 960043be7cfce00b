//! The `sentinel_incident` destination, which shows verdicts on the incidents of one workspace.

use std::collections::BTreeMap;

use async_trait::async_trait;
use http::Method;
use serde_json::Value;

use super::arm::{self, Arm, NEEDS_ROLE, VERSION};
use super::incident::Incident;
use super::origin::INCIDENT;
use super::settings::Settings;
use super::workspace::Workspace;
use crate::delivery::{Closing, DeliveryError, Destination, DestinationKind, Notice, Transport};

pub const KIND: DestinationKind = DestinationKind {
    name: "sentinel_incident",
    main_settings: &["workspace_id", "tenant_id", "client_id", "client_secret"],
    build,
};

struct Incidents {
    arm: Arm,
    workspace: Workspace,
    closing: Closing,
}

fn build(settings: Value) -> Result<Box<dyn Destination>, String> {
    let settings: Settings = serde_json::from_value(settings).map_err(|error| error.to_string())?;
    let arm = Arm::new(settings.arm()?, settings.credential()?);
    Ok(Box::new(Incidents {
        arm,
        workspace: settings.workspace_id,
        closing: Closing::new(settings.close_cleared, settings.close_low),
    }))
}

impl Incidents {
    /// Shows verdicts on the incident that their origin names.
    async fn show(
        &self,
        id: Option<&str>,
        notices: &[&Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        let Some(id) = id else {
            return Err(DeliveryError::permanent(
                "the alert names no incident to write to: \
                 start the playbook with the incident trigger",
            ));
        };
        let Some(path) = self.workspace.incident_path(id) else {
            return Err(DeliveryError::permanent(
                "the alert's incident is not one of the workspace in `workspace_id`",
            ));
        };
        let incident = Incident {
            arm: &self.arm,
            transport,
            path: &path,
            notices,
        };
        incident.show_verdicts(self.closing).await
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

    fn subject(&self, notice: &Notice) -> Option<String> {
        notice.origin.get(INCIDENT).map(|id| id.to_lowercase())
    }

    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        let mut by_incident: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for notice in notices {
            let id = notice.origin.get(INCIDENT).map(|id| id.to_lowercase());
            by_incident.entry(id).or_default().push(notice);
        }
        // One incident that can never be written to must not cost the others their verdicts.
        let mut outcome = Ok(());
        for (id, notices) in by_incident {
            match self.show(id.as_deref(), &notices, transport).await {
                Err(retry @ DeliveryError::Retry { .. }) => return Err(retry),
                Err(permanent) if outcome.is_ok() => outcome = Err(permanent),
                _ => {}
            }
        }
        outcome
    }

    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError> {
        let newest = format!("{}{VERSION}&$top=1", self.workspace.incidents_path());
        let reply = self.arm.send(transport, Method::GET, &newest, None).await?;
        arm::success(
            &reply,
            "check `workspace_id`, and that Sentinel is enabled on that workspace",
        )?;
        let workspace = self.workspace.path();
        for action in ["incidents/comments/write", "incidents/write"] {
            let action = format!("Microsoft.SecurityInsights/{action}");
            if !self.arm.allows(transport, &workspace, &action).await? {
                return Err(DeliveryError::Permanent(format!(
                    "{action} is not allowed: {NEEDS_ROLE}"
                )));
            }
        }
        Ok(())
    }
}
