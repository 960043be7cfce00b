//! Onlookers spare the database. One that is silent or full says so, and one that has been outgrown
//! can be moved.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::io::InspectReader;

use super::{attack, complaint, with_query};
use crate::support::http::send;
use crate::support::postgres::Postgres;
use crate::support::product::{EXECUTABLE, Installation};
use crate::support::{REPRODUCED, eventually, needs};

/// Passes bytes to a port. Each change of `failovers` silences the connections that are open then.
async fn relay(listener: TcpListener, port: u16, failovers: watch::Sender<()>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let mut failover = failovers.subscribe();
        tokio::spawn(async move {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            tokio::select! {
                _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
                _ = failover.changed() => std::future::pending().await,
            }
        });
    }
}

/// Passes bytes to a port, and counts the times that a client speaks: at least once for each query.
async fn counting_relay(listener: TcpListener, port: u16, turns: Arc<AtomicUsize>) {
    while let Ok((client, _)) = listener.accept().await {
        let turns = turns.clone();
        tokio::spawn(async move {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            let (from_client, to_client) = client.into_split();
            let count = |_: &[u8]| {
                turns.fetch_add(1, Ordering::Relaxed);
            };
            let mut client = tokio::io::join(InspectReader::new(from_client, count), to_client);
            let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
        });
    }
}

