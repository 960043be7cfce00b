//! Turns a spec into a pod that passes the `restricted` standard, and holds no alert's text.

use std::net::{IpAddr, SocketAddr};

use k8s_openapi::api::core::v1::Pod;
use sentinelsandbox_fixtures::{pod, runner};
use sentinelsandbox_protocol::analysis;
use serde_json::{Map, Value, json};

use super::abandoned::INSTALLATION_LABEL;
use crate::sandbox::error::SandboxError;
use crate::sandbox::libraries::CLOSED_FOLDER;
use crate::sandbox::settings::SandboxSettings;
use crate::sandbox::spec::{EntryPoint, RunnerTask, SandboxSpec, Storage};

/// The container that the relay is started in.
pub const RELAY_CONTAINER: &str = "relay";
const RELAY_USER: u32 = 10003;
const RELAY_MEMORY_MB: u32 = 64;
/// A waiting sandbox uses no processor, so it reserves little.
const RESERVED_CPU: &str = "100m";
/// The folders that a runtime makes writable unasked. Each gets an empty, read-only volume.
const UNASKED_SCRATCH: [&str; 2] = ["/dev/shm", "/dev/mqueue"];

/// What all of a worker's pods have in common.
pub struct Template {
    pub settings: SandboxSettings,
    pub image: String,
    /// The command that starts this executable in the image.
    pub executable: Vec<String>,
    pub worker_address: IpAddr,
}

impl Template {
    pub fn describe(&self, name: &str, spec: &SandboxSpec) -> Result<Pod, SandboxError> {
        let (Some(command), Storage::ReadOnly { writable }) = (self.command(spec), &spec.storage)
        else {
            let lack = "a pod can only replay alerts and inspect files; use the docker backend";
            return Err(SandboxError::Unsupported(lack.to_owned()));
        };
        let mut volumes = vec![json!({"name": "closed", "emptyDir": {}})];
        let closed = |path| json!({"name": "closed", "mountPath": path, "readOnly": true});
        let mut mounts = Vec::from(UNASKED_SCRATCH.map(closed));
        for (number, folder) in writable.iter().enumerate() {
            let (name, size) = (format!("scratch-{number}"), mebibytes(folder.megabytes));
            volumes
                .push(json!({"name": name, "emptyDir": {"medium": "Memory", "sizeLimit": size}}));
            mounts.push(json!({"name": name, "mountPath": folder.path}));
        }
        let mut sandbox = self.container("sandbox", command, spec.user.id, spec.limits.memory_mb);
        sandbox["volumeMounts"] = mounts.into();
        let keeper = self.as_runner(&[pod::KEEP]);
        let mut relay = self.container(RELAY_CONTAINER, keeper, RELAY_USER, RELAY_MEMORY_MB);
        relay["resources"]["requests"]["cpu"] = "1m".into();

        let (selector, tolerations) = self.nodes()?;
        let secrets = self.settings.kubernetes.pull_secrets.iter();
        let manifest = json!({
            "metadata": {
                "name": name,
                "labels": {INSTALLATION_LABEL: self.settings.installation},
            },
            "spec": {
                "containers": [sandbox, relay],
                "volumes": volumes,
                "restartPolicy": "Never",
                "activeDeadlineSeconds": spec.limits.lifetime.as_secs(),
                // With 0, the pod's record would go before its processes have.
                "terminationGracePeriodSeconds": 1,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "hostname": spec.hostname,
                "dnsPolicy": "None",
                "dnsConfig": {"nameservers": ["127.0.0.1"]},
                "runtimeClassName": self.settings.runtime,
                "imagePullSecrets": Vec::from_iter(secrets.map(|name| json!({"name": name}))),
                "nodeSelector": selector,
                "tolerations": tolerations,
            },
        });
        serde_json::from_value(manifest)
            .map_err(|error| SandboxError::Kubernetes(error.to_string()))
    }

    /// The command of a relay that must fail to reach this listener.
    pub fn relay(&self, listener: SocketAddr) -> Vec<String> {
        self.as_runner(&[pod::RELAY, &listener.to_string()])
    }

