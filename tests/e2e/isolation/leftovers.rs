//! Nothing is left behind, and nothing that is someone else's is removed.

use std::fs;
use std::process::Stdio;

use sentinelsandbox_engine::{BackendChoice, Engine, Policy, SandboxSettings};
use serde_json::json;

use super::private::PrivateEngine;
use crate::containers::containers_of;
use crate::support::cases::flagged;
use crate::support::needs::{self, docker};
use crate::support::product::{EXECUTABLE, Installation, json_lines};
use crate::support::{REPRODUCED, eventually};

#[test]
fn no_container_is_left_after_a_time_out_or_a_crash() {
    let Some(installation) = needs::full_image() else {
        return;
    };
    let endless = flagged("lfi", "data:,<?while(true);?>");
    let too_deep = flagged(
        "cmdi",
        &format!(";{}x{}", "{ ".repeat(100_000), ";}".repeat(100_000)),
    );
    for (case, deadline, reason) in [
        (endless, "1000", "deadline_passed"),
        (too_deep, "30000", "fixture_crashed"),
    ] {
        fs::write(installation.path("alert.json"), case.alert().to_string()).unwrap();
        let mut verify = installation.command(&["verify", "alert.json", "--json"]);
        let verify = verify
            .env("SENTINEL_POLICY__DEADLINE_MS", deadline)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let verify = verify.spawn().unwrap();
        let process = verify.id();
        let output = String::from_utf8(verify.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(json_lines(&output)[0]["reason"], reason);
        assert_eq!(containers_of(process), [""; 0]);
    }
}

#[tokio::test]
async fn no_embedded_runner_outlives_a_killed_gateway() {
    let installation = Installation::embedded();
    let gateway = installation.serve();
    let status =
        |process: &str| fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let processes = fs::read_dir("/proc")
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let parent = format!("PPid:\t{}\n", gateway.process_id());
    let runners: Vec<_> = processes
        .filter(|process| status(process).contains(&parent))
        .collect();
    assert!(!runners.is_empty());
    drop(gateway);
    let has_ended =
        |process: &String| status(process).is_empty() || status(process).contains("(zombie)");
    eventually("the runners have ended", async || {
        runners.iter().all(has_ended)
    })
    .await;
}

#[tokio::test]
async fn a_sweep_removes_only_this_installation_s_abandoned_containers() {
    let Some(image) = needs::minimal_tag() else {
        return;
    };
    let mut settings = SandboxSettings::default();
    settings.backend = BackendChoice::Docker;
    settings.image = Some(image.to_owned());
    settings.installation = uuid::Uuid::new_v4().to_string();
    settings.warm = 0;
    let start = async || {
        Engine::start(Policy::default(), &settings, EXECUTABLE.into())
            .await
            .unwrap()
    };
    let (sweeper, colleague) = (start().await, start().await);

    let make = |verb: &[&str], installation: &str, term: &str| {
        let labels = [
            format!("--label=sentinelsandbox.installation={installation}"),
            format!("--label=sentinelsandbox.{term}"),
        ];
        docker(
            &[
                verb,
                &[
                    "--interactive",
                    "--network=none",
                    &labels[0],
                    &labels[1],
                    image,
                ],
            ]
            .concat(),
        )
        .unwrap()
    };
    let (own, other, running) = (
        &settings.installation,
        format!("{}-other", settings.installation),
        ["run", "--detach"],
    );
    let table = [
        (make(&["create"], own, "starts-within=0"), false),
        (make(&running, own, "ends-within=0"), false),
        (make(&["create"], own, "starts-within=600"), true),
        (make(&running, own, "starts-within=0"), true),
        (make(&["create"], &other, "ends-within=0"), true),
    ];
    let removed = sweeper.sweep().await.unwrap();
    let stayed = table
        .each_ref()
        .map(|(id, _)| docker(&["inspect", id]).is_some());
    let waiting = colleague.statistics().sandboxes_waiting;
    table
        .iter()
        .for_each(|(id, _)| drop(docker(&["rm", "--force", id])));
    tokio::join!(sweeper.stop(), colleague.stop());
    assert_eq!(
        (removed, stayed, waiting),
        (2, table.map(|(_, stays)| stays), 1)
    );
}

#[tokio::test]
#[ignore = "slow"]
async fn a_docker_restart_costs_no_alert_and_leaves_no_container() {
    let Some(image) = needs::minimal_tag() else {
        return;
    };
    let Some(mut engine) = PrivateEngine::start(&json!({"shutdown-timeout": 1}), image).await
    else {
        return;
    };
    let installation = engine.installation().with("SENTINEL_SANDBOX__WARM", "4");
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let running = || engine.docker(&["ps", "--quiet"]).unwrap().lines().count();
    eventually("the pool is full", async || running() >= 4).await;

    engine.restart().await;
    let job = gateway
        .post(&connector, &flagged("sqli", "1 OR 1=1").alert())
        .await
        .job_ids()
        .remove(0);
    assert_eq!(
        gateway.job_when(&job, "/state", "done").await["verdict"],
        REPRODUCED
    );
    gateway.stop();
    assert_eq!(engine.docker(&["ps", "--all", "--quiet"]).unwrap(), "");
}
