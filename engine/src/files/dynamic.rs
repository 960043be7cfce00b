//! Runs a file, but only on a kernel that is not the machine's.

use std::time::Duration;

use bollard::models::ContainerCreateBody;
use sentinelsandbox_protocol::analysis::{Obstacle, Request, Task, WRITABLE_FOLDERS};

use super::conversation::Conversation;
use super::report::WINDOWS_PROGRAM;
use super::{DynamicSettings, FileReport, FileSettings, Halt, Run};
use crate::neutralise;
use crate::sandbox::Host;

/// The supervisor's. The program runs as another user, with none.
const CAPABILITIES: [&str; 6] = [
    "SETUID",
    "SETGID",
    "KILL",
    "SYS_PTRACE",
    "DAC_READ_SEARCH",
    "NET_BIND_SERVICE",
];
/// gVisor spends a process of the machine's on each of the program's.
const MOST_PROCESSES: i64 = 512;
/// For the supervisor to compare the folders and send its record.
const GRACE: Duration = Duration::from_secs(20);

/// A supervisor that has shown a kernel of its own, and has not yet seen the file.
pub struct Stage<'a> {
    supervisor: Conversation,
    settings: &'a DynamicSettings,
}

impl<'a> Stage<'a> {
    pub async fn prepare(host: Host<'_>, files: &'a FileSettings) -> Result<Self, Halt> {
        let settings = &files.dynamic;
        let refuse = |why: &str| Halt::Refused {
            reason: "needs_own_kernel",
            summary: format!(
                "A file is run only under gVisor or a VM runtime such as Kata, and {why}."
            ),
        };
        if !settings.enabled {
            let summary =
                "Dynamic analysis is off. An admin can set `files.dynamic.enabled`.".to_owned();
            return Err(Halt::Refused {
                reason: "dynamic_analysis_off",
                summary,
            });
        }
        let Host::Docker { client, .. } = host else {
            return Err(refuse("the embedded backend has neither"));
        };
        let engine = client.info().await?;
        if !engine
            .runtimes
            .is_some_and(|runtimes| runtimes.contains_key(&settings.runtime))
        {
            return Err(refuse(&format!(
                "Docker has no runtime named {}",
                settings.runtime
            )));
        }
        let supervisor = Conversation::start(
            host,
            files.limits.memory_mb,
            Some(&settings.runtime),
            supervise,
        )
        .await?;
        // A runtime's name proves nothing: any name can be given to runc.
        if engine
            .kernel_version
            .is_none_or(|machines| machines == supervisor.kernel)
        {
            supervisor.end().await;
            return Err(refuse(&format!(
                "the runtime {} shares the machine's kernel",
                settings.runtime
            )));
        }
        Ok(Self {
            supervisor,
            settings,
        })
    }

    /// Runs the file as what static analysis found it to be.
    pub async fn run(self, content: &[u8], report: &mut FileReport) {
        let interpreter = match interpreter(report.media_type(), &report.name) {
            Ok(interpreter) => interpreter.map(str::to_owned),
            Err(why) => {
                report.add_gap(Obstacle::NotRun, why);
                return self.supervisor.end().await;
            }
        };
        report.run = Some(Run::on(
            &self.settings.runtime,
            &neutralise(&self.supervisor.kernel),
        ));
        let request = Request {
            size: report.size,
            seconds: self.settings.seconds,
            task: Task::Watch { interpreter },
        };
        let allowed = Duration::from_secs(request.seconds).saturating_add(GRACE);
        self.supervisor
            .hold(&request, content, allowed, report)
            .await;
    }
}

/// `None` if the file starts by itself. A name can only choose among these programs.
fn interpreter(media_type: &str, name: &str) -> Result<Option<&'static str>, &'static str> {
    match (
        media_type,
        name.rsplit_once('.').map(|(_, extension)| extension),
    ) {
        ("application/x-elf" | "text/x-script", _) => Ok(None),
        ("text/x-php", _) => Ok(Some("php")),
        ("text/plain", Some("sh")) => Ok(Some("bash")),
        ("text/plain", Some("py")) => Ok(Some("python3")),
        ("text/plain", Some("pl")) => Ok(Some("perl")),
        (WINDOWS_PROGRAM, _) => Err("it is a Windows program"),
        _ => Err("it is neither a Linux program nor a script"),
    }
}

fn supervise(specification: &mut ContainerCreateBody) {
    specification.user = Some("0:0".to_owned());
    let host = specification.host_config.get_or_insert_default();
    host.cap_add = Some(CAPABILITIES.map(str::to_owned).to_vec());
    host.pids_limit = Some(MOST_PROCESSES);
    let writable = |folder: &str| {
        (
            folder.to_owned(),
            "rw,exec,nosuid,nodev,size=256m,mode=1777".to_owned(),
        )
    };
    host.tmpfs = Some(WRITABLE_FOLDERS.map(writable).into());
}
