//! `serve` and `worker`

use std::net::SocketAddr;

use anyhow::Result;

use super::{BackendFlag, say};
use crate::http::state::AppState;
use crate::process::lifecycle::{Parts, Process, termination};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Run no sandboxes, so that this process needs no Docker socket. Start `worker` elsewhere
    #[arg(long, env = "SENTINEL_NO_WORKER", value_parser = clap::builder::BoolishValueParser::new())]
    no_worker: bool,
    #[command(flatten)]
    backend: BackendFlag,
}

#[derive(clap::Args)]
pub struct Worker {
    /// Answer /healthz, /readyz and /metrics here [default: listen nowhere]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    backend: BackendFlag,
}

pub async fn serve(
    Serve {
        listen,
        no_worker,
        backend,
    }: Serve,
    settings: Settings,
) -> Result<()> {
    run(
        listen,
        backend.apply(settings),
        if no_worker {
            Parts::Gateway
        } else {
            Parts::All
        },
    )
    .await
}

pub async fn worker(Worker { listen, backend }: Worker, settings: Settings) -> Result<()> {
    run(
        listen,
        backend.apply(settings),
        Parts::Worker {
            listens: listen.is_some(),
        },
    )
    .await
}

async fn run(listen: Option<SocketAddr>, settings: Settings, parts: Parts) -> Result<()> {
    let termination = termination()?;
    let listen = listen.unwrap_or(settings.listen);
    let running = Process::start(Settings { listen, ..settings }, parts).await?;
    let greeting = greeting(&running, parts).await;
    // A process whose output nobody reads still serves.
    if let Ok(greeting) = &greeting {
        let _ = say(greeting);
        termination.await;
    }
    running.stop().await;
    greeting.map(drop)
}

async fn greeting(running: &Process, parts: Parts) -> Result<String> {
    let Some(url) = &running.url else {
        return Ok("waiting for jobs".to_owned());
    };
    let link = if parts == (Parts::Worker { listens: true }) {
        None
    } else {
        first_admin_link(running).await?
    };
    let invitation = link.map(|link| {
        format!("\nThere is no user yet. To become the first admin, open this link, which works once:\n{link}")
    });
    Ok(format!(
        "listening on {url}{}",
        invitation.unwrap_or_default()
    ))
}

pub async fn first_admin_link(running: &Process) -> Result<Option<String>> {
    let AppState {
        settings, store, ..
    } = &*running.gateway;
    // With single sign-on the provider names the admins, and a link would only sit in a log.
    let token = if settings.oidc.is_some() {
        None
    } else {
        store.invite_first_admin().await?
    };
    Ok(token.map(|token| token.link(&settings.base_url())))
}
