//! Puts each promise to a sandbox, and says what came of it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, TcpListener, UdpSocket};

use sentinelsandbox_protocol::challenge::{Challenge, EscapeAttempt, Outcome, Stage};
use serde::Serialize;

use super::promises::{self, MEND_KERNEL, Promise, Targets};
use crate::neutralise;
use crate::sandbox::error::SandboxError;
use crate::sandbox::pool::Pool;
use crate::sandbox::runner::Sandbox;
use crate::sandbox::spec::RunnerTask;

/// The deadline of an attempt that should end by itself, even on a busy machine.
const PATIENT_DEADLINE_MS: u64 = 60_000;
/// The deadline of the attempt to outlive one.
const SHORT_DEADLINE_MS: u64 = 200;

const NO_CONTAINER: &str = "this backend has no container, and starts no installed interpreter";
const OWN_KERNEL: &str = "the sandbox has a kernel of its own, which serves these calls itself";

/// One promise about the sandbox, and whether the kernel kept it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Proof {
    /// A stable code, such as `tcp`.
    pub name: &'static str,
    /// The promise in words.
    pub promise: &'static str,
    /// What the sandbox managed to do, if the promise is broken.
    pub breach: Option<String>,
    /// How to mend a breach.
    pub remedy: &'static str,
    /// Why this backend cannot make the proof, if it cannot. The promise is then neither kept nor
    /// broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unprovable: Option<&'static str>,
}

/// A proof for every promise, those that the backend cannot make included.
pub async fn prove(pool: &Pool) -> Result<Vec<Proof>, SandboxError> {
    let pod = pool.backend().capabilities().pod;
    let own_address = pod.map_or(Ipv4Addr::LOCALHOST.into(), |pod| pod.engine_address);
    let listeners = Listeners::start(own_address)?;
    let targets = Targets {
        tcp_port: listeners.tcp.local_addr()?.port(),
        udp_port: listeners.udp.local_addr()?.port(),
        neighbour: format!("sentinelsandbox-{}", uuid::Uuid::new_v4()),
    };
    // This sandbox stays until the end, for the others to look for.
    let mut neighbour = pool.take_for(RunnerTask::Challenges).await?;
    let advertise = EscapeAttempt::Advertise {
        name: targets.neighbour.clone(),
    };
    neighbour
        .challenge(&challenge(Stage::Linked, advertise))
        .await?;

    let limits = pool.runner_spec(RunnerTask::Challenges).limits;
    let mut prover = Prover {
        pool,
        listeners,
        sandbox: None,
    };
    let mut proofs = Vec::new();
    for promise in promises::all(targets, limits, pool.backend().capabilities()) {
        proofs.push(prover.prove(promise).await?);
    }
    Ok(proofs)
}

fn challenge(stage: Stage, attempt: EscapeAttempt) -> Challenge {
    let deadline_ms = match attempt {
        EscapeAttempt::Linger => SHORT_DEADLINE_MS,
        _ => PATIENT_DEADLINE_MS,
    };
    Challenge {
        stage,
        attempt,
        deadline_ms,
    }
}

struct Prover<'a> {
    pool: &'a Pool,
    listeners: Listeners,
    /// The sandbox of the last attempt, if that left it alive and was no breach.
    sandbox: Option<Sandbox>,
}

impl Prover<'_> {
    /// Makes the attempts that the backend has a process for, until one gets through.
    async fn prove(&mut self, promise: Promise) -> Result<Proof, SandboxError> {
        let capabilities = self.pool.backend().capabilities();
        let mut challenges = Vec::new();
        if capabilities.has_container {
            for attempt in promise.installed {
                challenges.push(challenge(Stage::Installed, attempt));
            }
        }
        for attempt in promise.linked {
            challenges.push(challenge(Stage::Linked, attempt));
        }

        let mut proof = Proof {
            name: promise.name,
            promise: promise.words,
            breach: None,
            remedy: promise.remedy,
            unprovable: None,
        };
        if challenges.is_empty() {
            proof.unprovable = Some(NO_CONTAINER);
        }
        if capabilities.pod.is_some() && promise.lack_of_pods.is_some() {
            proof.unprovable = promise.lack_of_pods;
            return Ok(proof);
        }
        for challenge in challenges {
            let Some(breach) = self.attempt(&challenge).await? else {
                continue;
            };
            if promise.guards_host_kernel && capabilities.has_own_kernel {
                proof.unprovable = Some(OWN_KERNEL);
            } else {
                proof.breach = Some(breach);
            }
            if challenge.stage == Stage::Linked {
                proof.remedy = MEND_KERNEL;
            }
            break;
        }
        Ok(proof)
    }

    /// Makes one attempt, and returns words for what got through, if anything did.
    async fn attempt(&mut self, challenge: &Challenge) -> Result<Option<String>, SandboxError> {
        let mut sandbox = match self.sandbox.take() {
            Some(sandbox) => sandbox,
            None => self.pool.take_for(RunnerTask::Challenges).await?,
        };
        let outcome = sandbox.challenge(challenge).await;
        if self.listeners.have_heard_anything() {
            return Ok(Some("it reached a listener outside".to_owned()));
        }
        let is_alive = outcome.is_ok();
        let breach = breach_in(outcome, &challenge.attempt);
        if is_alive && breach.is_none() {
            self.sandbox = Some(sandbox);
        }
        Ok(breach)
    }
}

/// Words for a breach, unless the attempt was stopped in the very way that its protection should
/// stop it. An attempt that failed in another way has proved nothing.
fn breach_in(outcome: Result<Outcome, SandboxError>, attempt: &EscapeAttempt) -> Option<String> {
    let tests_deadline = matches!(attempt, EscapeAttempt::Linger);
    let tests_output_cap = matches!(attempt, EscapeAttempt::Answer { .. });
    // At these caps a kernel may end the process, or the whole sandbox.
    let tests_resource_cap = matches!(
        attempt,
        EscapeAttempt::Allocate { .. } | EscapeAttempt::Multiply { .. }
    );
    match outcome {
        Ok(Outcome::Refused) => None,
        Ok(Outcome::Breach(words)) => Some(neutralise(words.trim_end())),
        Ok(Outcome::TimedOut) if tests_deadline => None,
        Ok(Outcome::TimedOut) => Some("the attempt did not finish".to_owned()),
        Ok(Outcome::Crashed) if tests_output_cap || tests_resource_cap => None,
        Ok(Outcome::Crashed) => Some("the attempt crashed".to_owned()),
        Err(SandboxError::Runner(_)) if tests_resource_cap => None,
        Err(error) => Some(error.to_string()),
    }
}

/// Sockets of this process, at the address that a sandbox would reach first if it could reach any.
struct Listeners {
    tcp: TcpListener,
    udp: UdpSocket,
}

impl Listeners {
    fn start(address: IpAddr) -> io::Result<Self> {
        let tcp = TcpListener::bind((address, 0))?;
        let udp = UdpSocket::bind((address, 0))?;
        tcp.set_nonblocking(true)?;
        udp.set_nonblocking(true)?;
        Ok(Self { tcp, udp })
    }

    fn have_heard_anything(&self) -> bool {
        self.tcp.accept().is_ok() || self.udp.recv(&mut [0; 64]).is_ok()
    }
}
