//! Removes the containers that no worker can still be using.
//!
//! Workers cannot see each other, so each container carries its own terms as labels, and Docker's clock decides.

use std::collections::HashMap;
use std::time::Duration;

use bollard::Docker;
use bollard::models::{ContainerSummary, ContainerSummaryStateEnum as State};
use bollard::query_parameters::ListContainersOptions;
use tokio::time::timeout;

use super::SandboxError;
use super::container::{self, ANSWER_WAIT, ENDS_WITHIN, INSTALLATION_LABEL, STARTS_WITHIN, Term};

/// A running container ends and removes itself when its worker's connection closes. This is for the rest: one that
/// was never started, one that Docker failed to remove, and one whose worker vanished with its connection open.
pub async fn sweep(client: &Docker, installation: &str) -> Result<usize, SandboxError> {
    let filters = HashMap::from([(
        "label".to_owned(),
        vec![format!("{INSTALLATION_LABEL}={installation}")],
    )]);
    let options = ListContainersOptions {
        all: true,
        filters: Some(filters),
        ..Default::default()
    };
    let asked = async { tokio::try_join!(client.info(), client.list_containers(Some(options))) };
    let (engine, containers) = timeout(ANSWER_WAIT * 6, asked)
        .await
        .map_err(|error| SandboxError::NoDocker(error.to_string()))??;
    let now = engine
        .system_time
        .and_then(|time| chrono::DateTime::parse_from_rfc3339(&time).ok());
    let now = now
        .ok_or_else(|| SandboxError::Docker("it does not tell its time".to_owned()))?
        .timestamp();
    let mut removed = 0;
    for id in containers
        .into_iter()
        .filter(|found| is_abandoned(found, installation, now))
        .filter_map(|found| found.id)
    {
        container::remove(client.clone(), id).await;
        removed += 1;
    }
    Ok(removed)
}

fn is_abandoned(container: &ContainerSummary, installation: &str, now: i64) -> bool {
    let label = |name: &str| container.labels.as_ref()?.get(name);
    let age = container
        .created
        .and_then(|created| u64::try_from(now.saturating_sub(created)).ok());
    let is_past = |term: Term| {
        let allowed = label(term.label)
            .and_then(|seconds| seconds.parse().ok())
            .map_or(term.usual, Duration::from_secs);
        age.is_some_and(|age| age >= allowed.as_secs())
    };
    let is_stopped = matches!(
        container.state,
        Some(State::CREATED | State::EXITED | State::DEAD)
    );
    // Docker's filter takes an empty value to mean any.
    label(INSTALLATION_LABEL).is_some_and(|owner| owner == installation)
        && (is_past(ENDS_WITHIN) || (is_stopped && is_past(STARTS_WITHIN)))
}
