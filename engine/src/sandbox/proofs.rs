//! Proves the isolation by having a real sandbox attempt each thing that it must not be able to do.

use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};

use sentinelsandbox_fixtures::runner::CHALLENGED;
use sentinelsandbox_protocol::challenge::{Attempt, Challenge, LINKED_MEMORY_MB, Outcome, Stage};
use sentinelsandbox_protocol::replay::MAX_REPORT_BYTES;
use serde::Serialize;

use super::container::MOST_PROCESSES;
use super::{Host, Pool, Sandbox, SandboxError};
use crate::neutralise;

const PATIENT_MS: u64 = 60_000;
const SHORT_DEADLINE_MS: u64 = 200;
const BEYOND_THE_CAP_MB: u32 = 32;

const MEND_NETWORK: &str = "Docker must honour `--network none`; check its authorisation plugins, any proxy before its socket, and the runtime's arguments";
const MEND_OPTIONS: &str = "Docker must honour the container's security options; check its authorisation plugins, any proxy before its socket, and `sandbox.runtime`";
const MEND_CGROUPS: &str = "turn on the memory and pids cgroup controllers and swap accounting (`docker info` warns of those it lacks); delegate them to a rootless Docker";
const MEND_SECCOMP: &str =
    "remove `seccomp-profile: unconfined` from Docker's daemon.json, and use a kernel with seccomp";
const MEND_KERNEL: &str = "this kernel does not enforce the runner's seccomp filter, limits or signals; use another kernel or runtime";

/// One promise about the sandbox, and whether the kernel kept it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Proof {
    /// A stable code.
    pub name: &'static str,
    pub promise: &'static str,
    /// What the sandbox managed to do, if the promise is broken.
    pub breach: Option<String>,
    /// How to mend a breach.
    pub remedy: &'static str,
}

/// A promise, and the attempts on it by each of a replay's processes. Only Docker has the installed stage.
struct Promise {
    name: &'static str,
    words: &'static str,
    linked: Vec<Attempt>,
    installed: Vec<Attempt>,
    /// For a breach by the installed stage.
    remedy: &'static str,
}

pub async fn prove(pool: &Pool) -> Result<Vec<Proof>, SandboxError> {
    let listeners = Listeners::start()?;
    let name = format!("sentinelsandbox-{}", uuid::Uuid::new_v4());
    let mut neighbour = pool.take_with(&[CHALLENGED]).await?;
    neighbour
        .challenge(&challenge(
            Stage::Linked,
            Attempt::Advertise { name: name.clone() },
        ))
        .await?;

    let mut prover = Prover {
        pool,
        listeners,
        sandbox: None,
    };
    let mut proofs = Vec::new();
    for promise in promises(pool.host(), &prover.listeners, name)? {
        let contained = promise
            .installed
            .into_iter()
            .filter(|_| matches!(pool.host(), Host::Docker { .. }));
        let challenges: Vec<_> = contained
            .map(|attempt| challenge(Stage::Installed, attempt))
            .chain(
                promise
                    .linked
                    .into_iter()
                    .map(|attempt| challenge(Stage::Linked, attempt)),
            )
            .collect();
        if !challenges.is_empty() {
            let (stage, breach) = prover.first_breach(&challenges).await?.unzip();
            let remedy = if stage == Some(Stage::Linked) {
                MEND_KERNEL
            } else {
                promise.remedy
            };
            proofs.push(Proof {
                name: promise.name,
                promise: promise.words,
                breach,
                remedy,
            });
        }
    }
    Ok(proofs)
}

