//! `serve` and `worker`: run a gateway, a worker or both until they are stopped.

use std::net::SocketAddr;

use anyhow::Result;

use super::backend::BackendFlag;
use super::output::say;
use crate::auth::users;
use crate::process::{Parts, Process, termination};
use crate::settings::Settings;

/// The arguments of `serve`.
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

/// The arguments of `worker`.
#[derive(clap::Args)]
pub struct Worker {
    /// Answer /healthz, /readyz and /metrics here [default: listen nowhere]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    backend: BackendFlag,
}

/// Runs `serve`.
pub async fn serve(arguments: Serve, settings: Settings) -> Result<()> {
    let parts = if arguments.no_worker {
        Parts::Gateway
    } else {
        Parts::All
    };
    run(arguments.listen, arguments.backend.apply(settings), parts).await
}

/// Runs `worker`.
pub async fn worker(arguments: Worker, settings: Settings) -> Result<()> {
    let parts = Parts::Worker {
        listens: arguments.listen.is_some(),
    };
    run(arguments.listen, arguments.backend.apply(settings), parts).await
}

async fn run(listen: Option<SocketAddr>, settings: Settings, parts: Parts) -> Result<()> {
    let termination = termination()?;
    let listen = listen.unwrap_or(settings.listen);
    let process = Process::start(Settings { listen, ..settings }, parts).await?;
    let greeting = greeting(&process, parts).await;
    // A process whose output nobody reads still serves.
    if let Ok(greeting) = &greeting {
        let _ = say(greeting);
        termination.await;
    }
    process.stop().await;
    greeting.map(drop)
}

async fn greeting(process: &Process, parts: Parts) -> Result<String> {
    let Some(url) = &process.url else {
        return Ok("waiting for jobs".to_owned());
    };
    let link = if parts == (Parts::Worker { listens: true }) {
        None
    } else {
        first_admin_link(process).await?
    };
    let invitation = link.map(|link| {
        format!("\nThere is no user yet. To become the first admin, open this link, which works once:\n{link}")
    });
    Ok(format!(
        "listening on {url}{}",
        invitation.unwrap_or_default()
    ))
}

/// A link that makes the first admin, while there is no user.
pub async fn first_admin_link(process: &Process) -> Result<Option<String>> {
    let state = &process.state;
    // With single sign-on the provider names the admins, and a link would only sit in a log.
    if state.settings.oidc.is_some() {
        return Ok(None);
    }
    let token = users::invite_first_admin(&state.store).await?;
    Ok(token.map(|token| token.link(&state.settings.base_url())))
}
