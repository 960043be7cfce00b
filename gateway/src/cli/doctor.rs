//! `doctor`: checks an installation, and says how to mend it.

use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};
use sentinelsandbox_engine::files::{Analysis, Sample};
use sentinelsandbox_engine::{Engine, FixtureTest, Proof, Verdict};

use super::output::say;
use crate::connector::ConnectorView;
use crate::judging::{data_folder, start_engine};
use crate::settings::Settings;
use crate::store::{Damaged, Store};

/// The outcome of one check, with the words to print.
enum Check {
    Good(String),
    /// A proof that this backend cannot make.
    Unprovable(String),
    Weak(String),
    Broken(String),
}

/// Runs `doctor`.
pub async fn run(settings: Settings) -> Result<()> {
    let broken = |error: anyhow::Error| vec![Check::Broken(format!("{error:#}"))];
    let mut checks = vec![listener(&settings)];
    checks.extend(sandbox(&settings).await.unwrap_or_else(broken));
    checks.extend(store(&settings).await.unwrap_or_else(broken));
    checks.extend(rules_and_keys(&settings));
    for check in &checks {
        say(match check {
            Check::Good(words) => format!("ok      {words}"),
            Check::Unprovable(words) => format!("n/a     {words}"),
            Check::Weak(words) => format!("warning {words}"),
            Check::Broken(words) => format!("broken  {words}"),
        })?;
    }
    let is_broken = checks.iter().any(|check| matches!(check, Check::Broken(_)));
    ensure!(!is_broken, "something is broken; see above");
    Ok(())
}

fn listener(settings: &Settings) -> Check {
    let is_exposed = !settings.listen.ip().is_loopback()
        && settings.tls.is_none()
        && settings.trusted_proxies.is_empty();
    if is_exposed {
        return Check::Weak(format!(
            "{} takes plain HTTP from other machines; set `tls`, or `trusted_proxies` behind a proxy",
            settings.listen
        ));
    }
    Check::Good("the settings are valid".to_owned())
}

fn rules_and_keys(settings: &Settings) -> Vec<Check> {
    let mut checks = Vec::new();
    for (name, problem) in data_folder::rules(settings).problems {
        checks.push(Check::Broken(format!(
            "the YARA rules in {name} cannot be read, so no file is cleared: {problem}"
        )));
    }
    for (name, problem) in data_folder::trusted_keys(settings).problems {
        checks.push(Check::Broken(format!(
            "the trusted key {name} cannot be read, so it vouches for no file: {problem}"
        )));
    }
    checks
}

async fn sandbox(settings: &Settings) -> Result<Vec<Check>> {
    let engine = start_engine(settings, &[]).await?;
    let proofs = engine
        .prove_all()
        .await
        .context("the isolation could not be proved");
    let tests = engine
        .test_fixtures()
        .await
        .context("the installed interpreters could not be tested");
    let mut of_runs = Vec::new();
    if settings.files.dynamic.vm {
        of_runs = machine(&engine).await;
    } else if settings.files.dynamic.enabled {
        of_runs.push(file_run(&engine, settings).await);
    }
    engine.stop().await;
    let isolation = engine.isolation();

    let started = Check::Good(format!(
        "a sandbox starts and its fixtures pass their self-test: {isolation}"
    ));
    let mut checks = vec![started];
    checks.extend(proofs?.into_iter().map(|proof| proved("isolation", proof)));
    checks.extend(of_runs);
    checks.extend(tests?.iter().map(tested));
    let lacking = isolation.lacking();
    if !lacking.is_empty() {
        let titles: Vec<_> = lacking.iter().map(|name| name.title()).collect();
        let needed = if isolation.installed_names.is_empty() {
            "a database server, PHP, Python, Node.js or Java".to_owned()
        } else {
            titles.join(" or ")
        };
        checks.push(Check::Weak(format!(
            "attacks that need {needed} get no verdict; run `images build --full`, and use that image on the docker or kubernetes backend"
        )));
    }
    Ok(checks)
}

async fn machine(engine: &Engine) -> Vec<Check> {
    match engine.prove_virtual_machine().await {
        Ok((machine, proofs)) => {
            let restored = format!("a virtual machine is restored: {}", machine.backend);
            let proofs = proofs.into_iter().map(|proof| proved("vm", proof));
            [Check::Good(restored)].into_iter().chain(proofs).collect()
        }
        Err(error) => vec![Check::Broken(format!("no file can be run: {error}"))],
    }
}

/// Runs a script that does nothing, under the runtime for untrusted files.
async fn file_run(engine: &Engine, settings: &Settings) -> Check {
    let mut sample = Sample::default();
    sample.name = "nothing.sh".to_owned();
    sample.content = b"#!/bin/sh\n".to_vec();
    let files = data_folder::file_settings(settings);
    let report = engine.analyse(&sample, Analysis::Dynamic, &files).await;
    match report.judgement.verdict {
        Verdict::SandboxError | Verdict::PolicyRejected => {
            Check::Broken(format!("no file can be run: {}", report.judgement.summary))
        }
        _ => Check::Good("a sandbox for running files starts".to_owned()),
    }
}

/// `place` is where the proof was made.
fn proved(place: &str, proof: Proof) -> Check {
    let Proof {
        name,
        promise,
        remedy,
        ..
    } = &proof;
    if let Some(why) = &proof.unprovable {
        return Check::Unprovable(format!("{place}/{name}: not proved that {promise}: {why}"));
    }
    match &proof.breach {
        None => Check::Good(format!("{place}/{name}: {promise}")),
        Some(breach) => Check::Broken(format!(
            "{place}/{name}: it is not so that {promise}: {breach}. To mend it: {remedy}"
        )),
    }
}

fn tested(test: &FixtureTest) -> Check {
    let subject = format!("fixture/{} on {}", test.class, test.interpreter.title());
    match &test.fault {
        None => Check::Good(format!(
            "{subject}: an attack acts, and the control serves a legitimate input"
        )),
        Some(fault) => Check::Broken(format!(
            "{subject}: {fault}. To mend it: run `images build --full` on its default base"
        )),
    }
}

async fn store(settings: &Settings) -> Result<Vec<Check>> {
    let store = Store::open(&settings.store_location()).await?;
    let place = if store.is_postgres() {
        "PostgreSQL".to_owned()
    } else {
        settings.data_dir.display().to_string()
    };
    let mut checks = vec![match store.check().await {
        Ok(()) => Check::Good(format!("the database in {place} works")),
        Err(error) => Check::Broken(format!("the database in {place} takes no alert: {error:#}")),
    }];
    for damage in store.damaged_configuration().await? {
        checks.push(Check::Broken(Damaged(damage.to_string()).to_string()));
    }
    if let Some(file) = store.keys.file()
        && let Ok(metadata) = file.metadata()
        && metadata.permissions().mode() & 0o007 != 0
    {
        checks.push(Check::Weak(format!(
            "every user of this machine can read the key ring; run `chmod o= {}`",
            file.display()
        )));
    }
    for connector in ConnectorView::all(&store).await? {
        let name = &connector.name;
        checks.push(match connector.auth_weakness {
            Some(weakness) => Check::Weak(format!(
                "connector {name} uses a weaker mode than HMAC: {weakness}"
            )),
            None => Check::Good(format!("connector {name} takes only signed requests")),
        });
        let advice = format!("see `connector refusals {name}` and `deliveries list {name}`");
        for warning in &connector.warnings {
            checks.push(Check::Weak(format!(
                "connector {name}: {warning}; {advice}"
            )));
        }
    }
    Ok(checks)
}
