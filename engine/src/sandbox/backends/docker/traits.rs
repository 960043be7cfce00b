//! The ways in which engines that speak Docker's API differ.

use bollard::Docker;
use bollard::models::{SystemInfo, SystemVersion};
use tokio::time::timeout;

use super::client::{ANSWER_WAIT, no_docker};
use crate::sandbox::error::SandboxError;

/// What one engine does otherwise than a usual Docker.
#[derive(Clone, Copy, Default)]
pub struct EngineTraits {
    pub is_podman: bool,
    /// Whether it refuses any limit on processor time, as a rootless engine often does.
    pub lacks_cpu_limits: bool,
}

impl EngineTraits {
    /// Asks the engine.
    pub async fn of(client: &Docker) -> Result<Self, SandboxError> {
        let asking = async { tokio::try_join!(client.version(), client.info()) };
        let (version, info) = timeout(ANSWER_WAIT, asking).await.map_err(no_docker)??;
        let traits = Self::told_by(&version, &info);
        if traits.lacks_cpu_limits {
            tracing::warn!(
                "the engine has no cpu cgroup controller, so only its deadline limits a sandbox's \
                processor time; turn that controller on, or delegate it to a rootless engine"
            );
        }
        Ok(traits)
    }

    fn told_by(version: &SystemVersion, info: &SystemInfo) -> Self {
        let mut components = version.components.iter().flatten();
        let is_podman = components.any(|component| component.name.starts_with("Podman"));
        Self {
            is_podman,
            // Podman says that it has no quotas whenever it uses cgroups v2, where it has them.
            lacks_cpu_limits: !is_podman && info.cpu_cfs_quota == Some(false),
        }
    }

    /// The folders that the engine would make writable for everyone, even under a read-only root.
    pub fn unasked_scratch(self) -> &'static [&'static str] {
        if self.is_podman {
            &["/dev/mqueue", "/dev/shm", "/run", "/var/tmp"]
        } else {
            &["/dev/mqueue", "/dev/shm"]
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::EngineTraits;

    #[test]
    fn an_engine_is_known_by_what_it_says_of_itself() {
        for (component, has_quota, expected) in [
            ("Engine", true, [false, false]),
            ("Engine", false, [false, true]),
            ("Podman Engine", false, [true, false]),
        ] {
            let version = json!({"Components": [{"Name": component, "Version": "1"}]});
            let info = json!({"CpuCfsQuota": has_quota});
            let traits =
                EngineTraits::told_by(&from_value(version).unwrap(), &from_value(info).unwrap());
            assert_eq!([traits.is_podman, traits.lacks_cpu_limits], expected);
        }
    }
}
