//! The chart, installed as docs/kubernetes.md says.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::cluster::{CHART, Cluster, NODE};
use crate::support::cases::flagged;
use crate::support::http::{client, send, signed};
use crate::support::needs::{self, docker};
use crate::support::product::EXECUTABLE;
use crate::support::{REPRODUCED, eventually};

const BASE_IMAGE: &str = "sentinelsandbox-test-small-base";
const IMAGE: &str = "sentinelsandbox-test-gateway:1";
/// It is in every alert, and so must be in none of the node's files.
const MARKER: &str = "planted_in_an_alert";
const IN_GATEWAY: &str = "kubectl exec --namespace soc deployment/soc-gateway -- sentinelsandbox";

struct Release {
    cluster: Cluster,
    /// The address of the gateways' service.
    url: String,
    secret: String,
    token: String,
}

impl Release {
    async fn install() -> Option<Self> {
        let has_base = docker(&["image", "inspect", BASE_IMAGE]).is_some();
        needs::has("the small base, which tests/run --full makes", has_base).then_some(())?;
        let cluster = Cluster::start().await?;
        let sandbox_image = cluster.sandbox_image(&[]);
        cluster.shell(&format!(
            "install -D --strip {EXECUTABLE} context/sentinelsandbox
            cp {CHART}/../Dockerfile context
            docker build --quiet --network none --build-arg BUILDER={BASE_IMAGE} \
                --build-arg BASE={BASE_IMAGE} --tag {IMAGE} context
            docker save --output gateway.tar {IMAGE}
            docker rmi {IMAGE}"
        ));
        cluster.import("gateway.tar");
        // The node has two cores for all of it.
        let small = json!({"requests": {"cpu": "10m"}});
        let values = json!({
            "image": IMAGE,
            "settings": "[policy]\ndeadline_ms = 30000",
            "gateway": {"resources": small},
            "worker": {"resources": small, "replays": 2, "autoscaling": {"enabled": true}},
            "sandbox": {"image": sandbox_image, "warm": 1},
            "ingress": {"enabled": true, "host": "soc.example"},
        });
        cluster.shell(&format!(
            "kubectl create namespace soc
            kubectl label namespace soc pod-security.kubernetes.io/enforce=restricted
            kubectl create secret generic sentinelsandbox --namespace soc \
                --from-literal keys=$(openssl rand -base64 32) \
                --from-literal database-url=postgres://tests@{NODE}/postgres
            echo '{values}' >values.json
            helm install soc {CHART} --namespace soc --values values.json --wait --timeout 2m"
        ));
        let address = "kubectl get service soc --namespace soc --output jsonpath={.spec.clusterIP}";
        let connector =
            format!("{IN_GATEWAY} connector add waf --kind generic --rate-limit 0 --json");
        Some(Self {
            url: format!("http://{}:8080", cluster.shell(address)),
            secret: cluster.shell(&format!("{connector} | jq -r .secret")),
            token: cluster.shell(&format!("{IN_GATEWAY} token create test --role admin")),
            cluster,
        })
    }

    /// Sends an attack as a SIEM does, again and again until it is accepted, and returns its job.
    async fn accepted(&self, number: usize) -> String {
        let alert = flagged("sqli", &format!("{number} OR '{MARKER}'>''")).alert();
        let mut job = Value::Null;
        eventually("it is accepted", async || {
            let request = client().post(format!("{}/v1/webhooks/waf", self.url));
            let request = signed(
                request.timeout(Duration::from_secs(3)),
                &self.secret,
                &alert.to_string(),
            );
            if let Ok(answer) = request.send().await
                && let Ok(body) = answer.bytes().await
            {
                job = serde_json::from_slice::<Value>(&body).unwrap()["jobs"][0]["id"].take();
            }
            job.is_string()
        })
        .await;
        job.as_str().unwrap().to_owned()
    }

    async fn get(&self, path: &str) -> Value {
        let request = client().get(format!("{}{path}", self.url));
        send(request.bearer_auth(&self.token)).await.body
    }

