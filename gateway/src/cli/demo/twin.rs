//! The demo's twin: a small shop on the full image's Python, and one attack on two of its routes.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::audit::Actor;
use crate::cli::output::say;
use crate::cli::report;
use crate::domain::{JobId, JobRecord, StoredTwin};
use crate::store::Store;

const SHOP: &str = include_str!("shop.py");
const HOST: &str = "parcels.example.com";
const POLL: Duration = Duration::from_millis(200);

/// Stores the twin. It runs on the image on which these jobs were judged.
pub async fn add(store: &Store, jobs: &[JobRecord]) -> Result<()> {
    let mut images = jobs
        .iter()
        .filter_map(|job| job.judgement()?.versions.image.as_ref());
    let image = images
        .next()
        .context("a twin needs the docker backend and the full image: run `images build --full`")?;
    let file = json!({
        "version": 1,
        "name": "parcels",
        "hosts": [HOST],
        "app": {"image": image, "port": 8080, "command": ["python3", "-c", SHOP]},
    });
    let stored = StoredTwin::parse(toml::to_string(&file)?)?;
    store.save_twin(&Actor::CommandLine, &stored).await?;
    Ok(())
}

/// The same input, sent to the flawed route and to the mended one.
pub fn alerts() -> Value {
    let alert = |id: &str, path: &str| {
        json!({
            "id": id,
            "blocked": false,
            "rule": {"id": "932100", "class": "cmdi", "matched": ["ARGS:parcel"]},
            "request": {
                "method": "GET", "path": path, "query": "parcel=1Z99%3B+id",
                "headers": [["Host", HOST]], "body": "",
            },
        })
    };
    json!([alert("twin-1", "/old/track"), alert("twin-2", "/track")])
}

/// Prints each job once its twin has answered.
pub async fn show_answers(store: &Store, ids: &[JobId]) -> Result<()> {
    say("\nThe fixtures judge these two alike. A twin of the application tells them apart:\n")?;
    for id in ids {
        let mut job = store.job(id).await?;
        while job.awaits_twin() {
            tokio::time::sleep(POLL).await;
            job = store.job(id).await?;
        }
        let (judgement, answer) = job
            .judgement()
            .zip(job.twin())
            .context("a job has no answer")?;
        if let Some(detail) = &answer.detail {
            bail!("{detail}; the demo's twin needs the full image: run `images build --full`");
        }
        say(report::line(&job.alert, judgement) + &report::twin(answer))?;
    }
    Ok(())
}