/// An installation that dials a listener for its database, and the database's real port.
async fn behind_a_relay(postgres: &Postgres) -> (Installation, TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut url = url::Url::parse(&postgres.url).unwrap();
    let port = url.port().unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port()))
        .unwrap();
    let installation = postgres
        .installation()
        .with("SENTINEL_DATABASE_URL", url.as_str());
    (installation, listener, port)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn scrapes_and_event_streams_make_no_query_each() {
    const SCRAPES: usize = 300;
    const STREAMS: usize = 200;
    const EVENTS: usize = 3;
    let Some(postgres) = Postgres::start() else {
        return;
    };
    let (installation, listener, port) = behind_a_relay(&postgres).await;
    let turns = Arc::new(AtomicUsize::new(0));
    tokio::spawn(counting_relay(listener, port, turns.clone()));
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.start(&[], &["serve", "--no-worker"]);

    let scrapes = Vec::from_iter((0..SCRAPES).map(|_| gateway.request(Method::GET, "/metrics")));
    turns.store(0, Ordering::Relaxed);
    for answer in join_all(scrapes.into_iter().map(send)).await {
        assert_eq!(answer.status, 200);
    }
    let for_scrapes = turns.load(Ordering::Relaxed);

    let ids = gateway
        .post(&connector, &(0..EVENTS).map(attack).collect())
        .await
        .job_ids();
    let mut streams = Vec::new();
    for _ in 0..STREAMS {
        let stream = gateway.as_admin(Method::GET, "/v1/events").send().await;
        streams.push(stream.unwrap());
    }
    turns.store(0, Ordering::Relaxed);
    for id in ids {
        let hold = gateway.as_admin(Method::PUT, &format!("/v1/jobs/{id}/hold"));
        assert_eq!(send(hold.body(r#"{"held": true}"#)).await.status, 200);
        for stream in &mut streams {
            let mut seen = String::new();
            while !seen.contains(&id) {
                seen += &String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap());
            }
        }
    }
    let for_streams = turns.load(Ordering::Relaxed);
    println!("{for_scrapes} for the scrapes, {for_streams} for the streams");
    assert!(for_scrapes < SCRAPES && for_streams < STREAMS * EVENTS);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn when_postgresql_s_connections_go_silent_every_webhook_is_answered_and_work_goes_on() {
    let Some(postgres) = Postgres::start() else {
        return;
    };
    let (installation, listener, port) = behind_a_relay(&postgres).await;
    let failovers = watch::Sender::new(());
    tokio::spawn(relay(listener, port, failovers.clone()));
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();

    let mut accepted = Vec::new();
    for number in 0..12 {
        if number == 6 {
            failovers.send_replace(());
        }
        let alert = attack(number);
        let answer = tokio::time::timeout(
            std::time::Duration::from_secs(60),
            gateway.post(&connector, &alert),
        );
        let answer = answer.await.expect("a webhook hung");
        match answer.status {
            202 => accepted.extend(answer.job_ids()),
            status => assert!(status == 503 && number >= 6, "{status}"),
        }
    }
    assert!(accepted.len() > 6, "it did not recover");
    for id in accepted {
        gateway.job_when(&id, "/verdict", REPRODUCED).await;
    }
}

#[tokio::test]
async fn a_full_disk_shows_everywhere_and_the_sweep_still_frees_it() {
    let unshare = ["unshare", "--user", "--map-root-user", "--mount"];
    let trial = Command::new("unshare")
        .args(&unshare[1..])
        .arg("true")
        .status();
    if !needs::has(
        "user namespaces",
        trial.is_ok_and(|status| status.success()),
    ) {
        return;
    }
    let installation = Installation::embedded().with("SENTINEL_POLICY__MAX_ALERT_BYTES", "1000");
    let connector = installation.add_connector("waf", "generic", &[]);
    let token = installation.token("admin");
    // The data folder moves to a small disk that only the gateway sees.
    let script = "cp -a data seed && rm -f seed/reserve && mount -t tmpfs -o size=64m none data \
        && cp -a seed/. data && exec \"$@\"";
    let wrapper = [&unshare[..], &["bash", "-c", script, "-"]].concat();
    let gateway = installation.start(&wrapper, &["serve"]);
    let process = gateway.process_id().to_string();
    let on_that_disk = |arguments: &[&str]| {
        let mut command = Command::new("nsenter");
        command.args([
            "--target",
            &process,
            "--user",
            "--mount",
            "--preserve-credentials",
            EXECUTABLE,
        ]);
        let data = installation.path("data");
        let command = command.args(arguments).arg("--data-dir").arg(data);
        command
            .env("SENTINEL_BACKEND", "embedded")
            .output()
            .unwrap()
    };
    let get = async |path: &str| send(gateway.request(Method::GET, path).bearer_auth(&token)).await;

    for number in 0..30 {
        let bulky = with_query(&number.to_string(), &"q".repeat(400_000));
        let id = gateway.post(&connector, &bulky).await.job_ids().remove(0);
        let job = format!("/v1/jobs/{id}");
        eventually("it is judged", async || {
            get(&job).await.body["state"] == "done"
        })
        .await;
    }
    let mut other = File::create(format!("/proc/{process}/cwd/data/another-program")).unwrap();
    while other.write_all(&[1; 4096]).is_ok() {}

    assert_eq!(gateway.post(&connector, &attack(0)).await.status, 503);
    let ready = get("/readyz").await;
    assert!(ready.status == 503 && ready.body["message"].as_str().unwrap().contains("disk"));
    let metrics = gateway
        .request(Method::GET, "/metrics")
        .send()
        .await
        .unwrap();
    assert!(metrics.text().await.unwrap().contains("database_up 0"));
    let doctor = String::from_utf8(on_that_disk(&["doctor"]).stdout).unwrap();
    assert!(
        doctor.contains("broken  the database") && doctor.contains("disk"),
        "{doctor}"
    );

    for arguments in [
        &["retention", "set", "--raw", "0s"][..],
        &["retention", "sweep"],
    ] {
        let output = on_that_disk(arguments);
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(get("/readyz").await.status, 200);
    assert_eq!(gateway.post(&connector, &attack(0)).await.status, 202);
}

#[tokio::test]
async fn an_installation_moves_to_postgresql_whole_and_its_old_database_takes_no_more() {
    let Some(postgres) = Postgres::start() else {
        return;
    };
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let judged = gateway
        .post(&connector, &(0..3).map(attack).collect())
        .await
        .job_ids();
    let mut before = Vec::new();
    for id in &judged {
        before.push(gateway.job_when(id, "/state", "done").await);
    }
    gateway.stop();
    let forgotten = installation.start(&[], &["serve", "--no-worker"]);
    let waiting = forgotten
        .post(&connector, &(3..603).map(attack).collect())
        .await
        .job_ids();
    assert!(complaint(&installation, &["database", "move"]).contains("set `database_url`"));

    let settings = installation.path("data/sentinelsandbox.toml");
    fs::write(&settings, format!("database_url = {}", json!(postgres.url))).unwrap();
    let said = installation.output(&["database", "move"], "");
    assert!(
        said.contains("603  alerts") && said.contains("audit trail is whole"),
        "{said}"
    );
    assert_eq!(forgotten.post(&connector, &attack(603)).await.status, 503);

    let gateway = installation.serve();
    for (id, job) in judged.iter().zip(before) {
        assert_eq!(gateway.job(id).await, job);
    }
    gateway.job_when(&waiting[0], "/verdict", REPRODUCED).await;
    assert_eq!(
        gateway.post(&connector, &attack(1)).await.job_ids(),
        judged[1..2]
    );
    installation.output(&["audit", "verify"], "");

    let another = Installation::embedded();
    another.add_connector("waf", "generic", &[]);
    let another = another.with("SENTINEL_DATABASE_URL", &postgres.url);
    assert!(complaint(&another, &["database", "move"]).contains("holds an installation"));
    fs::remove_file(settings).unwrap();
    assert!(complaint(&installation, &["connector", "list"]).contains("has moved to PostgreSQL"));
}
