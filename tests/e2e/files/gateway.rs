//! Files as jobs of a running gateway, and the evidence for its verdicts.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Method, RequestBuilder};
use sea_orm::ConnectionTrait;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::dynamic::{under_gvisor, watched_program};
use super::samples::{self, PICKLE, WEB_SHELL};
use super::{FINDINGS, NO_FINDINGS, installation, listed, patient, shell, write};
use crate::console::first_admin;
use crate::support::cases::flagged;
use crate::support::chromium::Chromium;
use crate::support::http::{Answer, send};
use crate::support::postgres::Postgres;
use crate::support::product::{Installation, Server};
use crate::support::{REPRODUCED, eventually, needs};
use crate::vendors::Service;
use crate::vendors::splunk::Collector;

const FORM: &str = "multipart/form-data; boundary=edge-7f3a9c";

fn form(fields: &[(&str, &str)], name: &str, content: &[u8]) -> Vec<u8> {
    let part = |head: String, value: &[u8]| {
        [
            format!("--edge-7f3a9c\r\nContent-Disposition: form-data; {head}\r\n\r\n").as_bytes(),
            value,
            b"\r\n",
        ]
        .concat()
    };
    let fields = fields
        .iter()
        .flat_map(|(key, value)| part(format!("name=\"{key}\""), value.as_bytes()));
    part(format!("name=\"file\"; filename=\"{name}\""), content)
        .into_iter()
        .chain(fields)
        .chain(*b"--edge-7f3a9c--\r\n")
        .collect()
}

async fn upload(request: RequestBuilder, form: Vec<u8>) -> Answer {
    send(request.header("content-type", FORM).body(form)).await
}

/// Waits for the job that a 202 announces.
async fn finished(gateway: &Server, accepted: Answer) -> String {
    assert_eq!(accepted.status, 202, "{}", accepted.body);
    let id = accepted.body["id"].as_str().unwrap();
    gateway.job_when(id, "/state", "done").await;
    id.to_owned()
}

pub async fn analysed(
    gateway: &Server,
    fields: &[(&str, &str)],
    name: &str,
    content: &[u8],
) -> String {
    let form = form(&[fields, &[("consent", "Case 7")]].concat(), name, content);
    finished(
        gateway,
        upload(gateway.as_admin(Method::POST, "/v1/files"), form).await,
    )
    .await
}

pub async fn get(gateway: &Server, path: &str) -> Value {
    send(gateway.as_admin(Method::GET, path)).await.body
}

async fn download(request: RequestBuilder) -> Vec<u8> {
    request
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap()
        .bytes()
        .await
        .unwrap()
        .into()
}

