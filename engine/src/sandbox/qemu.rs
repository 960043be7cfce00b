//! The container that QEMU runs in.

use std::os::unix::fs::MetadataExt;

use sentinelsandbox_protocol::machine::MEMORY_MB;

use super::spec::{EntryPoint, RunnerTask, SandboxSpec};

pub const KVM_DEVICE: &str = "/dev/kvm";
/// What QEMU needs beside its guest's memory.
const OVERHEAD_MB: u32 = 256;

/// A hardened container with room for a guest. QEMU's makers do not count emulation as a security
/// boundary, so it gets no more than any sandbox, except the KVM device if it uses that.
pub fn container(task: RunnerTask) -> SandboxSpec {
    let mut spec = SandboxSpec::hardened(EntryPoint::Runner(task), MEMORY_MB + OVERHEAD_MB);
    if task.uses_kvm()
        && let Some(group) = kvm_group()
    {
        spec.user.group = group;
    }
    spec
}

/// Whether KVM is worth a trial. The device's presence does not show that it works.
pub fn may_have_kvm() -> bool {
    kvm_group().is_some()
}

/// The group that may open the device.
fn kvm_group() -> Option<u32> {
    Some(std::fs::metadata(KVM_DEVICE).ok()?.gid())
}
