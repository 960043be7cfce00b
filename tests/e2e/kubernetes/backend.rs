//! What every backend must do, and what pods must do besides.

use reqwest::Method;
use serde_json::json;

use super::cluster::{CHART, Cluster, NODE};
use crate::backends::holds_the_contract;
use crate::isolation::assert_all_hold;
use crate::support::cases::{self, flagged};
use crate::support::http::send;
use crate::support::needs::{self, BASE_IMAGE};
use crate::support::product::Installation;
use crate::support::{REPRODUCED, eventually};
use crate::{files, pinned};

const PROOFS: &str = "tcp udp dns neighbours user capabilities privileges seccomp root files programs \
    signals report leftovers output time pids memory";

/// A cluster with the chart's namespace for sandboxes, and no gateway or worker.
async fn cluster() -> Option<Cluster> {
    needs::minimal_tag()?;
    let cluster = Cluster::start().await?;
    cluster.shell(&format!(
        "helm template soc {CHART} --set image=none,sandbox.image=none \
         --show-only templates/sandboxes.yaml | kubectl apply --filename -"
    ));
    Some(cluster)
}

/// An installation that runs on the node itself.
fn on_pods(cluster: &Cluster, image: &str) -> Installation {
    files::installation()
        .with("KUBECONFIG", cluster.path("kubeconfig").to_str().unwrap())
        .with("SENTINEL_BACKEND", "kubernetes")
        .with("SENTINEL_SANDBOX__IMAGE", image)
        .with("SENTINEL_SANDBOX__KUBERNETES__NAMESPACE", "soc-sandboxes")
        .with("SENTINEL_SANDBOX__KUBERNETES__WORKER_ADDRESS", NODE)
}

fn complaint(installation: &Installation) -> String {
    let output = installation.run(&["verify", "-"], flagged("sqli", "x").alert().to_string());
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
#[ignore = "slow"]
async fn pods_hold_the_contract_and_the_proofs_and_say_what_they_cannot_do() {
    let Some(cluster) = cluster().await else {
        return;
    };
    let image = cluster.sandbox_image(&[]);
    holds_the_contract(on_pods(&cluster, &image), "kubernetes");
    let installation = on_pods(&cluster, &image);
    assert_all_hold(installation.command(&["doctor"]), PROOFS);

    let installation = installation.with("SENTINEL_FILES__DYNAMIC__ENABLED", "true");
    let report = files::analyze(&installation, "m", files::samples::PICKLE, &[]);
    assert_eq!(report["reason"], "pickle_runs_code");
    let run = installation.run(&["file", "analyze", "m", "--run", "--json"], "");
    assert!(String::from_utf8_lossy(&run.stdout).contains("the kubernetes backend has neither"));

    // No registry is within the cluster's reach.
    let no_image = complaint(&on_pods(&cluster, "cluster.test/none:1"));
    assert!(no_image.contains("ImagePull"), "{no_image}");
    let no_class = complaint(&installation.with("SENTINEL_SANDBOX__RUNTIME", "none"));
    assert!(no_class.contains("RuntimeClass"), "{no_class}");
    eventually("no pod is left", async || cluster.sandboxes().is_empty()).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn with_the_full_image_every_case_gets_the_verdict_that_it_gets_in_docker() {
    if needs::full_tag().is_none() {
        return;
    }
    let Some(cluster) = cluster().await else {
        return;
    };
    let image = cluster.sandbox_image(&["--full", "--base", BASE_IMAGE]);
    let cases = cases::all();
    let alerts = Vec::from_iter(cases.iter().map(cases::Case::alert));
    let verdicts = on_pods(&cluster, &image).verify(&alerts);
    pinned::assert_unchanged("docker", &Vec::from_iter(cases.into_iter().zip(verdicts)));
}

#[tokio::test]
#[ignore = "slow"]
async fn alerts_wait_while_pods_can_reach_the_worker_or_the_api_server_is_away() {
    let Some(cluster) = cluster().await else {
        return;
    };
    let installation = on_pods(&cluster, &cluster.sandbox_image(&[]))
        .with("SENTINEL_SANDBOX__WARM", "0")
        .with("SENTINEL_SANDBOX__ALERTS_PER_CONTAINER", "1");
    cluster.enforce_policies(false);
    let refusal = complaint(&installation);
    assert!(
        refusal.contains("a sandbox reached this worker"),
        "{refusal}"
    );
    cluster.enforce_policies(true);

    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let post = async |number: u8| {
        let alert = flagged("sqli", &format!("{number} OR 1=1")).alert();
        gateway.post(&connector, &alert).await.job_ids().remove(0)
    };
    gateway
        .job_when(&post(0).await, "/verdict", REPRODUCED)
        .await;

    let refuse_api = "OUTPUT --protocol tcp --dport 6443 --jump REJECT --reject-with tcp-reset";
    let outages = [
        ("touch lax".to_owned(), "rm lax".to_owned()),
        (
            format!("iptables --insert {refuse_api}"),
            format!("iptables --delete {refuse_api}"),
        ),
    ];
    for (number, (begin, end)) in (1..).zip(outages) {
        cluster.shell(&begin);
        let job = post(number).await;
        eventually("the gateway is not ready", async || {
            send(gateway.request(Method::GET, "/readyz")).await.status == 503
        })
        .await;
        assert_eq!(gateway.job(&job).await["verdict"], json!(null), "{begin}");
        cluster.shell(&end);
        gateway.job_when(&job, "/verdict", REPRODUCED).await;
    }
    gateway.stop();
}
