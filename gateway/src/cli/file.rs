//! `file`

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use chrono::{SecondsFormat, Utc};
use sentinelsandbox_engine::Verdict;
use sentinelsandbox_engine::files::{Analysis, FileReport, Sample};

use super::{BackendFlag, say};
use crate::process::lifecycle::termination;
use crate::settings::{Settings, read_source};

const MEMBERS_SHOWN: usize = 40;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Analyse an untrusted file in a sandbox, with no server
    Analyze(Arguments),
}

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
    /// Run it too, under gVisor or a VM runtime
    #[arg(long)]
    run: bool,
    /// Write a run's PCAP and console output into this folder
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

pub async fn run(Command::Analyze(arguments): Command, settings: Settings) -> Result<()> {
    let mut settings = arguments.backend.apply(settings);
    settings.sandbox.warm = 0;
    let mut files = settings.files_with_rules_and_keys()?;
    for (sources, paths) in [
        (&mut files.rules, &arguments.rules),
        (&mut files.trusted_keys, &arguments.key),
    ] {
        sources.extend(
            paths
                .iter()
                .map(|path| read_source(path))
                .collect::<Result<Vec<_>>>()?,
        );
    }
    let mut sample = Sample::default();
    sample.name = arguments
        .file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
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
    let engine = settings.start_engine(&[]).await?;
    let analysis = if arguments.run {
        Analysis::Dynamic
    } else {
        Analysis::Static
    };
    let report = match size > files.limits.file_bytes {
        true => Some(engine.refuse_oversized(&sample.name, size, &files)),
        false => tokio::select! {
            report = engine.analyse(&sample, analysis, &files) => Some(report),
            () = termination => None,
        },
    };
    engine.stop().await;
    print(&report.context("interrupted")?, &arguments)
}

/// Returns the file's size. One that is over the limit is read no further than is needed to tell.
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
            serde_json::to_string(report)?
        } else {
            for_a_person(report)?
        })?;
    }
    if let Some(folder) = &arguments.artifacts {
        fs::create_dir_all(folder)?;
        report
            .artifacts
            .iter()
            .try_for_each(|artifact| fs::write(folder.join(artifact.name), &artifact.bytes))?;
    }
    match judgement.verdict {
        Verdict::SandboxError => bail!("{}", judgement.summary),
        Verdict::PolicyRejected if arguments.run => bail!("{}", judgement.summary),
        _ => Ok(()),
    }
}

fn for_a_person(report: &FileReport) -> Result<String> {
    let judgement = &report.judgement;
    let mut text = format!(
        "{}  {}\n{}\n",
        judgement.verdict.code(),
        report.name,
        judgement.summary
    );
    let mut section = |title: &str, lines: Vec<String>| match lines.is_empty() {
        true => Ok(()),
        false => writeln!(text, "\n{title}\n  {}", lines.join("\n  ")),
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
    let more = (report.members.len() > MEMBERS_SHOWN)
        .then(|| format!("--json lists all {}", report.members.len()));
    section("Contents", entries.chain(more).collect())?;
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
        section("Console", run.console.clone())?;
    }
    Ok(format!("{text}\n{}", judgement.limitation))
}