fn raw(gateway: &Server, job: &str, name: &str) -> RequestBuilder {
    gateway
        .as_admin(Method::POST, &format!("/v1/jobs/{job}/artifacts/{name}"))
        .body(r#"{"reason": "for the case"}"#)
}

pub async fn moment(gateway: &Server, job: &str, action: &str) -> Value {
    let timeline = get(gateway, &format!("/v1/jobs/{job}/timeline")).await;
    timeline["timeline"]
        .as_array()
        .unwrap()
        .iter()
        .find(|moment| moment["action"] == action)
        .cloned()
        .unwrap_or_default()
}

/// Downloads a job's bundle and these raw artifacts, and returns what `evidence verify` says of them.
pub async fn verified(
    installation: &Installation,
    gateway: &Server,
    job: &str,
    raws: &[&str],
) -> String {
    write(
        installation,
        "bundle.zip",
        download(gateway.as_admin(Method::GET, &format!("/v1/jobs/{job}/evidence"))).await,
    );
    write(
        installation,
        "key.pub",
        installation.output(&["evidence", "key"], ""),
    );
    let mut command = vec!["evidence", "verify", "bundle.zip", "--key", "key.pub"];
    for name in raws {
        write(installation, name, download(raw(gateway, job, name)).await);
        command.extend(["--with", name]);
    }
    let printed = installation.output(&command, "");
    let in_the_trail = moment(gateway, job, "verdict_reached").await["detail"]["evidence"].clone();
    assert!(printed.ends_with(&format!("Statement: {}\n", in_the_trail.as_str().unwrap())));
    printed
}

async fn from_upload_to_connector(installation: Installation) {
    let hec = Service::start(Collector::default()).await;
    hec.connect(&installation, "splunk");
    let gateway = installation.serve();
    // Random bytes do not compress, so the file spans several chunks.
    let padding: Vec<u8> = (0..10_000_u32)
        .flat_map(|n| Sha256::digest(n.to_be_bytes()))
        .collect();
    let parcel = samples::encrypted_zip(
        "PLANTED",
        &[("p.zip", &samples::parcel()), ("padding", &padding)],
    );
    let job = analysed(
        &gateway,
        &[("connector", "splunk"), ("password", "PLANTED")],
        "<b>PLANTED.zip",
        &parcel,
    )
    .await;

    let Value::Object(shown) = get(&gateway, &format!("/v1/jobs/{job}/report")).await else {
        panic!("no report")
    };
    let sha256 = hex::encode(Sha256::digest(&parcel));
    assert_eq!(
        [
            &shown["file"]["sha256"],
            &shown["file"]["consent"],
            &shown["report"]["verdict"]
        ],
        [&sha256, "Case 7", FINDINGS]
    );
    assert!(
        shown["file"]["submitter"]
            .as_str()
            .unwrap()
            .starts_with("token:")
    );
    assert_eq!(listed(&shown["report"], "findings").len(), 4);

    gateway.job_when(&job, "/delivery/state", "delivered").await;
    let [event] = hec.stand_in.shown().try_into().unwrap();
    assert!(
        event.contains(FINDINGS) && event.contains(&sha256) && !event.contains("PLANTED"),
        "{event}"
    );
    let page =
        String::from_utf8(download(gateway.as_admin(Method::GET, &format!("/jobs/{job}"))).await)
            .unwrap();
    assert!(
        page.contains("Sub AutoOpen()")
            && page.contains("Signed bundle")
            && !page.contains("<b>PLANTED")
    );

    let printed = verified(&installation, &gateway, &job, &["input"]).await;
    assert!(
        printed.contains("Verified: verdict.json, report.json, indicators.stix.json, input"),
        "{printed}"
    );
    assert_eq!(fs::read(installation.path("input")).unwrap(), parcel);
    assert_eq!(
        moment(&gateway, &job, "raw_downloaded").await["reason"],
        "for the case"
    );
    assert!(
        !(installation.output(&["audit", "export"], "") + &installation.log()).contains("PLANTED")
    );

    let retention = gateway
        .as_admin(Method::PATCH, "/v1/retention")
        .body(r#"{"raw": "0s"}"#);
    assert_eq!(send(retention).await.status, 200);
    send(gateway.as_admin(Method::POST, "/v1/retention/sweep")).await;
    assert_eq!(send(raw(&gateway, &job, "input")).await.status, 409);
    verified(&installation, &gateway, &job, &[]).await;
    installation.output(&["audit", "verify"], "");
}

#[tokio::test]
async fn an_archive_goes_from_upload_to_a_signed_report_and_a_verdict_at_the_connector() {
    from_upload_to_connector(installation()).await;
}

#[tokio::test]
async fn so_it_does_on_postgresql() {
    let Some(postgres) = Postgres::start() else {
        return;
    };
    from_upload_to_connector(patient(postgres.installation())).await;
}

#[tokio::test]
async fn cosign_and_our_own_command_accept_an_alert_s_evidence_and_refuse_an_altered_one() {
    if !(needs::program("cosign", "version") && needs::program("unzip", "-v")) {
        return;
    }
    let installation = installation();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let job = gateway
        .post(&connector, &flagged("sqli", "1 OR 1=1").alert())
        .await
        .job_ids()
        .remove(0);
    gateway.job_when(&job, "/state", "done").await;
    assert!(
        verified(&installation, &gateway, &job, &["input"])
            .await
            .contains(REPRODUCED)
    );

    let folder = installation.path("");
    shell(&folder, "unzip bundle.zip");
    let read = |name: &str| fs::read_to_string(installation.path(name)).unwrap();
    let (envelope, verdict) = (read("evidence.dsse.json"), read("verdict.json"));
    let accepted_by = |envelope: &str, verdict: &str| {
        write(&installation, "evidence.dsse.json", envelope);
        write(&installation, "verdict.json", verdict);
        let members = [
            ("evidence.dsse.json", envelope.as_bytes()),
            ("verdict.json", verdict.as_bytes()),
        ];
        write(&installation, "bundle.zip", samples::zip(&members));
        let cosign = "HOME=$PWD cosign verify-blob-attestation --key key.pub --signature evidence.dsse.json \
            --type urn:sentinelsandbox:evidence:v1 --insecure-ignore-tlog verdict.json && echo yes || true";
        let ours = installation.run(
            &["evidence", "verify", "bundle.zip", "--key", "key.pub"],
            "",
        );
        [shell(&folder, cosign) == "yes\n", ours.status.success()]
    };
    assert_eq!(accepted_by(&envelope, &verdict), [true; 2]);
    let forged = verdict.replace(REPRODUCED, "INCONCLUSIVE");
    assert_eq!(accepted_by(&envelope, &forged), [false; 2]);

    // The forger mends the statement too, but cannot sign it.
    let mut mended: Value = serde_json::from_str(&envelope).unwrap();
    let statement = String::from_utf8(
        BASE64_STANDARD
            .decode(mended["payload"].as_str().unwrap())
            .unwrap(),
    )
    .unwrap();
    let [before, after] = [&verdict, &forged].map(|text| hex::encode(Sha256::digest(text)));
    mended["payload"] = BASE64_STANDARD
        .encode(statement.replace(&before, &after))
        .into();
    assert_eq!(accepted_by(&mended.to_string(), &forged), [false; 2]);
}

#[tokio::test]
async fn a_file_is_sealed_at_rest_and_a_refused_or_purged_one_leaves_no_bytes() {
    let installation = installation().with("SENTINEL_FILES__LIMITS__FILE_BYTES", "400000");
    let gateway = installation.serve();
    let post = || gateway.as_admin(Method::POST, "/v1/files");
    let consent = [("consent", "Case 7")];
    let content = [b"PLANT".as_slice(), &[b' '; 300_000]].concat();
    let mut cut = form(&consent, "f", &content);
    cut.truncate(200_000);
    let viewer = gateway
        .request(Method::POST, "/v1/files")
        .bearer_auth(installation.token("viewer"));
    let refusals = [
        (post(), form(&consent, "f", &[0; 400_001]), 413),
        (post(), form(&[], "f", &content), 400),
        (
            post(),
            form(&[consent[0], ("connector", "none")], "f", &content),
            404,
        ),
        (post(), cut, 400),
        (viewer, form(&consent, "f", b""), 403),
    ];
    for (request, form, status) in refusals {
        assert_eq!(upload(request, form).await.status, status);
    }
    let database = sea_orm::Database::connect(format!(
        "sqlite://{}",
        installation.path("data/sentinelsandbox.db").display()
    ))
    .await
    .unwrap();
    let raw_chunks = async || {
        let count = sea_orm::Statement::from_string(
            sea_orm::DbBackend::Sqlite,
            "SELECT count(*) FROM chunks WHERE is_raw",
        );
        database
            .query_one_raw(count)
            .await
            .unwrap()
            .unwrap()
            .try_get_by_index::<i64>(0)
            .unwrap()
    };
    assert_eq!(raw_chunks().await, 0);

    let job = analysed(&gateway, &[], "f", &content).await;
    assert_eq!(
        (
            gateway.job(&job).await["verdict"].as_str(),
            raw_chunks().await
        ),
        (Some(NO_FINDINGS), 3)
    );
    assert_eq!(
        shell(&installation.path("data"), "grep -rl PLANT . || true"),
        ""
    );
    assert_eq!(
        send(gateway.as_admin(Method::POST, &format!("/v1/jobs/{job}/run")))
            .await
            .status,
        409
    );
    let as_viewer = gateway
        .request(Method::POST, &format!("/v1/jobs/{job}/artifacts/input"))
        .bearer_auth(installation.token("viewer"));
    assert_eq!(
        send(as_viewer.body(r#"{"reason": "curious"}"#))
            .await
            .status,
        403
    );

    installation.output(&["keys", "rotate"], "");
    shell(&installation.path("data"), "sed -i 1d keys");
    gateway.stop();
    let gateway = installation.serve();
    write(
        &installation,
        "data/rules/new.yar",
        "rule planted { strings: $a = \"PLANT\" condition: $a }",
    );
    let again = finished(
        &gateway,
        send(gateway.as_admin(Method::POST, &format!("/v1/jobs/{job}/replay"))).await,
    )
    .await;
    assert_eq!(gateway.job(&again).await["reason"], "rule_match");

    database
        .execute_unprepared("DELETE FROM chunks WHERE id LIKE '%/input/00000002'")
        .await
        .unwrap();
    let damaged = finished(
        &gateway,
        send(gateway.as_admin(Method::POST, &format!("/v1/jobs/{job}/replay"))).await,
    )
    .await;
    assert_eq!(gateway.job(&damaged).await["verdict"], "SANDBOX_ERROR");

    send(
        gateway
            .as_admin(Method::PATCH, "/v1/retention")
            .body(r#"{"raw": "0s"}"#),
    )
    .await;
    send(gateway.as_admin(Method::POST, "/v1/retention/sweep")).await;
    assert_eq!(raw_chunks().await, 0);
}

#[tokio::test]
async fn files_in_an_alert_become_jobs_and_only_one_that_needs_an_analyst_is_delivered() {
    let installation = installation();
    let hec = Service::start(Collector::default()).await;
    let connector = installation.add_connector("waf", "generic", &[]);
    installation.set(
        "waf",
        &json!({"destination": hec.stand_in.destination(&hec.server.uri())}),
    );
    let gateway = installation.serve();
    for (content, verdict, is_delivered) in [
        (WEB_SHELL, FINDINGS, true),
        (b"Lunch is at noon", NO_FINDINGS, false),
    ] {
        let body = String::from_utf8(form(&[], "notes", content)).unwrap();
        let request = json!({"method": "POST", "path": "/upload", "headers": [["Content-Type", FORM]], "body": body});
        let carrier = gateway
            .post(&connector, &json!({"id": "a", "request": request}))
            .await
            .job_ids()
            .remove(0);
        gateway.job_when(&carrier, "/state", "done").await;
        let found = moment(&gateway, &carrier, "file_found").await;
        let job = gateway
            .job_when(found["detail"]["job"].as_str().unwrap(), "/state", "done")
            .await;
        assert_eq!(
            (job["verdict"].as_str(), job["delivery"].is_object()),
            (Some(verdict), is_delivered)
        );
        assert_eq!(job["alert"]["id"], hex::encode(Sha256::digest(content)));
    }
    eventually("both alerts and one file are shown", async || {
        hec.stand_in.shown().len() == 3
    })
    .await;
}

#[tokio::test]
async fn in_a_browser_a_file_goes_from_the_form_to_its_report_and_its_name_stays_text() {
    let Some(browser) = Chromium::start().await else {
        return;
    };
    let installation = installation();
    let mut gateway = installation.serve();
    first_admin(&browser, &mut gateway).await;
    write(&installation, "<i>p.zip", samples::parcel());

    browser.click("nav [href='/submit']").await;
    browser
        .find("[name=file]")
        .await
        .send_keys(installation.path("<i>p.zip").to_str().unwrap())
        .await
        .unwrap();
    browser.fill("[name=consent]", "<b>Case 7").await;
    browser.click("[data-multipart] button").await;
    browser.sees("#finding", "AutoOpen in VBA/Module1").await;
    browser.sees("#finding", "<i>p.zip!model.pkl").await;
    browser.sees("#facts", "<b>Case 7").await;

    browser.click("#raw summary").await;
    browser.fill("#raw [name=reason]", "for the lab").await;
    browser.click("#raw button").await;
    browser.sees("#raw output", "-input").await;
    browser.sees("#facts", "for the lab").await;
}

#[tokio::test]
async fn an_accepted_file_outlives_a_killed_gateway() {
    let installation = installation();
    let killed = installation.serve();
    let accepted = upload(
        killed.as_admin(Method::POST, "/v1/files"),
        form(&[("consent", "Case 7")], "m", PICKLE),
    )
    .await;
    drop(killed);
    let gateway = installation.serve();
    assert_eq!(
        gateway.job(&finished(&gateway, accepted).await).await["reason"],
        "pickle_runs_code"
    );
}

#[tokio::test]
#[ignore = "slow"]
async fn an_analyst_runs_a_file_twice_and_its_capture_is_signed() {
    let Some((_engine, installation)) = under_gvisor(needs::minimal_tag()).await else {
        return;
    };
    let gateway = installation.serve();
    let mut job = analysed(&gateway, &[], "watched", &watched_program(&installation)).await;
    assert_eq!(
        get(&gateway, &format!("/v1/jobs/{job}/report")).await["report"]["run"],
        Value::Null
    );
    for action in ["run", "replay"] {
        job = finished(
            &gateway,
            send(gateway.as_admin(Method::POST, &format!("/v1/jobs/{job}/{action}"))).await,
        )
        .await;
        assert_eq!(gateway.job(&job).await["reason"], "mount_attempt");
    }
    let printed = verified(
        &installation,
        &gateway,
        &job,
        &["capture.pcap", "console.log"],
    )
    .await;
    assert!(printed.contains("capture.pcap, console.log"), "{printed}");
    gateway.stop();
}
