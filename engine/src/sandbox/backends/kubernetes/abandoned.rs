//! Removes the pods that no worker can still be using.
//!
//! A pod's processes end when its worker's connection closes, or at its deadline, but its record
//! stays. A pod that no node has taken has no deadline running, and so goes by its age.

use std::time::Duration;

use chrono::Utc;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;

use super::pods::Pods;
use crate::sandbox::error::SandboxError;

pub const INSTALLATION_LABEL: &str = "sentinelsandbox.installation";
/// How long a worker waits for a pod to start, which may include pulling its image.
pub const TIME_TO_START: Duration = Duration::from_secs(180);

/// Removes an installation's abandoned pods, and counts them.
pub async fn remove_all(pods: &Pods, installation: &str) -> Result<usize, SandboxError> {
    // Commands such as `doctor` leave the label empty, and have no sweep of their own.
    let ours = format!("{INSTALLATION_LABEL} in ({installation},)");
    let now = Utc::now().timestamp();
    let mut removed = 0;
    for pod in pods.list(&ListParams::default().labels(&ours)).await? {
        if is_abandoned(&pod, now)
            && let Some(name) = &pod.metadata.name
        {
            pods.delete(name).await?;
            removed += 1;
        }
    }
    Ok(removed)
}

pub fn phase_of(pod: &Pod) -> &str {
    let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref());
    phase.unwrap_or("Pending")
}

fn is_abandoned(pod: &Pod, now: i64) -> bool {
    let created = pod.metadata.creation_timestamp.as_ref();
    let age = now - created.map_or(now, |time| time.0.as_second());
    let is_going = pod.metadata.deletion_timestamp.is_some();
    match phase_of(pod) {
        _ if is_going => false,
        "Succeeded" | "Failed" => true,
        "Pending" => age > 2 * TIME_TO_START.as_secs().cast_signed(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_pod_that_has_ended_or_never_started_is_abandoned() {
        let after = |seconds, phase| {
            let metadata = json!({"creationTimestamp": "1970-01-01T00:00:00Z"});
            let pod = json!({"metadata": metadata, "status": {"phase": phase}});
            is_abandoned(&serde_json::from_value(pod).unwrap(), seconds)
        };
        assert!(after(1, "Succeeded") && after(1, "Failed") && after(400, "Pending"));
        assert!(!after(179, "Pending") && !after(3000, "Running"));
    }
}
