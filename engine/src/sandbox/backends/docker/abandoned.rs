//! Removes the containers that no worker can still be using.
//!
//! A running container ends and removes itself when its worker's connection closes. This is for the
//! rest: one that was never started, one that Docker failed to remove, and one whose worker
//! vanished with its connection open.
//!
//! Workers cannot see each other, so each container carries its own time limits as labels, and
//! Docker's clock decides.

use std::collections::HashMap;
use std::time::Duration;

use bollard::Docker;
use bollard::models::{ContainerSummary, ContainerSummaryStateEnum as State, SystemInfo};
use bollard::query_parameters::{ListContainersOptions, PruneContainersOptions};
use chrono::DateTime;
use tokio::time::timeout;

use super::client::no_docker;
use super::container::Container;
use super::traits::EngineTraits;
use crate::sandbox::error::SandboxError;
use crate::sandbox::spec::USUAL_LIFETIME;

const INSTALLATION_LABEL: &str = "sentinelsandbox.installation";
/// The worker's process id, which is only for people, since it names no worker across machines.
const WORKER_LABEL: &str = "sentinelsandbox.worker";
/// The seconds from its creation after which a container that is not running is abandoned.
const STARTS_WITHIN_LABEL: &str = "sentinelsandbox.starts-within";
/// The seconds from its creation after which a container is abandoned in any state.
const ENDS_WITHIN_LABEL: &str = "sentinelsandbox.ends-within";

const TIME_TO_START: Duration = Duration::from_secs(60);
const LISTING_WAIT: Duration = Duration::from_secs(30);

/// The labels of a new container.
pub fn labels(installation: &str, lifetime: Duration) -> HashMap<String, String> {
    let labels = [
        (INSTALLATION_LABEL, installation.to_owned()),
        (WORKER_LABEL, std::process::id().to_string()),
        (STARTS_WITHIN_LABEL, TIME_TO_START.as_secs().to_string()),
        (ENDS_WITHIN_LABEL, lifetime.as_secs().to_string()),
    ];
    HashMap::from(labels.map(|(label, value)| (label.to_owned(), value)))
}

/// The labels of a new container that is needed for all its lifetime without being started.
pub fn labels_of_unstarted(installation: &str, lifetime: Duration) -> HashMap<String, String> {
    let mut labels = labels(installation, lifetime);
    labels.insert(
        STARTS_WITHIN_LABEL.to_owned(),
        lifetime.as_secs().to_string(),
    );
    labels
}

/// Removes an installation's abandoned containers, and counts them.
pub async fn remove_all(
    client: &Docker,
    engine: EngineTraits,
    installation: &str,
) -> Result<usize, SandboxError> {
    let has_label = vec![format!("{INSTALLATION_LABEL}={installation}")];
    let filters = HashMap::from([("label".to_owned(), has_label)]);
    let mut removed = 0;
    // Podman has a state, `stopped`, that Docker's API lacks. A list with one cannot be read.
    if engine.is_podman {
        removed += prune(client, filters.clone()).await?;
    }
    let options = ListContainersOptions {
        all: !engine.is_podman,
        filters: Some(filters),
        ..Default::default()
    };
    let listing = async { tokio::try_join!(client.info(), client.list_containers(Some(options))) };
    let (info, containers) = timeout(LISTING_WAIT, listing).await.map_err(no_docker)??;
    let Some(now) = clock_of(&info) else {
        return Err(SandboxError::Docker("it does not tell its time".to_owned()));
    };

    for container in containers {
        if is_abandoned(&container, installation, now)
            && let Some(id) = container.id
        {
            Container::new(client, id).discard().await;
            removed += 1;
        }
    }
    Ok(removed)
}

/// Has the engine remove the containers that pass the filters, are not running, and have had their
/// time to start.
async fn prune(
    client: &Docker,
    mut filters: HashMap<String, Vec<String>>,
) -> Result<usize, SandboxError> {
    let age = format!("{}s", TIME_TO_START.as_secs());
    filters.insert("until".to_owned(), vec![age]);
    let options = PruneContainersOptions {
        filters: Some(filters),
    };
    let pruning = timeout(LISTING_WAIT, client.prune_containers(Some(options)));
    let pruned = pruning.await.map_err(no_docker)??;
    Ok(pruned.containers_deleted.unwrap_or_default().len())
}

/// Docker's time, in seconds since the epoch.
fn clock_of(engine: &SystemInfo) -> Option<i64> {
    let time = DateTime::parse_from_rfc3339(engine.system_time.as_ref()?).ok()?;
    Some(time.timestamp())
}

fn is_abandoned(container: &ContainerSummary, installation: &str, now: i64) -> bool {
    // Docker's filter takes an empty value to mean any, so the label is compared again.
    if label_of(container, INSTALLATION_LABEL) != Some(installation) {
        return false;
    }
    let Some(created) = container.created else {
        return false;
    };
    let Ok(age) = u64::try_from(now.saturating_sub(created)) else {
        return false;
    };
    let is_running = !matches!(
        container.state,
        Some(State::CREATED | State::EXITED | State::DEAD)
    );
    let ends_within = seconds_in(container, ENDS_WITHIN_LABEL).unwrap_or(USUAL_LIFETIME.as_secs());
    let starts_within =
        seconds_in(container, STARTS_WITHIN_LABEL).unwrap_or(TIME_TO_START.as_secs());
    age >= ends_within || (!is_running && age >= starts_within)
}

fn seconds_in(container: &ContainerSummary, label: &str) -> Option<u64> {
    label_of(container, label)?.parse().ok()
}

fn label_of<'a>(container: &'a ContainerSummary, label: &str) -> Option<&'a str> {
    Some(container.labels.as_ref()?.get(label)?)
}
