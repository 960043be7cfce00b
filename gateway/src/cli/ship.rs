//! `ship`: follows a log file, and posts its alerts to a gateway.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sentinelsandbox_connectors::signing::SigningKey;
use sha2::{Digest, Sha256};
use url::Url;

use super::field_map::FieldMapFlags;
use super::output::say;
use super::{named_file, sources};
use crate::process::termination;
use crate::settings::Settings;
use crate::shipping::{Positions, Sender, Shipper};
use crate::support::http_client::HttpClient;
use crate::support::tls::Trust;

/// The arguments of `ship`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The log to follow. The files that rotation makes of it are followed too
    file: PathBuf,
    /// The address of a generic connector, such as https://gateway.example.com/v1/webhooks/waf
    #[arg(long)]
    url: Url,
    /// A file that holds the connector's secret; `-` is standard input
    #[arg(long, value_name = "FILE")]
    secret_file: PathBuf,
    /// Where to keep the position [default: a file under `ship` in the data folder]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// The certificate of a private authority that signed the gateway's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// On the first start, leave out what the log already holds
    #[arg(long)]
    from_end: bool,
    /// Send what is there and exit, and fail if the gateway does not take it
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    field_map: FieldMapFlags,
}

/// Runs `ship`.
pub async fn run(arguments: Arguments, settings: Settings) -> Result<()> {
    let log = std::path::absolute(&arguments.file)?;
    ensure!(
        !log.is_dir(),
        "{} is a folder; name the log in it",
        log.display()
    );
    ensure!(
        log.exists() || !arguments.once,
        "there is no file {}",
        log.display()
    );
    let sender = sender(&arguments, &settings)?;
    let state = arguments.state.unwrap_or_else(|| {
        let digest = Sha256::digest(log.as_os_str().as_bytes());
        let name = format!("{}.json", hex::encode(&digest[..8]));
        settings.data_dir.join("ship").join(name)
    });
    let positions = Positions::open(&state)?;
    let stop = termination()?;
    let reading = arguments.field_map.reading()?;
    let mut shipper = Shipper::start(log.clone(), reading, positions, sender, arguments.from_end)?;

    if arguments.once {
        shipper.catch_up().await?;
    } else {
        let awaited = if log.exists() {
            ""
        } else {
            ", which does not exist yet"
        };
        say(format_args!("following {}{awaited}", log.display()))?;
        tokio::select! {
            outcome = shipper.follow() => outcome?,
            () = stop => {}
        }
    }
    let totals = shipper.totals;
    say(format_args!(
        "alerts sent: {}, left out: {}",
        totals.sent, totals.left_out
    ))?;
    if arguments.once {
        sources::fail_if_any(totals.left_out)?;
    }
    Ok(())
}

fn sender(arguments: &Arguments, settings: &Settings) -> Result<Sender> {
    let secret = named_file::read_text(&arguments.secret_file)?;
    let key = SigningKey::parse(secret.trim()).context(
        "the secret file must hold only the connector's secret, which starts with whsec_",
    )?;
    anyhow::ensure!(
        ["https", "http"].contains(&arguments.url.scheme()),
        "--url must start with https:// or http://"
    );
    let ca_pem = arguments.ca_file.as_deref().map(named_file::read_text);
    let trust = Trust::authorities(ca_pem.transpose()?, "--ca-file");
    let client = HttpClient::for_url(&arguments.url, &trust, settings.proxy().as_ref())?;
    Ok(Sender {
        client,
        url: arguments.url.clone(),
        key,
        is_patient: !arguments.once,
    })
}
