//! One hardened container, from its specification to its removal.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig, ResourcesUlimits};
use bollard::query_parameters::{AttachContainerOptions, RemoveContainerOptions};
use futures_util::TryStreamExt;
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use super::{SandboxError, SandboxSettings, Streams};

pub const INSTALLATION_LABEL: &str = "sentinelsandbox.installation";
/// For people: a process id names no worker across machines, so no sweep reads it.
const WORKER_LABEL: &str = "sentinelsandbox.worker";
pub const ANSWER_WAIT: Duration = Duration::from_secs(5);
pub const MOST_PROCESSES: u32 = 128;
/// gVisor runs several threads of the host's for each process inside it, and dies if it cannot start one.
const MOST_GVISOR_THREADS: u32 = 1024;

/// A time from a container's creation, after which any worker of its installation may remove it.
#[derive(Clone, Copy)]
pub struct Term {
    /// Holds the seconds that the container's own worker asked for.
    pub label: &'static str,
    pub usual: Duration,
}

/// Applies while the container is not running.
pub const STARTS_WITHIN: Term = Term {
    label: "sentinelsandbox.starts-within",
    usual: Duration::from_secs(60),
};
pub const ENDS_WITHIN: Term = Term {
    label: "sentinelsandbox.ends-within",
    usual: Duration::from_secs(3600),
};

/// A container with every protection on. It runs the image's entry point, and ends when its standard input does.
pub fn specification(image: &str, settings: &SandboxSettings) -> ContainerCreateBody {
    let memory = i64::from(settings.memory_mb) << 20;
    let labels = [
        (INSTALLATION_LABEL, settings.installation.clone()),
        (WORKER_LABEL, std::process::id().to_string()),
    ];
    let terms =
        [STARTS_WITHIN, ENDS_WITHIN].map(|term| (term.label, term.usual.as_secs().to_string()));
    let host_config = HostConfig {
        network_mode: Some("none".to_owned()),
        readonly_rootfs: Some(true),
        tmpfs: Some(HashMap::from([(
            "/tmp".to_owned(),
            "rw,noexec,nosuid,nodev,size=128m,mode=1777".to_owned(),
        )])),
        ipc_mode: Some("none".to_owned()),
        cap_drop: Some(vec!["ALL".to_owned()]),
        security_opt: Some(vec!["no-new-privileges".to_owned()]),
        memory: Some(memory),
        memory_swap: Some(memory),
        nano_cpus: Some(1_000_000_000),
        pids_limit: Some(
            if settings.has_own_kernel() {
                MOST_GVISOR_THREADS
            } else {
                MOST_PROCESSES
            }
            .into(),
        ),
        // gVisor's threads are not the host's. On the host's kernel this limit would count every sandbox together.
        ulimits: settings.has_own_kernel().then(|| {
            let most = Some(MOST_PROCESSES.into());
            vec![ResourcesUlimits {
                name: Some("nproc".to_owned()),
                soft: most,
                hard: most,
            }]
        }),
        log_config: Some(HostConfigLogConfig {
            typ: Some("none".to_owned()),
            config: None,
        }),
        runtime: settings.runtime.clone(),
        // Only as the first process is the runner safe from signals, and able to end all the others.
        init: Some(false),
        auto_remove: Some(true),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image.to_owned()),
        user: Some("10001:10001".to_owned()),
        hostname: Some("sandbox".to_owned()),
        labels: Some(
            labels
                .into_iter()
                .chain(terms)
                .map(|(label, value)| (label.to_owned(), value))
                .collect(),
        ),
        network_disabled: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        host_config: Some(host_config),
        ..Default::default()
    }
}

/// Creates, attaches and starts a container. Its reader carries standard output and standard error alike.
pub async fn launch(
    client: &Docker,
    specification: ContainerCreateBody,
) -> Result<Streams, SandboxError> {
    let id = client.create_container(None, specification).await?.id;
    let streams = attach_and_start(client, &id).await;
    if streams.is_err() {
        remove(client.clone(), id).await;
    }
    streams
}

async fn attach_and_start(client: &Docker, id: &str) -> Result<Streams, SandboxError> {
    let options = AttachContainerOptions {
        stream: true,
        stdin: true,
        stdout: true,
        stderr: true,
        ..Default::default()
    };
    let attached = client.attach_container(id, Some(options)).await?;
    client.start_container(id, None).await?;
    let reader = StreamReader::new(
        attached
            .output
            .map_ok(LogOutput::into_bytes)
            .map_err(io::Error::other),
    );
    let teardown = Box::pin(remove(client.clone(), id.to_owned()));
    Ok(Streams {
        reader: Box::pin(reader),
        writer: attached.input,
        teardown: Some(teardown),
    })
}

/// Returns once the container is gone, or Docker has stopped answering.
pub async fn remove(client: Docker, id: String) {
    let gone = async {
        let force = RemoveContainerOptions {
            force: true,
            ..Default::default()
        };
        // A conflict means that the engine has begun to remove it already.
        while let Err(bollard::errors::Error::DockerResponseServerError {
            status_code: 409, ..
        }) = client.remove_container(&id, Some(force.clone())).await
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    if timeout(ANSWER_WAIT, gone).await.is_err() {
        tracing::warn!(container = id, "Docker did not remove a container in time");
    }
}
