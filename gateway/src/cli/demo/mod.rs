//! `demo`: the real path, from a signed webhook to its verdicts, on loopback.

mod twin;

use anyhow::{Context, Result, ensure};
use sentinelsandbox_connectors::delivery::Transport;
use sentinelsandbox_connectors::signing::SigningKey;
use serde::Deserialize;
use serde_json::Value;

use super::backend::BackendFlag;
use super::output::say;
use super::tally::Tally;
use crate::audit::Actor;
use crate::cli::report;
use crate::domain::{ConnectorSettings, JobId, StoredConnector};
use crate::process::{Parts, Process, termination};
use crate::settings::Settings;
use crate::support::http_client::HttpClient;
use crate::support::signed;

const ALERTS: &str = include_str!("alerts.json");
const CONNECTOR: &str = "demo";

/// The arguments of `demo`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Exit after printing the verdicts
    #[arg(long)]
    once: bool,
    /// Also replay an attack on a twin of a small application. That needs Docker and the full image
    #[arg(long)]
    twin: bool,
    #[command(flatten)]
    backend: BackendFlag,
}

/// Runs `demo`.
pub async fn run(arguments: Arguments, settings: Settings) -> Result<()> {
    let termination = termination()?;
    let listen = ([127, 0, 0, 1], 0).into();
    let mut settings = arguments.backend.apply(settings);
    if arguments.twin {
        settings.twins.allowed_images = vec!["*".to_owned()];
    }
    // Sample alerts must not reach a real installation's database because its variables are set.
    let settings = Settings {
        listen,
        tls: None,
        public_url: None,
        database_url: None,
        ..settings
    };
    let process = Process::start(settings, Parts::All).await?;
    let outcome = tokio::select! {
        outcome = show(&process, &arguments) => outcome,
        () = termination => Ok(()),
    };
    process.stop().await;
    outcome
}

async fn show(process: &Process, arguments: &Arguments) -> Result<()> {
    let store = &process.state.store;
    let url = process.url.as_deref().unwrap_or_default();
    let connectors = store.connectors().await?;
    ensure!(
        connectors.iter().all(|known| known.name == CONNECTOR),
        "this data folder is in real use; give the demo another --data-dir"
    );
    if connectors.is_empty() {
        store
            .add_connector(
                &Actor::CommandLine,
                &StoredConnector::new(CONNECTOR, "generic", ConnectorSettings::default())?,
            )
            .await?;
    }
    let connector = super::connector::named(store, CONNECTOR).await?;
    say(format_args!(
        "Sending sample WAF alerts, signed, to {url}{}\n",
        connector.path()
    ))?;
    let job_ids = send_alerts(url, &connector, ALERTS).await?;
    let jobs = store.jobs(&job_ids).await?;

    let mut tally = Tally::default();
    for job in &jobs {
        let judgement = job.judgement().context("a job has no verdict")?;
        tally.add(&job.alert, judgement);
        say(format_args!(
            "{}\n    {}",
            report::line(&job.alert, judgement),
            judgement.summary
        ))?;
    }
    say(format_args!("\n{tally}"))?;
    if arguments.twin {
        twin::add(store, &jobs).await?;
        let job_ids = send_alerts(url, &connector, &twin::alerts().to_string()).await?;
        twin::show_answers(store, &job_ids).await?;
    }
    say("\nTry your own WAF log: sentinelsandbox verify FILE")?;
    if arguments.once {
        return say(format_args!(
            "Without --once, the console stays open, as it was at {url}"
        ));
    }
    let link = super::serve::first_admin_link(process).await?;
    say(format_args!(
        "\nThe console runs until Ctrl-C:\n  {}",
        link.as_deref().unwrap_or(url)
    ))?;
    std::future::pending().await
}

async fn send_alerts(url: &str, connector: &StoredConnector, alerts: &str) -> Result<Vec<JobId>> {
    let key = connector
        .secrets
        .first()
        .and_then(|secret| SigningKey::parse(secret))
        .context("the connector has no secret")?;
    let request = http::Request::post(format!("{url}{}?wait=25", connector.path()));
    let request = signed::request(request, &key, alerts.into())?;
    let reply = HttpClient::plain()?.send(request).await?;
    let answer: Value = serde_json::from_slice(reply.body())?;
    ensure!(
        reply.status() == 200,
        "the gateway answered {}: {}",
        reply.status(),
        answer["message"]
    );
    let mut job_ids = Vec::new();
    for job in answer["jobs"].as_array().into_iter().flatten() {
        job_ids.push(JobId::deserialize(&job["id"])?);
    }
    Ok(job_ids)
}
