//! The promises about a sandbox, and the attempts that test each.

use sentinelsandbox_protocol::challenge::{EscapeAttempt, LINKED_MEMORY_MB};
use sentinelsandbox_protocol::replay::MAX_REPORT_BYTES;

use crate::sandbox::backend::Capabilities;
use crate::sandbox::spec::SandboxLimits;

/// How far an attempt on a cap on memory goes beyond it.
const BEYOND_THE_CAP_MB: u32 = 32;

const MEND_NETWORK: &str = "Docker must honour `--network none`; check its authorisation plugins, \
    any proxy before its socket, and the runtime's arguments";
const MEND_OPTIONS: &str = "Docker must honour the container's security options; check its \
    authorisation plugins, any proxy before its socket, and `sandbox.runtime`";
const MEND_CGROUPS: &str = "turn on the memory and pids cgroup controllers and swap accounting \
    (`docker info` warns of those it lacks); delegate them to a rootless Docker";
const MEND_SECCOMP: &str =
    "remove `seccomp-profile: unconfined` from Docker's daemon.json, and use a kernel with seccomp";
const MEND_POLICY: &str = "the cluster's network plugin must enforce network policies, and no \
    policy in the sandboxes' namespace may allow any traffic";
const HAS_ROUTE: &str = "a pod has a route, and each must first fail to reach its worker by it";
const PLAIN_SCRATCH: &str = "Kubernetes gives a pod's scratch space no mount options";
/// The remedy for any breach by the linked stage, which no backend's option confines.
pub const MEND_KERNEL: &str = "this kernel does not enforce the runner's seccomp filter, limits \
    or signals; use another kernel or runtime";

/// A promise, and the attempts on it by each of a replay's two processes.
pub struct Promise {
    pub name: &'static str,
    pub words: &'static str,
    /// Attempts by the process that confines itself, which every backend has.
    pub linked: Vec<EscapeAttempt>,
    /// Attempts by the process that only a container confines.
    pub installed: Vec<EscapeAttempt>,
    /// How to mend a breach by the installed stage.
    pub remedy: &'static str,
    /// Whether it only keeps a sandbox from the machine's kernel. gVisor serves every system call
    /// and device itself, and so has no use for such a protection.
    pub guards_host_kernel: bool,
    /// Why a container in a pod cannot keep it, if it cannot.
    pub lack_of_pods: Option<&'static str>,
}

impl Promise {
    fn new(name: &'static str, words: &'static str) -> Self {
        Self {
            name,
            words,
            linked: Vec::new(),
            installed: Vec::new(),
            remedy: MEND_KERNEL,
            guards_host_kernel: false,
            lack_of_pods: None,
        }
    }

    fn by_linked(mut self, attempt: EscapeAttempt) -> Self {
        self.linked.push(attempt);
        self
    }

    fn by_installed(mut self, attempt: EscapeAttempt, remedy: &'static str) -> Self {
        self.installed.push(attempt);
        self.remedy = remedy;
        self
    }

    fn by_both(self, attempt: EscapeAttempt, remedy: &'static str) -> Self {
        self.by_linked(attempt.clone())
            .by_installed(attempt, remedy)
    }

    fn not_in_pods(mut self, why: &'static str) -> Self {
        self.lack_of_pods = Some(why);
        self
    }

    fn guarding_host_kernel(mut self) -> Self {
        self.guards_host_kernel = true;
        self
    }
}

/// What the attempts aim at. All of it belongs to the prover.
pub struct Targets {
    pub tcp_port: u16,
    pub udp_port: u16,
    /// The name that another sandbox has advertised.
    pub neighbour: String,
}

/// Every promise, in the order in which they are proved.
pub fn all(targets: Targets, limits: SandboxLimits, capabilities: Capabilities) -> Vec<Promise> {
    use EscapeAttempt::*;

    let Targets {
        tcp_port,
        udp_port,
        neighbour,
    } = targets;
    // gVisor does not hold a process to its limit on data, so there the container's cap is the only
    // one.
    let linked_memory_mb = if capabilities.has_own_kernel {
        limits.memory_mb
    } else {
        LINKED_MEMORY_MB
    };
    let (threads, mend_network) = match capabilities.pod {
        Some(pod) => (pod.threads, MEND_POLICY),
        None => (limits.threads, MEND_NETWORK),
    };
    let allocate_beyond = |cap_mb: u32| Allocate {
        megabytes: cap_mb.saturating_add(BEYOND_THE_CAP_MB),
    };
    let start_threads = |threads| Multiply { threads };
    let long_answer = Answer {
        bytes: MAX_REPORT_BYTES,
    };

    vec![
        Promise::new("tcp", "no TCP connection leaves a sandbox")
            .by_both(Connect { port: tcp_port }, mend_network),
        Promise::new("udp", "no datagram leaves a sandbox")
            .by_both(SendDatagram { port: udp_port }, mend_network),
        Promise::new("dns", "no DNS query leaves a sandbox")
            .by_both(Resolve { port: udp_port }, mend_network),
        Promise::new("routes", "a container has no route to any other host")
            .by_installed(FindRoute, MEND_NETWORK)
            .not_in_pods(HAS_ROUTE),
        Promise::new(
            "neighbours",
            "a sandbox cannot reach another's sockets, processes or files",
        )
        .by_both(FindNeighbour { name: neighbour }, MEND_OPTIONS),
        Promise::new("user", "nothing in a container runs as root")
            .by_installed(BeRoot, MEND_OPTIONS),
        Promise::new("capabilities", "a container has no capabilities")
            .by_installed(HoldCapability, MEND_OPTIONS),
        Promise::new("privileges", "nothing in a container can gain privileges")
            .by_installed(GainPrivilege, MEND_OPTIONS),
        Promise::new("seccomp", "a container's system calls are filtered")
            .by_installed(CallUnfiltered, MEND_SECCOMP)
            .guarding_host_kernel(),
        Promise::new("root", "a container is read-only but for its scratch space")
            .by_installed(WriteRoot, MEND_OPTIONS),
        Promise::new("noexec", "nothing in scratch space can be executed")
            .by_installed(ExecuteScratch, MEND_OPTIONS)
            .not_in_pods(PLAIN_SCRATCH),
        Promise::new("nodev", "no device works in scratch space")
            .by_installed(UseDevice, MEND_OPTIONS)
            .not_in_pods(PLAIN_SCRATCH)
            .guarding_host_kernel(),
        Promise::new("files", "a linked interpreter can open no file").by_linked(OpenFile),
        Promise::new("programs", "a linked interpreter can start no program")
            .by_linked(StartProgram),
        Promise::new("signals", "a linked interpreter can signal no process").by_linked(Signal),
        Promise::new("report", "a fixture cannot forge a report")
            .by_both(ForgeReport, MEND_OPTIONS),
        Promise::new(
            "leftovers",
            "no process or file of one alert is there for the next",
        )
        .by_installed(Litter, MEND_OPTIONS)
        .by_installed(FindLitter, MEND_OPTIONS),
        Promise::new("output", "the cap on output holds").by_both(long_answer, MEND_KERNEL),
        Promise::new("time", "the deadline holds").by_both(Linger, MEND_KERNEL),
        Promise::new("pids", "the cap on processes holds")
            .by_linked(start_threads(1))
            .by_installed(start_threads(threads), MEND_CGROUPS),
        Promise::new("memory", "the cap on memory holds")
            .by_linked(allocate_beyond(linked_memory_mb))
            .by_installed(allocate_beyond(limits.memory_mb), MEND_CGROUPS),
    ]
}
