//! `file`: analyses an untrusted file, with no server.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::{SecondsFormat, Utc};
use sentinelsandbox_engine::files::{Analysis, Depth, FileReport, Sample};
use sentinelsandbox_engine::{Priority, RedactedAlert, Verdict};

use super::backend::BackendFlag;
use super::output::say;
use crate::judging::{data_folder, start_engine};
use crate::process::termination;
use crate::settings::Settings;

const MEMBERS_SHOWN: usize = 40;

/// The subcommands of `file`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Analyse an untrusted file in a sandbox, with no server
    Analyze(Arguments),
}

/// The arguments of `file analyze`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The file, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    backend: BackendFlag,
    /// Print the whole report as JSON
    #[arg(long)]
    json: bool,
    /// Print the indicators as a STIX 2.1 bundle
    #[arg(long, conflicts_with = "json")]
    stix: bool,
    /// Run it too, under gVisor or in a virtual machine
    #[arg(long)]
    run: bool,
    /// Dump the virtual machine's memory as the program ends
    #[arg(long, requires = "run")]
    dump_memory: bool,
    /// Relay the program's requests, as far as `files.egress` allows them
    #[arg(long, requires = "run")]
    egress: bool,
    /// Write a run's PCAP, console output and dump into this folder
    #[arg(long, value_name = "DIR", requires = "run")]
    artifacts: Option<PathBuf>,
    /// A password to try on encrypted archives and PDFs
    #[arg(long)]
    password: Vec<String>,
    /// A detached signature, by cosign or OpenPGP, to check against the trusted keys
    #[arg(long, value_name = "FILE")]
    signature: Option<PathBuf>,
    /// A public key to trust beside those in the data folder
    #[arg(long, value_name = "FILE", requires = "signature")]
    key: Vec<PathBuf>,
    /// YARA rules to use beside those in the data folder
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
}

/// Runs `file`.
pub async fn run(Command::Analyze(arguments): Command, settings: Settings) -> Result<()> {
    let mut settings = arguments.backend.apply(settings);
    settings.sandbox.warm = 0;
    let mut files = data_folder::file_settings(&settings);
    for file in &arguments.rules {
        files.rules.push(data_folder::read_source(file)?);
    }
    for file in &arguments.key {
        files.trusted_keys.push(data_folder::read_source(file)?);
    }
    let mut sample = Sample::default();
    sample.name = data_folder::file_name(&arguments.file);
    sample.passwords.clone_from(&arguments.password);
    if let Some(path) = &arguments.signature {
        sample.signature =
            Some(fs::read(path).with_context(|| format!("cannot read {}", path.display()))?);
    }
    let size = read(
        &arguments.file,
        files.limits.file_bytes,
        &mut sample.content,
    )
    .with_context(|| format!("cannot read {}", arguments.file.display()))?;

    let termination = termination()?;
    let engine = start_engine(&settings, &[]).await?;
    let mut depth = Depth::default();
    depth.memory_dump = arguments.dump_memory;
    depth.egress = arguments.egress;
    let analysing = async {
        if arguments.run {
            engine.analyse_deeply(&sample, depth, &files).await
        } else {
            engine.analyse(&sample, Analysis::Static, &files).await
        }
    };
    let report = if size > files.limits.file_bytes {
        Some(engine.refuse_oversized(&sample.name, size, &files))
    } else {
        tokio::select! {
            report = analysing => Some(report),
            () = termination => None,
        }
    };
    engine.stop().await;
    print(&report.context("interrupted")?, &arguments)
}

/// Reads a file into `content`, and returns its size. One that is over the limit is read no further
/// than is needed to tell.
fn read(path: &Path, limit: u64, content: &mut Vec<u8>) -> io::Result<u64> {
    let file = File::open(if path == "-" {
        Path::new("/dev/stdin")
    } else {
        path
    })?;
    match file.metadata()?.len() {
        size if size > limit => Ok(size),
        _ => Ok(file.take(limit.saturating_add(1)).read_to_end(content)? as u64),
    }
}

fn print(report: &FileReport, arguments: &Arguments) -> Result<()> {
    let judgement = &report.judgement;
    if arguments.stix {
        ensure!(report.sha256.is_some(), "{}", judgement.summary);
        say(report.stix(&Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)))?;
    } else {
        say(if arguments.json {
            for_a_program(report)?
        } else {
            for_a_person(report)?
        })?;
    }
    if let Some(folder) = &arguments.artifacts {
        fs::create_dir_all(folder)?;
        for artifact in &report.artifacts {
            fs::write(folder.join(artifact.name), &artifact.bytes)?;
        }
    }
    let has_failed = judgement.verdict == Verdict::SandboxError;
    let run_was_refused = arguments.run && judgement.verdict == Verdict::PolicyRejected;
    ensure!(!has_failed && !run_was_refused, "{}", judgement.summary);
    Ok(())
}

fn for_a_program(report: &FileReport) -> Result<String> {
    let mut json = serde_json::to_value(report)?;
    json["priority"] = Priority::of(&RedactedAlert::default(), &report.judgement)
        .code()
        .into();
    json["next_step"] = report.judgement.next_step().into();
    Ok(json.to_string())
}

fn for_a_person(report: &FileReport) -> Result<String> {
    let judgement = &report.judgement;
    let mut text = format!(
        "{}  {}\n{}\n",
        judgement.verdict.code(),
        report.name,
        judgement.summary
    );
    let mut section = |title: &str, lines: Vec<String>| {
        if lines.is_empty() {
            return Ok(());
        }
        writeln!(text, "\n{title}\n  {}", lines.join("\n  "))
    };
    let row = |code: String, path: &str, detail: &str| format!("{code:18}  {path}  {detail}");
    section("SHA-256", report.sha256.iter().cloned().collect())?;
    section("Signed by", report.signer.iter().cloned().collect())?;
    section(
        "Findings",
        report
            .findings
            .iter()
            .map(|found| row(found.code.code(), &found.path, &found.detail))
            .collect(),
    )?;
    section(
        "Not examined",
        report
            .gaps
            .iter()
            .map(|gap| row(gap.code.code(), &gap.path, &gap.detail))
            .collect(),
    )?;
    let entries = report
        .members
        .iter()
        .map(|member| &member.entry)
        .take(MEMBERS_SHOWN);
    let entries =
        entries.map(|entry| format!("{:>10}  {}  ({})", entry.size, entry.path, entry.media_type));
    let mut contents: Vec<_> = entries.collect();
    if report.members.len() > MEMBERS_SHOWN {
        contents.push(format!("--json lists all {}", report.members.len()));
    }
    section("Contents", contents)?;
    section(
        "Indicators",
        report
            .indicators
            .iter()
            .map(|indicator| indicator.value.clone())
            .collect(),
    )?;
    if let Some(run) = &report.run {
        let programs = run
            .timeline
            .iter()
            .filter(|step| step.call.starts_with("execve") && step.result == Some(0));
        section(
            "Programs started",
            programs.map(|step| step.detail.clone()).collect(),
        )?;
        section(
            "Files changed",
            run.changes
                .iter()
                .map(|change| format!("{:8}  {}", change.kind.code(), change.path))
                .collect(),
        )?;
        let attempts = run.egress.iter().flatten().map(|attempt| {
            let decision = if attempt.allowed {
                "allowed"
            } else {
                "refused"
            };
            format!("{decision}  {}  {}", attempt.request, attempt.outcome)
        });
        section("Egress", attempts.collect())?;
        section("Console", run.console.clone())?;
    }
    Ok(format!("{text}\n{}", judgement.limitation))
}
