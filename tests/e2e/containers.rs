//! The gateway with real containers.

use std::os::unix::fs::symlink;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::cases::flagged;
use crate::support::http::send;
use crate::support::needs::{self, docker};
use crate::support::{REPRODUCED, eventually};
use crate::vendors::Service;
use crate::vendors::splunk::Collector;

pub fn containers_of(process: u32) -> Vec<String> {
    let listed = docker(&[
        "ps",
        "--all",
        "--quiet",
        "--filter",
        &format!("label=sentinelsandbox.worker={process}"),
    ]);
    listed.unwrap().lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn a_signed_splunk_alert_is_replayed_in_a_container_and_its_verdict_reaches_hec() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    let installation = installation.with("SENTINEL_SANDBOX__WARM", "0");
    let hec = Service::start(Collector::default()).await;
    let connector = hec.connect(&installation, "splunk");
    let gateway = installation.serve();

    let [container] = containers_of(gateway.process_id()).try_into().unwrap();
    let found: Value = serde_json::from_str(&docker(&["inspect", &container]).unwrap()).unwrap();
    let hardening = [
        ("/Config/User", json!("10001:10001")),
        ("/Config/NetworkDisabled", json!(true)),
        ("/HostConfig/NetworkMode", json!("none")),
        ("/HostConfig/ReadonlyRootfs", json!(true)),
        ("/HostConfig/CapDrop", json!(["ALL"])),
        ("/HostConfig/SecurityOpt", json!(["no-new-privileges"])),
        ("/HostConfig/Memory", json!(512 << 20)),
        ("/HostConfig/NanoCpus", json!(1_000_000_000)),
        ("/HostConfig/PidsLimit", json!(128)),
        ("/HostConfig/LogConfig/Type", json!("none")),
        ("/Mounts", json!([])),
    ];
    for (pointer, value) in hardening {
        assert_eq!(found[0].pointer(pointer), Some(&value), "{pointer}");
    }

    let answer = gateway.post(&connector, &hec.stand_in.webhook(0)).await;
    assert_eq!(answer.status, 202);
    let job = gateway
        .job_when(&answer.job_ids()[0], "/delivery/state", "delivered")
        .await;
    assert_eq!(
        (&job["isolation"], &job["versions"]["image"]),
        (&json!("docker"), &found[0]["Image"])
    );
    let [event] = hec.stand_in.shown().try_into().unwrap();
    assert!(event.contains(REPRODUCED) && event.contains(job["id"].as_str().unwrap()));
    // The container is still clean, so it waits for the next alert.
    assert_eq!(containers_of(gateway.process_id()).len(), 1);
}

#[tokio::test]
async fn no_container_outlives_its_gateway() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    let gateway = installation.serve();
    let process = gateway.process_id();
    assert!(!containers_of(process).is_empty());
    gateway.stop();
    assert_eq!(containers_of(process), [""; 0]);

    let killed = installation.with("SENTINEL_SANDBOX__WARM", "0").serve();
    let process = killed.process_id();
    drop(killed);
    eventually(
        "a killed gateway's containers have removed themselves",
        async || containers_of(process).is_empty(),
    )
    .await;
}

#[tokio::test]
async fn while_docker_is_away_the_gateway_is_not_ready_and_alerts_wait() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    // The gateway knows the engine by a link, which this test can take away.
    let socket = needs::docker_socket();
    let link = installation.path("docker.sock");
    symlink(&socket, &link).unwrap();
    let installation = installation.with("DOCKER_HOST", &format!("unix://{}", link.display()));
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let readiness = async || send(gateway.request(Method::GET, "/readyz")).await.status;
    assert_eq!(readiness().await, 200);

    std::fs::remove_file(&link).unwrap();
    eventually("it is not ready", async || readiness().await == 503).await;
    let job = gateway
        .post(&connector, &flagged("sqli", "1 OR 1=1").alert())
        .await
        .job_ids()
        .remove(0);
    eventually("the worker has noticed", async || {
        installation.log().contains("jobs wait")
    })
    .await;
    assert_eq!(gateway.job(&job).await["verdict"], Value::Null);

    symlink(&socket, &link).unwrap();
    let job = gateway.job_when(&job, "/state", "done").await;
    assert_eq!([&job["verdict"], &job["isolation"]], [REPRODUCED, "docker"]);
    assert_eq!(readiness().await, 200);
    gateway.stop();
}

#[test]
fn an_image_of_another_version_is_refused() {
    let Some(installation) = needs::full_image() else {
        return;
    };
    let greeting = r#"ENTRYPOINT ["/bin/echo", "{\"version\": \"0.0.1+old\", \"installed\": []}"]"#;
    let container = docker(&["create", needs::BASE_IMAGE, "true"]).unwrap();
    let stale = docker(&[
        "commit",
        "--change",
        greeting,
        "--change",
        "CMD [\"\"]",
        &container,
    ])
    .unwrap();
    let output = installation
        .with("SENTINEL_SANDBOX__IMAGE", &stale)
        .run(&["verify", "-"], "");
    docker(&["rm", &container])
        .and(docker(&["rmi", &stale]))
        .unwrap();
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("0.0.1+old, not"),
        "{output:?}"
    );
}