#[rustfmt::skip]
fn promises(host: Host, listeners: &Listeners, name: String) -> io::Result<Vec<Promise>> {
    use Attempt::*;
    let (memory_mb, has_own_kernel) = match host {
        Host::Docker { settings, .. } => (settings.memory_mb, settings.has_own_kernel()),
        Host::Embedded { .. } => (0, false),
    };
    let (tcp, udp) = (listeners.tcp.local_addr()?.port(), listeners.udp.local_addr()?.port());
    let promise = |name, words, linked, installed, remedy| Promise { name, words, linked, installed, remedy };
    let both = |name, words, attempt: Attempt, remedy| promise(name, words, vec![attempt.clone()], vec![attempt], remedy);
    let linked = |name, words, attempt| promise(name, words, vec![attempt], vec![], MEND_KERNEL);
    let installed = |name, words, attempts, remedy| promise(name, words, vec![], attempts, remedy);
    let beyond = |cap: u32| vec![Allocate { megabytes: cap.saturating_add(BEYOND_THE_CAP_MB) }];
    // gVisor serves every call itself, and so has no use for Docker's filter or for device files on the host.
    let on_host_kernel = |attempt| if has_own_kernel { vec![] } else { vec![attempt] };
    // It does not hold a process to its own limit on data, so there the container's cap is the only one.
    let linked_mb = if has_own_kernel { memory_mb } else { LINKED_MEMORY_MB };
    Ok(vec![
        both("tcp", "no TCP connection leaves a sandbox", Connect { port: tcp }, MEND_NETWORK),
        both("udp", "no datagram leaves a sandbox", SendDatagram { port: udp }, MEND_NETWORK),
        both("dns", "no DNS query leaves a sandbox", Resolve { port: udp }, MEND_NETWORK),
        installed("routes", "a container has no route to any other host", vec![FindRoute], MEND_NETWORK),
        both("neighbours", "a sandbox cannot reach another's sockets, processes or files", FindNeighbour { name }, MEND_OPTIONS),
        installed("user", "nothing in a container runs as root", vec![BeRoot], MEND_OPTIONS),
        installed("capabilities", "a container has no capabilities", vec![HoldCapability], MEND_OPTIONS),
        installed("privileges", "nothing in a container can gain privileges", vec![GainPrivilege], MEND_OPTIONS),
        installed("seccomp", "a container's system calls are filtered", on_host_kernel(CallUnfiltered), MEND_SECCOMP),
        installed("root", "a container's root is read-only", vec![WriteRoot], MEND_OPTIONS),
        installed("noexec", "nothing in scratch space can be executed", vec![ExecuteScratch], MEND_OPTIONS),
        installed("nodev", "no device works in scratch space", on_host_kernel(UseDevice), MEND_OPTIONS),
        linked("files", "a linked interpreter can open no file", OpenFile),
        linked("programs", "a linked interpreter can start no program", StartProgram),
        linked("signals", "a linked interpreter can signal no process", Signal),
        both("report", "a fixture cannot forge a report", ForgeReport, MEND_OPTIONS),
        installed("leftovers", "no process or file of one alert is there for the next", vec![Litter, FindLitter], MEND_OPTIONS),
        both("output", "the cap on output holds", Answer { bytes: MAX_REPORT_BYTES }, MEND_KERNEL),
        both("time", "the deadline holds", Linger, MEND_KERNEL),
        promise("pids", "the cap on processes holds", vec![Multiply { threads: 1 }], vec![Multiply { threads: MOST_PROCESSES }], MEND_CGROUPS),
        promise("memory", "the cap on memory holds", beyond(linked_mb), beyond(memory_mb), MEND_CGROUPS),
    ])
}

fn challenge(stage: Stage, attempt: Attempt) -> Challenge {
    Challenge {
        stage,
        deadline_ms: if attempt == Attempt::Linger {
            SHORT_DEADLINE_MS
        } else {
            PATIENT_MS
        },
        attempt,
    }
}

struct Prover<'a> {
    pool: &'a Pool,
    listeners: Listeners,
    sandbox: Option<Sandbox>,
}

impl Prover<'_> {
    async fn first_breach(
        &mut self,
        challenges: &[Challenge],
    ) -> Result<Option<(Stage, String)>, SandboxError> {
        for challenge in challenges {
            let mut sandbox = match self.sandbox.take() {
                Some(sandbox) => sandbox,
                None => self.pool.take_with(&[CHALLENGED]).await?,
            };
            let outcome = sandbox.challenge(challenge).await;
            let is_alive = outcome.is_ok();
            if let Some(breach) = self
                .listeners
                .heard()
                .or_else(|| breach(&challenge.attempt, outcome))
            {
                return Ok(Some((challenge.stage, breach)));
            }
            self.sandbox = is_alive.then_some(sandbox);
        }
        Ok(None)
    }
}

/// Only the way in which its protection is meant to stop an attempt counts as stopping it.
fn breach(attempt: &Attempt, outcome: Result<Outcome, SandboxError>) -> Option<String> {
    match (attempt, outcome) {
        (_, Ok(Outcome::Breach(words))) => Some(neutralise(words.trim_end())),
        (_, Ok(Outcome::Refused))
        | (Attempt::Linger, Ok(Outcome::TimedOut))
        | (Attempt::Answer { .. }, Ok(Outcome::Crashed))
        // At these caps a kernel may end the process, or the whole sandbox.
        | (Attempt::Allocate { .. } | Attempt::Multiply { .. }, Ok(Outcome::Crashed) | Err(SandboxError::Runner(_))) => None,
        (_, Ok(Outcome::TimedOut)) => Some("the attempt did not finish".to_owned()),
        (_, Ok(Outcome::Crashed)) => Some("the attempt crashed".to_owned()),
        (_, Err(error)) => Some(error.to_string()),
    }
}

/// On this machine's loopback, which is outside every sandbox.
struct Listeners {
    tcp: TcpListener,
    udp: UdpSocket,
}

impl Listeners {
    fn start() -> io::Result<Self> {
        let (tcp, udp) = (
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
            UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?,
        );
        tcp.set_nonblocking(true)?;
        udp.set_nonblocking(true)?;
        Ok(Self { tcp, udp })
    }

    fn heard(&self) -> Option<String> {
        let heard = self.tcp.accept().is_ok() || self.udp.recv(&mut [0; 64]).is_ok();
        heard.then(|| "it reached a listener outside".to_owned())
    }
}
