//! The command line.

mod allocator;
mod apply;
mod audit;
mod backend;
mod backup;
mod connector;
mod database;
mod deliveries;
mod demo;
mod doctor;
mod evidence;
mod field_map;
mod file;
mod fixtures;
mod images;
mod keys;
mod lab;
mod mirror;
mod named_file;
mod output;
mod policy;
mod report;
mod report_file;
mod retention;
mod serve;
mod ship;
mod sources;
mod tally;
mod token;
mod twin;
mod twin_replays;
mod user;
mod verify;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::cli::backend::BackendFlag;
use crate::process::Telemetry;
use crate::settings::Settings;

/// Replays WAF alerts against synthetic vulnerable fixtures in throw-away sandboxes, and reports
/// what they really do.
#[derive(Parser)]
#[command(
    version,
    after_help = "To see it work: sentinelsandbox demo --once\nTo try your own log: sentinelsandbox verify audit.log"
)]
struct Cli {
    /// The folder for the database, keys, mirrors and settings [default:
    /// ~/.local/share/sentinelsandbox]
    #[arg(long, global = true, env = "SENTINEL_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The settings file [default: sentinelsandbox.toml in the data folder]
    #[arg(long, global = true, env = "SENTINEL_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start everything on loopback, send sample alerts, and print their verdicts
    Demo(demo::Arguments),
    /// Judge the alerts in log files, with no server
    Verify(verify::Arguments),
    /// Print the alerts in log files in the one alert schema, a JSON line each, unredacted
    Normalize(sources::Arguments),
    /// Follow a log file, and post its alerts to a gateway
    Ship(ship::Arguments),
    /// Run the gateway and its console, with a worker inside
    Serve(serve::Serve),
    /// Run a worker alone, on the same database as a gateway
    Worker(serve::Worker),
    /// Analyse untrusted files
    #[command(subcommand)]
    File(file::Command),
    /// Check the signed evidence for a verdict
    #[command(subcommand)]
    Evidence(evidence::Command),
    /// Open a disposable shell in a hardened container with no network
    Lab(lab::Arguments),
    /// Add and change the connectors that SIEMs send to
    #[command(subcommand)]
    Connector(connector::Command),
    /// See verdicts that have not reached their SIEM, and send them again
    #[command(subcommand)]
    Deliveries(deliveries::Command),
    /// Add and change the console's users
    #[command(subcommand)]
    User(user::Command),
    /// Create and revoke API tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Build the sandbox images for the docker backend
    #[command(subcommand)]
    Images(images::Command),
    /// See the attack classes and interpreters at hand
    #[command(subcommand)]
    Fixtures(fixtures::Command),
    /// Describe your own routes, so that their alerts are judged in the right contexts
    #[command(subcommand)]
    Mirror(mirror::Command),
    /// Describe your own application, so that alerts are replayed on a throw-away copy of it
    #[command(subcommand)]
    Twin(twin::Command),
    /// See and change what may be replayed and cleared
    #[command(subcommand)]
    Policy(policy::Command),
    /// See and change how long things are kept
    #[command(subcommand)]
    Retention(retention::Command),
    /// Make connectors, mirrors, twins, policy and retention match a file
    Apply(apply::Arguments),
    /// Verify and export the audit trail
    #[command(subcommand)]
    Audit(audit::Command),
    /// Make and rotate the keys that encrypt what is stored
    #[command(subcommand)]
    Keys(keys::Command),
    /// Copy a SQLite installation's database to a new file, while it runs
    Backup {
        /// The file to make
        file: PathBuf,
    },
    /// Make a backup the database of a data folder that has none. Put the key ring in place first
    Restore {
        /// A file that `backup` made
        file: PathBuf,
    },
    /// Check the database for damage, or move it to PostgreSQL
    #[command(subcommand)]
    Database(database::Command),
    /// Check the settings, database, sandbox and connectors, and say how to mend what is wrong
    Doctor(BackendFlag),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
}

impl Command {
    fn is_server(&self) -> bool {
        matches!(self, Self::Serve(_) | Self::Worker(_))
    }
}