    /// The command of the sandbox's container, unless the spec asks for more than a pod has.
    fn command(&self, spec: &SandboxSpec) -> Option<Vec<String>> {
        let mut command = self.as_runner(&[pod::AWAIT_RELAY]);
        match spec.entry {
            _ if !spec.is_plain() => return None,
            EntryPoint::Command(_) | EntryPoint::Supervisor => return None,
            EntryPoint::Analyser => {
                command.extend_from_slice(&self.executable);
                command.push(analysis::ENTRY.to_owned());
            }
            EntryPoint::Runner(task) => {
                command
                    .extend(self.as_runner(&[&[runner::IN_CONTAINER], task.arguments()].concat()));
                if matches!(task, RunnerTask::Challenges) {
                    command.push(runner::LISTENERS_AT.to_owned());
                    command.push(self.worker_address.to_string());
                }
            }
        }
        Some(command)
    }

    fn as_runner(&self, arguments: &[&str]) -> Vec<String> {
        let mut command = self.executable.clone();
        command.push(runner::ENTRY.to_owned());
        command.extend(arguments.iter().map(|&word| word.to_owned()));
        command
    }

    fn container(&self, name: &str, command: Vec<String>, user: u32, memory_mb: u32) -> Value {
        let memory = mebibytes(memory_mb);
        json!({
            "name": name,
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "command": command,
            // Anyone may write this file, and the node copies it into the pod's status.
            "terminationMessagePath": format!("{CLOSED_FOLDER}/last-words"),
            "resources": {
                "requests": {"cpu": RESERVED_CPU, "memory": memory},
                "limits": {"cpu": "1", "memory": memory},
            },
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": user,
                "runAsGroup": user,
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        })
    }

    /// The labels of the nodes for sandboxes, and a toleration for each.
    fn nodes(&self) -> Result<(Map<String, Value>, Vec<Value>), SandboxError> {
        let (mut selector, mut tolerations) = (Map::new(), Vec::new());
        for label in &self.settings.kubernetes.nodes {
            let Some((key, value)) = label.split_once('=') else {
                let rule = format!("write {label:?} in `sandbox.kubernetes.nodes` as key=value");
                return Err(SandboxError::Kubernetes(rule));
            };
            let (key, value) = (key.trim(), value.trim());
            selector.insert(key.to_owned(), value.into());
            tolerations.push(json!({"key": key, "value": value}));
        }
        Ok((selector, tolerations))
    }
}

fn mebibytes(count: u32) -> String {
    format!("{count}Mi")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::spec::User;

    fn template(nodes: &str) -> Template {
        let mut settings = SandboxSettings {
            runtime: Some("gvisor".to_owned()),
            ..SandboxSettings::default()
        };
        settings.kubernetes.nodes = vec![nodes.to_owned()];
        settings.kubernetes.pull_secrets = vec!["registry".to_owned()];
        Template {
            settings,
            image: "sandbox:1".to_owned(),
            executable: vec!["/runner/sentinelsandbox".to_owned()],
            worker_address: [192, 0, 2, 1].into(),
        }
    }

    fn plain() -> SandboxSpec {
        SandboxSpec::hardened(EntryPoint::Analyser, 64)
    }

    #[test]
    fn a_pod_has_no_token_and_a_deadline_and_goes_where_the_settings_say() {
        let pod = json!(
            template("pool = sandboxes")
                .describe("one", &plain())
                .unwrap()
                .spec
        );
        assert_eq!(pod["automountServiceAccountToken"], false);
        assert_eq!(pod["activeDeadlineSeconds"], 3600);
        assert_eq!(pod["runtimeClassName"], "gvisor");
        assert_eq!(pod["imagePullSecrets"], json!([{"name": "registry"}]));
        assert_eq!(pod["nodeSelector"], json!({"pool": "sandboxes"}));
        assert_eq!(
            pod["tolerations"],
            json!([{"key": "pool", "value": "sandboxes"}])
        );

        let complaint = template("pool").describe("one", &plain()).unwrap_err();
        assert!(complaint.to_string().contains("as key=value"));
    }

    #[test]
    fn a_spec_that_needs_more_than_a_pod_has_is_refused_and_not_weakened() {
        let mut as_root = plain();
        as_root.user = User::ROOT;
        for spec in [as_root, SandboxSpec::hardened(EntryPoint::Supervisor, 64)] {
            let refusal = template("a=b").describe("one", &spec);
            assert!(matches!(refusal, Err(SandboxError::Unsupported(_))));
        }
    }
}
