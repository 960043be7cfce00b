//! Nothing that got a 202 is lost or judged twice: through a full disk, a database crash and killed processes.

use std::collections::BTreeSet;
use std::sync::RwLock;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use wiremock::matchers::method;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::http::{client, send, signed};
use crate::support::postgres::Postgres;
use crate::support::product::{Connector, Installation, Server};
use crate::support::{REPRODUCED, eventually, needs};

fn attack(id: usize) -> Value {
    json!({"id": id, "request": {"method": "GET", "path": "/p", "query": format!("q={}+OR+1=1", id % 97), "headers": [], "body": ""}})
}

#[tokio::test]
async fn a_full_disk_gets_503_and_loses_nothing_that_got_202() {
    let unshare = ["unshare", "--user", "--map-root-user", "--mount"];
    if !needs::has(
        "user namespaces",
        std::process::Command::new(unshare[0])
            .args(&unshare[1..])
            .arg("true")
            .status()
            .is_ok_and(|status| status.success()),
    ) {
        return;
    }
    let installation = Installation::embedded();
    let (connector, token) = (
        installation.add_connector("waf", "generic", &["--rate-limit", "0"]),
        installation.token("viewer"),
    );
    // The data folder moves to a small disk that only the gateway sees, and that ballast keeps nearly full.
    let script = "cp -a data seed && rm -f seed/reserve && mount -t tmpfs -o size=64m none data && cp -a seed/. data \
        && head -c 54m /dev/zero >data/ballast && exec \"$@\"";
    let gateway = installation.start(
        &[&unshare[..], &["bash", "-c", script, "-"]].concat(),
        &["serve"],
    );

    let mut accepted = Vec::new();
    let refusal = loop {
        let answer = gateway.post(&connector, &attack(accepted.len())).await;
        if answer.status != 202 {
            break answer;
        }
        accepted.extend(answer.job_ids());
    };
    assert!(
        refusal.status == 503
            && refusal.headers.contains_key("retry-after")
            && !accepted.is_empty()
    );

    std::fs::remove_file(format!("/proc/{}/cwd/data/ballast", gateway.process_id())).unwrap();
    accepted.extend(
        gateway
            .post(&connector, &attack(accepted.len()))
            .await
            .job_ids(),
    );
    let get = async |path: &str| {
        send(gateway.request(Method::GET, path).bearer_auth(&token))
            .await
            .body
    };
    for id in &accepted {
        eventually("it is judged", async || {
            get(&format!("/v1/jobs/{id}")).await["verdict"] == REPRODUCED
        })
        .await;
    }
    assert_eq!(
        get("/v1/overview").await["totals"]["reproduced"],
        accepted.len()
    );
    assert_eq!(get("/v1/audit/verification").await["ok"], true);
}

#[tokio::test]
async fn while_postgresql_is_down_the_answer_is_503_and_afterwards_every_gateway_sees_the_verdict()
{
    let Some(postgres) = Postgres::start() else {
        return;
    };
    let installation = postgres.installation();
    let connector = installation.add_connector("waf", "generic", &[]);
    let [first, second] = [(); 2].map(|()| installation.start(&[], &["serve", "--no-worker"]));
    let id = first.post(&connector, &attack(0)).await.job_ids().remove(0);
    assert_eq!(
        second.post(&connector, &attack(0)).await.job_ids(),
        [id.as_str()]
    );

    postgres.crash();
    let alert = attack(1);
    let (refused, ready) = tokio::join!(
        first.post(&connector, &alert),
        send(first.request(Method::GET, "/readyz"))
    );
    assert_eq!((refused.status, ready.status), (503, 503));
    postgres.recover();

    eventually("it is ready again", async || {
        send(second.as_admin(Method::GET, "/v1/me")).await.status == 200
    })
    .await;
    let follow = || second.as_admin(Method::GET, "/v1/events");
    let mut events = follow().send().await.unwrap();
    let worker = installation.start(&[], &["worker"]);
    let mut seen = String::new();
    eventually("the verdict is an event", async || {
        match events.chunk().await.unwrap() {
            Some(chunk) => seen += &String::from_utf8_lossy(&chunk),
            // A stream that has ended or was refused is opened again, as a client would.
            None => events = follow().header("last-event-id", 0).send().await.unwrap(),
        }
        seen.contains(&id) && seen.contains(REPRODUCED)
    })
    .await;
    assert_eq!(
        send(worker.as_admin(Method::GET, &format!("/v1/jobs/{id}")))
            .await
            .status,
        404,
        "a worker serves no API"
    );
    [first, second, worker].into_iter().for_each(Server::stop);
}