    /// Sends alerts for as long as a shell line runs, and returns their jobs.
    async fn under_load(&self, next: &Cell<usize>, line: &str) -> Vec<String> {
        let mut command = tokio::process::Command::new("bash");
        command
            .args(["-ec", line])
            .current_dir(self.cluster.path(""));
        let mut running = command.env("KUBECONFIG", "kubeconfig").spawn().unwrap();
        let mut jobs = Vec::new();
        while running.try_wait().unwrap().is_none() {
            jobs.push(self.accepted(next.replace(next.get() + 1)).await);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        assert!(running.wait().await.unwrap().success(), "{line}");
        jobs
    }

    fn may(&self, account: &str, action: &str) -> bool {
        let question =
            format!("kubectl auth can-i --as system:serviceaccount:soc:{account} {action} || true");
        self.cluster.shell(&question) == "yes"
    }
}

/// A line that ends one of a part's pods with SIGKILL.
fn kill_one(part: &str) -> String {
    format!(
        "id=$(kubectl get pods --namespace soc --selector app.kubernetes.io/component={part} \
            --output jsonpath='{{.items[0].status.containerStatuses[0].containerID}}')
        ctr --address $PWD/containerd.sock --namespace k8s.io tasks kill --signal KILL ${{id#*//}}"
    )
}

#[tokio::test]
#[ignore = "slow"]
async fn the_chart_gives_verdicts_from_pods_and_loses_nothing_to_kills_or_an_upgrade() {
    let Some(release) = Release::install().await else {
        return;
    };
    let cluster = &release.cluster;
    let first = format!("/v1/jobs/{}", release.accepted(0).await);
    eventually("it is judged", async || {
        release.get(&first).await["verdict"] == REPRODUCED
    })
    .await;
    assert_eq!(release.get(&first).await["isolation"], "kubernetes");
    assert!(release.get(&first).await.to_string().contains(MARKER));
    cluster.shell(
        "kubectl logs --namespace soc deployment/soc-gateway | grep http://soc.example/welcome",
    );
    cluster.shell("kubectl exec --namespace soc deployment/soc-worker -- sentinelsandbox doctor");

    assert!(release.may("soc-worker", "create pods --namespace soc-sandboxes"));
    assert!(!release.may("soc-worker", "create pods --namespace soc"));
    assert!(!release.may("soc-worker", "get secrets --namespace soc-sandboxes"));
    assert!(!release.may("default", "create pods --namespace soc-sandboxes"));

    let settled = "kubectl rollout status --namespace soc deployment/soc-gateway deployment/soc-worker >/dev/null";
    let kills = format!(
        "sleep 2; {}; sleep 2; {}; sleep 8; {settled}",
        kill_one("worker"),
        kill_one("gateway")
    );
    let upgrade = format!(
        "helm upgrade soc {CHART} --namespace soc --values values.json \
         --set settings='policy.deadline_ms = 29000' >/dev/null; {settled}"
    );
    let next = Cell::new(1);
    let mut jobs = BTreeSet::from_iter(release.under_load(&next, &kills).await);
    // The node drops a pod's log with the pod, so this looks before the upgrade does that.
    let logs = cluster.shell("find var/log/pods -name '*.log' -exec cat {} +");
    assert!(logs.contains("listening on") && !logs.contains(MARKER));
    let of_old_workers = cluster.sandboxes();
    jobs.extend(release.under_load(&next, &upgrade).await);

    let sent = next.get();
    assert_eq!(jobs.len() + 1, sent);
    let count = |rows: &str| {
        cluster.shell(&format!(
            "psql -Atc \"SELECT count(*) FROM {rows}\" $(<database-url)"
        ))
    };
    eventually("all are judged", async || {
        count("jobs WHERE state <> 'done'") == "0"
    })
    .await;
    assert_eq!(count("jobs"), sent.to_string());
    assert_eq!(
        release.get("/v1/overview").await["totals"]["reproduced"],
        sent
    );
    assert_eq!(release.get("/v1/audit/verification").await["ok"], true);

    eventually("the old workers' pods are gone", async || {
        let left = cluster.sandboxes();
        !of_old_workers.iter().any(|pod| left.contains(pod))
    })
    .await;
    cluster.shell("kubectl delete deployment --namespace soc soc-worker");
    eventually("no pod is left", async || cluster.sandboxes().is_empty()).await;
}

#[test]
#[ignore = "slow"]
fn wrong_values_are_named() {
    if !needs::program("helm", "version") {
        return;
    }
    for (value, cause) in [
        ("image=", "/image"),
        ("worker.replica=3", "replica"),
        ("sandbox.nodes={pool}", "/sandbox/nodes"),
        ("sandbox.namespace=soc", "must differ"),
        ("ingress.enabled=true", "ingress.host"),
    ] {
        let output = Command::new("helm")
            .args(["template", "soc", CHART, "--namespace", "soc"])
            .args(["--set", "image=a,sandbox.image=b", "--set", value])
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && said.contains(cause),
            "{value}: {said}"
        );
    }
}
