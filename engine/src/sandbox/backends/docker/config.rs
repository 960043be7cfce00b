//! Turns a spec into Docker's description of a container, with every protection on that the spec
//! does not lift.

use std::collections::HashMap;

use bollard::models::{
    ContainerCreateBody, DeviceMapping, HealthConfig, HostConfig, HostConfigLogConfig, Mount,
    MountBindOptions, MountType, ResourcesUlimits,
};
use sentinelsandbox_fixtures::runner;
use sentinelsandbox_protocol::analysis;

use super::abandoned;
use super::traits::EngineTraits;
use crate::sandbox::qemu::KVM_DEVICE;
use crate::sandbox::spec::{EntryPoint, SandboxSpec, ShownFolder, Storage, WritableFolder};

const ONE_CORE_IN_NANO_CPUS: i64 = 1_000_000_000;
/// The options of an empty folder that nothing can be put in.
const CLOSED_FOLDER: &str = "ro,noexec,nosuid,nodev,size=4k,mode=555";

/// What the backend has worked out for one spec.
pub struct Placement<'a> {
    pub image: &'a str,
    /// The command that starts the image's executable. The runner does not need it, since it is
    /// the image's own entry point.
    pub executable: Vec<String>,
    pub runtime: Option<&'a str>,
    pub has_own_kernel: bool,
    pub installation: &'a str,
    pub engine: EngineTraits,
    /// The volumes that hold the spec's borrowed folders.
    pub borrowed: Vec<Mount>,
}

/// Describes a container whose standard input closes when the engine's connection to it does.
pub fn describe(spec: &SandboxSpec, placement: Placement) -> ContainerCreateBody {
    let mut container = ContainerCreateBody {
        image: Some(placement.image.to_owned()),
        user: Some(format!("{}:{}", spec.user.id, spec.user.group)),
        hostname: Some(spec.hostname.to_owned()),
        labels: Some(abandoned::labels(
            placement.installation,
            spec.limits.lifetime,
        )),
        // This also empties /etc/hosts. Either way, the network mode leaves only loopback.
        network_disabled: Some(!spec.resolves_on_loopback),
        tty: Some(spec.has_terminal),
        open_stdin: Some(true),
        stdin_once: Some(true),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        host_config: Some(host_config(spec, &placement)),
        ..Default::default()
    };
    match &spec.entry {
        EntryPoint::Runner(task) => container.cmd = Some(owned(task.arguments())),
        EntryPoint::Analyser => {
            let mut command_line = placement.executable;
            command_line.push(analysis::ENTRY.to_owned());
            container.entrypoint = Some(command_line);
        }
        EntryPoint::Supervisor => {
            let mut command_line = placement.executable;
            command_line.extend(owned(&[runner::ENTRY, runner::SUPERVISE]));
            container.entrypoint = Some(command_line);
            container.working_dir = Some("/".to_owned());
            // The image's own check and its preloaded libraries would run as the supervisor's user.
            container.env = Some(owned(&["LD_PRELOAD="]));
            container.healthcheck = Some(HealthConfig {
                test: Some(owned(&["NONE"])),
                ..Default::default()
            });
        }
        EntryPoint::Command(command) => {
            container.entrypoint = Some(owned(&["/bin/sh", "-c", command.script]));
            container.env = Some(owned(command.environment));
            container.working_dir = Some(command.working_folder.to_owned());
        }
    }
    container
}

fn host_config(spec: &SandboxSpec, placement: &Placement) -> HostConfig {
    let memory_bytes = i64::from(spec.limits.memory_mb) << 20;
    let mut host = HostConfig {
        network_mode: Some("none".to_owned()),
        ipc_mode: Some("none".to_owned()),
        cap_drop: Some(owned(&["ALL"])),
        cap_add: Some(owned(spec.privileges)),
        security_opt: Some(owned(&["no-new-privileges"])),
        memory: Some(memory_bytes),
        // This counts memory and swap together, so there is no swap.
        memory_swap: Some(memory_bytes),
        log_config: Some(HostConfigLogConfig {
            typ: Some("none".to_owned()),
            config: None,
        }),
        runtime: placement.runtime.map(str::to_owned),
        // Only as the first process is the runner safe from signals, and able to end all the
        // others.
        init: Some(false),
        ..Default::default()
    };
    if !placement.engine.lacks_cpu_limits {
        host.nano_cpus = Some(ONE_CORE_IN_NANO_CPUS);
    }
    set_process_limits(&mut host, spec, placement.has_own_kernel);
    set_storage(&mut host, spec, placement.engine);
    if !placement.borrowed.is_empty() {
        host.mounts
            .get_or_insert_default()
            .extend_from_slice(&placement.borrowed);
    }
    if matches!(spec.entry, EntryPoint::Runner(task) if task.uses_kvm()) {
        host.devices = Some(vec![DeviceMapping {
            path_on_host: Some(KVM_DEVICE.to_owned()),
            path_in_container: Some(KVM_DEVICE.to_owned()),
            cgroup_permissions: Some("rw".to_owned()),
        }]);
    }
    if spec.resolves_on_loopback {
        host.dns = Some(owned(&["127.0.0.1"]));
        // A lone dot stands for no search domain, where the machine's own would be copied.
        host.dns_search = Some(owned(&["."]));
    }
    host
}