/// Sends as a SIEM does: to either gateway, again and again, until the answer is 202.
async fn send_until_accepted(
    urls: &RwLock<Vec<String>>,
    connector: &Connector,
    body: &str,
) -> Vec<String> {
    for attempt in 0..2000 {
        let url = urls.read().unwrap()[(attempt + body.len()) % 2].clone();
        if let Ok(response) = signed(
            client().post(format!("{url}{}", connector.path)),
            &connector.secret,
            body,
        )
        .send()
        .await
            && response.status() == 202
            && let Ok(bytes) = response.bytes().await
        {
            let answer: Value = serde_json::from_slice(&bytes).unwrap();
            return answer["jobs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|job| job["id"].as_str().unwrap().to_owned())
                .collect();
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("no gateway took the alerts");
}

async fn survives_chaos(alerts: usize, rounds: usize) {
    let Some(postgres) = Postgres::start() else {
        return;
    };
    let (installation, siem) = (postgres.installation(), MockServer::start().await);
    Mock::given(method("POST"))
        .respond_with(ResponseTemplate::new(204))
        .mount(&siem)
        .await;
    let connectors = ["a", "b", "c", "d"].map(|name| {
        let connector = installation.add_connector(name, "generic", &["--rate-limit", "0"]);
        installation
            .set(name, &json!({"destination": {"kind": "webhook", "url": siem.uri(), "secret": connector.secret}}));
        connector
    });
    let start = |place: usize| {
        installation.start(
            &[],
            if place < 2 {
                &["serve", "--no-worker"]
            } else {
                &["worker"]
            },
        )
    };
    let mut processes: Vec<_> = (0..5).map(start).collect();
    let urls = RwLock::new(vec![processes[0].url.clone(), processes[1].url.clone()]);

    let mut accepted = BTreeSet::new();
    for (round, ids) in Vec::from_iter(0..alerts)
        .chunks(alerts / rounds)
        .enumerate()
    {
        let senders = connectors
            .iter()
            .zip(ids.chunks(ids.len().div_ceil(4)))
            .map(async |(connector, ids)| {
                let mut jobs = Vec::new();
                for ids in ids.chunks(10) {
                    jobs.extend(
                        send_until_accepted(
                            &urls,
                            connector,
                            &Value::from_iter(ids.iter().copied().map(attack)).to_string(),
                        )
                        .await,
                    );
                }
                jobs
            });
        let chaos = async {
            tokio::time::sleep(Duration::from_millis(150 + 70 * round as u64)).await;
            tokio::task::block_in_place(|| {
                let victims = [round % 2, 2 + round % 3];
                victims
                    .into_iter()
                    .for_each(|victim| processes[victim].kill());
                if round % 3 == 1 {
                    postgres.crash();
                    postgres.recover();
                }
                victims
                    .into_iter()
                    .for_each(|victim| processes[victim] = start(victim));
            });
            urls.write().unwrap()[round % 2].clone_from(&processes[round % 2].url);
        };
        accepted.extend(
            tokio::join!(futures_util::future::join_all(senders), chaos)
                .0
                .into_iter()
                .flatten(),
        );
    }
    assert_eq!(accepted.len(), alerts);

    let delivered = || postgres.count("SELECT count(*) FROM deliveries WHERE state = 'delivered'");
    while let so_far = delivered()
        && so_far < alerts
    {
        tokio::time::sleep(Duration::from_secs(1)).await;
        eventually("more are delivered", async || delivered() > so_far).await;
    }
    for rows in [
        "jobs",
        "listings",
        "audit_entries WHERE action = 'verdict_reached'",
        "audit_entries WHERE action = 'delivered'",
        "verdicts WHERE judgement LIKE '%effect_observed%'",
    ] {
        assert_eq!(
            postgres.count(&format!("SELECT count(*) FROM {rows}")),
            alerts,
            "{rows}"
        );
    }
    assert_eq!(
        [
            postgres.count("SELECT sum(jobs) FROM tallies"),
            postgres.count("SELECT sum(backlog) FROM lanes")
        ],
        [alerts, 0]
    );
    // A verdict whose sender died before its reply comes again under the same id, by which a receiver drops it.
    let messages = siem.received_requests().await.unwrap();
    assert_eq!(
        BTreeSet::from_iter(
            messages
                .iter()
                .map(|message| message.headers["webhook-id"].to_str().unwrap().to_owned())
        ),
        accepted
    );
    assert!(
        messages.len() - alerts <= rounds * 2 * connectors.len(),
        "{} were sent again",
        messages.len() - alerts
    );
    installation.output(&["audit", "verify"], "");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_gateways_and_three_workers_lose_and_double_nothing_while_they_are_killed() {
    survives_chaos(400, 2).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "slow"]
async fn nor_do_they_with_twenty_thousand_alerts() {
    survives_chaos(20_000, 10).await;
}

#[tokio::test]
async fn a_flood_on_one_connector_ends_in_429_and_starves_no_other() {
    let installation = Installation::embedded()
        .with("SENTINEL_MAX_BACKLOG", "2000")
        .with("SENTINEL_REPLAYS", "1");
    let [flooded, quiet] =
        ["flooded", "quiet"].map(|name| installation.add_connector(name, "generic", &[]));
    let gateway = installation.start(&[], &["serve", "--no-worker"]);
    let flood = gateway
        .post(&flooded, &(0..2000).map(attack).collect())
        .await
        .job_ids();
    let refused = gateway.post(&flooded, &attack(2000)).await;
    assert_eq!(
        (refused.status, &refused.body["code"]),
        (429, &json!("backlog_full"))
    );
    let lone = gateway.post(&quiet, &attack(0)).await.job_ids().remove(0);

    let _worker = installation.start(&[], &["worker"]);
    let decided_at = async |id| {
        gateway.job_when(id, "/state", "done").await["decided_at"]
            .as_str()
            .unwrap()
            .parse::<chrono::DateTime<chrono::Utc>>()
            .unwrap()
    };
    assert!(decided_at(&lone).await < decided_at(&flood[600]).await);
}

#[tokio::test]
async fn an_alert_that_can_never_be_judged_is_set_aside_and_holds_up_no_other() {
    use sea_orm::ConnectionTrait;
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.start(&[], &["serve", "--no-worker"]);
    let ids = gateway
        .post(&connector, &(0..3).map(attack).collect())
        .await
        .job_ids();
    let database = sea_orm::Database::connect(format!(
        "sqlite:{}",
        installation.path("data/sentinelsandbox.db").display()
    ))
    .await
    .unwrap();
    let damage = format!(
        "UPDATE raw_alerts SET sealed_alert = substr(sealed_alert, 1, 40) WHERE id = '{}'",
        ids[0]
    );
    database
        .execute_unprepared(&format!(
            "{damage}; UPDATE jobs SET interruptions = 99 WHERE id = '{}'",
            ids[1]
        ))
        .await
        .unwrap();

    let _worker = installation.start(&[], &["worker"]);
    for (id, verdict) in ids
        .iter()
        .zip(["SANDBOX_ERROR", "SANDBOX_ERROR", REPRODUCED])
    {
        assert_eq!(
            gateway.job_when(id, "/state", "done").await["verdict"],
            verdict
        );
    }
}