/// Runs the command that the arguments name, and reports its error if it fails.
pub fn run() -> ExitCode {
    let Err(error) = run_to_the_end(Cli::parse()) else {
        return ExitCode::SUCCESS;
    };
    // Whoever was reading, such as `head`, has seen enough.
    if let Some(error) = error.downcast_ref::<io::Error>()
        && error.kind() == io::ErrorKind::BrokenPipe
    {
        return ExitCode::SUCCESS;
    }
    // The database's driver repeats its cause in each layer.
    let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|inner, outer| outer.ends_with(inner.as_str()));
    eprintln!("error: {}", causes.join(": "));
    ExitCode::FAILURE
}

fn run_to_the_end(cli: Cli) -> Result<()> {
    if cli.command.is_server() {
        allocator::restart_with_limits().context("cannot start this executable again")?;
    }
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(start(cli));
    // The runtime's threads are not waited for, since one may still be reading standard input.
    runtime.shutdown_background();
    outcome
}

async fn start(cli: Cli) -> Result<()> {
    let mut data_dir = cli.data_dir;
    // The demo leaves nothing behind, unless it is given a folder.
    let scratch;
    if data_dir.is_none() && matches!(cli.command, Command::Demo(_)) {
        scratch = tempfile::tempdir()?;
        data_dir = Some(scratch.path().to_owned());
    }
    let data_dir = data_dir
        .or_else(default_data_dir)
        .context("there is no home folder; give --data-dir")?;
    let settings = Settings::load(data_dir, cli.config.as_deref())?;
    let telemetry = Telemetry::start(&settings, cli.command.is_server())?;
    let outcome = dispatch(cli.command, settings).await;
    telemetry.stop().await;
    outcome
}

async fn dispatch(command: Command, settings: Settings) -> Result<()> {
    match command {
        Command::Demo(arguments) => demo::run(arguments, settings).await,
        Command::Verify(arguments) => verify::run(arguments, settings).await,
        Command::Normalize(arguments) => sources::normalize(&arguments),
        Command::Ship(arguments) => ship::run(arguments, settings).await,
        Command::Serve(arguments) => serve::serve(arguments, settings).await,
        Command::Worker(arguments) => serve::worker(arguments, settings).await,
        Command::File(command) => file::run(command, settings).await,
        Command::Evidence(command) => evidence::run(command, settings).await,
        Command::Lab(arguments) => lab::run(arguments, settings).await,
        Command::Connector(command) => connector::run(command, settings).await,
        Command::Deliveries(command) => deliveries::run(command, settings).await,
        Command::User(command) => user::run(command, settings).await,
        Command::Token(command) => token::run(command, settings).await,
        Command::Images(command) => images::run(command, settings).await,
        Command::Fixtures(command) => fixtures::run(command, settings).await,
        Command::Mirror(command) => mirror::run(command, settings).await,
        Command::Twin(command) => twin::run(command, settings).await,
        Command::Policy(command) => policy::run(command, settings).await,
        Command::Retention(command) => retention::run(command, settings).await,
        Command::Apply(arguments) => apply::run(arguments, settings).await,
        Command::Audit(command) => audit::run(command, settings).await,
        Command::Keys(command) => keys::run(command, settings).await,
        Command::Backup { file } => backup::back_up(&file, settings).await,
        Command::Restore { file } => backup::restore(&file, settings).await,
        Command::Database(command) => database::run(command, settings).await,
        Command::Doctor(backend) => doctor::run(backend.apply(settings)).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sentinelsandbox", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Command::Manual { folder } => clap_mangen::generate_to(Cli::command(), &folder)
            .with_context(|| format!("cannot write in {}", folder.display())),
    }
}

fn default_data_dir() -> Option<PathBuf> {
    let shared = match std::env::var_os("XDG_DATA_HOME") {
        Some(folder) if !folder.is_empty() => PathBuf::from(folder),
        _ => std::env::home_dir()?.join(".local/share"),
    };
    Some(shared.join("sentinelsandbox"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_commands_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