fn set_process_limits(host: &mut HostConfig, spec: &SandboxSpec, has_own_kernel: bool) {
    let mut ulimits = Vec::new();
    if has_own_kernel {
        // The machine sees only that kernel's threads, so the kernel itself counts those inside. On
        // a shared kernel, `nproc` would count every sandbox of the same user together.
        host.pids_limit = Some(spec.limits.kernel_threads.into());
        ulimits.push(ulimit("nproc", spec.limits.threads));
    } else {
        host.pids_limit = Some(spec.limits.threads.into());
    }
    if let Some(bytes) = spec.limits.file_bytes {
        ulimits.push(ulimit("fsize", bytes));
    }
    if !ulimits.is_empty() {
        host.ulimits = Some(ulimits);
    }
}

fn set_storage(host: &mut HostConfig, spec: &SandboxSpec, engine: EngineTraits) {
    match &spec.storage {
        Storage::ReadOnly { writable } => {
            let mut tmpfs = HashMap::new();
            for path in engine.unasked_scratch() {
                tmpfs.insert((*path).to_owned(), CLOSED_FOLDER.to_owned());
            }
            for folder in writable {
                tmpfs.insert(folder.path.clone(), mount_options(folder));
            }
            host.readonly_rootfs = Some(true);
            host.tmpfs = Some(tmpfs);
            host.auto_remove = Some(true);
        }
        // Docker lists changes only in a container's own layer, and only while the container
        // exists.
        Storage::WritableCopy => {
            host.readonly_rootfs = Some(false);
            host.auto_remove = Some(false);
        }
    }
    if let Some(folder) = &spec.shown_folder {
        host.mounts = Some(vec![read_only_mount(folder)]);
    }
}

fn mount_options(folder: &WritableFolder) -> String {
    let execution = if folder.allows_programs {
        "exec"
    } else {
        "noexec"
    };
    let size = folder.megabytes;
    format!("rw,{execution},nosuid,nodev,size={size}m,mode=1777")
}

fn read_only_mount(folder: &ShownFolder) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(folder.source.to_string_lossy().into_owned()),
        target: Some(folder.target.to_owned()),
        read_only: Some(true),
        // Mounts below the folder are left out, because they would stay writable.
        bind_options: Some(MountBindOptions {
            non_recursive: Some(true),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn ulimit(name: &str, most: u32) -> ResourcesUlimits {
    ResourcesUlimits {
        name: Some(name.to_owned()),
        soft: Some(most.into()),
        hard: Some(most.into()),
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::sandbox::spec::RunnerTask;

    fn runner_s_host_config(runtime: &str, has_own_kernel: bool, engine: EngineTraits) -> Value {
        let spec = SandboxSpec::hardened(EntryPoint::Runner(RunnerTask::Plans), 512);
        let placement = Placement {
            image: "image",
            executable: Vec::new(),
            runtime: Some(runtime),
            has_own_kernel,
            installation: "installation",
            engine,
            borrowed: Vec::new(),
        };
        serde_json::to_value(describe(&spec, placement).host_config).unwrap()
    }

    #[test]
    fn a_hardened_container_has_exactly_these_options() {
        let expected = json!({
            "NetworkMode": "none",
            "IpcMode": "none",
            "ReadonlyRootfs": true,
            "Tmpfs": {
                "/tmp": "rw,noexec,nosuid,nodev,size=128m,mode=1777",
                "/dev/mqueue": CLOSED_FOLDER,
                "/dev/shm": CLOSED_FOLDER,
            },
            "CapDrop": ["ALL"],
            "CapAdd": [],
            "SecurityOpt": ["no-new-privileges"],
            "Memory": 512 << 20,
            "MemorySwap": 512 << 20,
            "NanoCpus": 1_000_000_000,
            "PidsLimit": 128,
            "LogConfig": {"Type": "none"},
            "Runtime": "runsc",
            "Init": false,
            "AutoRemove": true,
        });
        // The runtime's name earns it nothing.
        let host = runner_s_host_config("runsc", false, EngineTraits::default());
        assert_eq!(host, expected);
    }

    #[test]
    fn an_engine_that_would_refuse_a_cpu_limit_is_not_asked_for_one() {
        let engine = EngineTraits {
            lacks_cpu_limits: true,
            ..EngineTraits::default()
        };
        let host = runner_s_host_config("runc", false, engine);
        assert_eq!(host["NanoCpus"], Value::Null);
        assert_eq!(host["PidsLimit"], 128);
    }

    #[test]
    fn a_kernel_of_its_own_counts_the_threads_inside_it() {
        let host = runner_s_host_config("any-name", true, EngineTraits::default());
        assert_eq!(host["PidsLimit"], 1024);
        assert_eq!(
            host["Ulimits"],
            json!([{"Name": "nproc", "Soft": 128, "Hard": 128}])
        );
    }
}
