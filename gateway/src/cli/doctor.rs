//! `doctor`

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sentinelsandbox_engine::Proof;

use super::say;
use crate::reports::overview;
use crate::settings::Settings;
use crate::store::Store;

enum Finding {
    Good(String),
    /// A proof that this backend cannot make.
    Unprovable(String),
    Weak(String),
    Broken(String),
}

pub async fn run(settings: Settings) -> Result<()> {
    let broken = |error: anyhow::Error| vec![Finding::Broken(format!("{error:#}"))];
    let findings = [
        listener(&settings),
        sandbox(&settings).await.unwrap_or_else(broken),
        store(&settings).await.unwrap_or_else(broken),
    ];
    for finding in findings.iter().flatten() {
        say(match finding {
            Finding::Good(words) => format!("ok      {words}"),
            Finding::Unprovable(words) => format!("n/a     {words}"),
            Finding::Weak(words) => format!("warning {words}"),
            Finding::Broken(words) => format!("broken  {words}"),
        })?;
    }
    ensure!(
        !findings
            .iter()
            .flatten()
            .any(|finding| matches!(finding, Finding::Broken(_))),
        "something is broken; see above"
    );
    Ok(())
}

fn listener(settings: &Settings) -> Vec<Finding> {
    let is_exposed = !settings.listen.ip().is_loopback()
        && settings.tls.is_none()
        && settings.trusted_proxies.is_empty();
    let exposed = format!(
        "{} takes plain HTTP from other machines; set `tls`, or `trusted_proxies` behind a proxy",
        settings.listen
    );
    vec![if is_exposed {
        Finding::Weak(exposed)
    } else {
        Finding::Good("the settings are valid".to_owned())
    }]
}

async fn sandbox(settings: &Settings) -> Result<Vec<Finding>> {
    let engine = settings.start_engine(&[]).await?;
    let proofs = engine
        .prove_all()
        .await
        .context("the isolation could not be proved");
    engine.stop().await;
    let isolation = engine.isolation();
    let started = Finding::Good(format!(
        "a sandbox starts and its fixtures pass their self-test: {isolation}"
    ));
    let mut findings = vec![started];
    findings.extend(proofs?.into_iter().map(proved));
    let lacking = isolation.lacking();
    if !lacking.is_empty() {
        let titles: Vec<_> = lacking.iter().map(|name| name.title()).collect();
        let needed = if isolation.installed_names.is_empty() {
            // With no installed interpreter at all, the linked shell evaluator stands in for bash.
            "MariaDB, PostgreSQL or PHP".to_owned()
        } else {
            titles.join(" or ")
        };
        findings.push(Finding::Weak(format!(
            "attacks that need {needed} get no verdict; run `images build --full`, and use the docker backend"
        )));
    }
    Ok(findings)
}

fn proved(
    Proof {
        name,
        promise,
        breach,
        remedy,
        unprovable,
        ..
    }: Proof,
) -> Finding {
    if let Some(why) = unprovable {
        return Finding::Unprovable(format!(
            "isolation/{name}: not proved that {promise}: {why}"
        ));
    }
    match breach {
        None => Finding::Good(format!("isolation/{name}: {promise}")),
        Some(breach) => Finding::Broken(format!(
            "isolation/{name}: it is not so that {promise}: {breach}. To mend it: {remedy}"
        )),
    }
}

async fn store(settings: &Settings) -> Result<Vec<Finding>> {
    let store = Store::open(settings).await?;
    store.check().await?;
    let place = if store.is_postgres() {
        "PostgreSQL".to_owned()
    } else {
        settings.data_dir.display().to_string()
    };
    let mut findings = vec![Finding::Good(format!("the database in {place} works"))];
    let is_exposed = |file: &&Path| {
        file.metadata()
            .is_ok_and(|file| file.permissions().mode() & 0o007 != 0)
    };
    findings.extend(store.keys.file().filter(is_exposed).map(|file| {
        Finding::Weak(format!(
            "every user of this machine can read the key ring; run `chmod o= {}`",
            file.display()
        ))
    }));
    for connector in overview::connectors(&store).await? {
        let name = &connector.name;
        findings.push(match connector.auth_weakness {
            Some(weakness) => Finding::Weak(format!(
                "connector {name} uses a weaker mode than HMAC: {weakness}"
            )),
            None => Finding::Good(format!("connector {name} takes only signed requests")),
        });
        let advice = format!("see `connector refusals {name}` and `deliveries list {name}`");
        findings.extend(
            connector
                .warnings
                .iter()
                .map(|warning| Finding::Weak(format!("connector {name}: {warning}; {advice}"))),
        );
    }
    Ok(findings)
}
