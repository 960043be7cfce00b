//! Runs with a memory dump or with egress, and their approval.

use reqwest::Method;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::dynamic::ENABLED;
use super::gateway::{analysed, get, moment, verified};
use super::machine::{secretive_program, with_machine};
use super::samples::SCRIPT;
use super::{installation, shell, write};
use crate::authentication::openssl;
use crate::console::first_admin;
use crate::support::chromium::Chromium;
use crate::support::http::{Answer, send};
use crate::support::nginx::Nginx;
use crate::support::product::{Installation, Server};
use crate::support::{eventually, needs};

const ONE_NAME: &str =
    "[[files.egress.allow]]\nname = 'allowed.test'\nports = [80]\nmethods = ['GET']";

/// It takes requests for deep runs. Its backend then refuses each run.
fn taking_requests() -> Installation {
    let installation = installation().with(ENABLED, "true");
    write(&installation, "data/sentinelsandbox.toml", ONE_NAME);
    installation
}

async fn post(gateway: &Server, token: &str, path: &str, body: Value) -> Answer {
    let request = gateway.request(Method::POST, path).bearer_auth(token);
    send(request.body(body.to_string())).await
}

/// Asks for a deep run, and returns the path of the request.
async fn ask(gateway: &Server, token: &str, job: &str, wish: &str) -> String {
    let body = json!({wish: true, "reason": "Case 7"});
    let asked = post(gateway, token, &format!("/v1/jobs/{job}/approvals"), body).await;
    assert_eq!(asked.status, 201, "{}", asked.body);
    format!("/v1/approvals/{}", asked.body["id"].as_str().unwrap())
}

/// Approves a request, and returns the id of its run.
async fn approve(gateway: &Server, request: &str, terms: Value) -> String {
    let approving = gateway.as_admin(Method::POST, &format!("{request}/approve"));
    let approved = send(approving.body(terms.to_string())).await;
    assert_eq!(approved.status, 200, "{}", approved.body);
    approved.body["run_id"].as_str().unwrap().to_owned()
}

/// Has a file run on approval, and returns the id of the run once it is done.
async fn run_deeply(
    installation: &Installation,
    gateway: &Server,
    file: &[u8],
    wish: &str,
) -> String {
    let job = analysed(gateway, &[], "sample", file).await;
    let request = ask(gateway, &installation.token("analyst"), &job, wish).await;
    let run = approve(gateway, &request, json!({})).await;
    gateway.job_when(&run, "/state", "done").await;
    run
}

#[tokio::test]
async fn only_an_admin_approves_and_only_once_and_each_step_is_audited() {
    let installation = taking_requests();
    let gateway = installation.serve();
    let [analyst, admin] = ["analyst", "admin"].map(|role| installation.token(role));
    let job = analysed(&gateway, &[], "s", SCRIPT).await;

    let for_a_dump = json!({"memory_dump": true, "reason": "Case 7"});
    let path = format!("/v1/jobs/{job}/approvals");
    let in_vain = post(&gateway, &analyst, &path, for_a_dump).await;
    assert!(in_vain.body.to_string().contains("files.dynamic.vm"));

    let request = ask(&gateway, &analyst, &job, "egress").await;
    let approving = format!("{request}/approve");
    assert_eq!(
        post(&gateway, &analyst, &approving, json!({})).await.status,
        403
    );
    let for_long = json!({"within": "2d"});
    assert_eq!(
        post(&gateway, &admin, &approving, for_long).await.status,
        400
    );
    let run = approve(&gateway, &request, json!({"within": "10m"})).await;
    assert_eq!(
        post(&gateway, &admin, &approving, json!({})).await.status,
        409
    );
    gateway.job_when(&run, "/state", "done").await;

    let denied = ask(&gateway, &analyst, &job, "egress").await;
    post(&gateway, &admin, &format!("{denied}/deny"), json!({})).await;
    let too_late = post(&gateway, &admin, &format!("{denied}/approve"), json!({})).await;
    assert_eq!(too_late.status, 409);

    let listed = &get(&gateway, "/v1/approvals").await["approvals"];
    assert_eq!(
        [&listed[0]["state"], &listed[1]["state"]],
        ["denied", "used"]
    );
    for action in ["deep_run_asked", "deep_run_approved", "deep_run_denied"] {
        assert!(moment(&gateway, &job, action).await.is_object(), "{action}");
    }
    assert!(moment(&gateway, &run, "deep_run_started").await.is_object());
}

#[tokio::test]
async fn a_file_is_not_purged_while_its_request_waits() {
    let installation = taking_requests();
    let gateway = installation.serve();
    let wanted = analysed(&gateway, &[], "s", SCRIPT).await;
    let other = analysed(&gateway, &[], "t", b"text").await;
    ask(&gateway, &installation.token("analyst"), &wanted, "egress").await;

    let installation = installation.with("SENTINEL_RAW_RETENTION", "1s");
    eventually("the other file is purged", async || {
        installation.output(&["retention", "sweep"], "");
        gateway.job(&other).await["raw_available"] == false
    })
    .await;
    assert_eq!(gateway.job(&wanted).await["raw_available"], true);
}

#[tokio::test]
async fn an_approval_that_has_expired_or_was_altered_starts_no_run() {
    let installation = taking_requests();
    let gateway = installation.serve();
    let job = analysed(&gateway, &[], "s", SCRIPT).await;
    gateway.stop();

    let gateway = installation.start(&[], &["serve", "--no-worker"]);
    let analyst = installation.token("analyst");
    let request = ask(&gateway, &analyst, &job, "egress").await;
    let altered = approve(&gateway, &request, json!({})).await;
    installation
        .run_sql("UPDATE approvals SET memory_dump = true")
        .await;
    let request = ask(&gateway, &analyst, &job, "egress").await;
    let expired = approve(&gateway, &request, json!({"within": "1s"})).await;
    eventually("the approval expires", async || {
        get(&gateway, "/v1/approvals").await["approvals"][0]["state"] == "expired"
    })
    .await;

    let _worker = installation.start(&[], &["worker"]);
    for run in [altered, expired] {
        let run = gateway.job_when(&run, "/state", "done").await;
        assert_eq!(
            [&run["verdict"], &run["reason"]],
            ["POLICY_REJECTED", "approval_lapsed"]
        );
    }
}

#[tokio::test]
async fn in_a_browser_a_deep_run_is_asked_for_and_approved_and_files_are_linked() {
    let Some(browser) = Chromium::start().await else {
        return;
    };
    let installation = taking_requests();
    let mut gateway = installation.serve();
    first_admin(&browser, &mut gateway).await;
    analysed(&gateway, &[], "<i>lure.txt", b"See http://shared.example/a").await;
    analysed(&gateway, &[], "other.txt", b"See http://apart.example/").await;
    let script = b"#!/bin/sh\ncurl http://shared.example/b";
    let job = analysed(&gateway, &[], "s", script).await;

    let shared = &get(&gateway, &format!("/v1/jobs/{job}/report")).await["shared"];
    assert_eq!(shared.as_array().unwrap().len(), 1, "{shared}");
    assert_eq!(shared[0]["value"], "shared.example");
    let page = format!("{}/jobs/{job}", gateway.url);
    browser.page.goto(&page).await.unwrap();
    browser.sees("#shared", "<i>lure.txt").await;

    browser.click("#deep summary").await;
    browser.click("#deep [name=egress]").await;
    browser.fill("#deep [name=reason]", "<b>Case 7").await;
    browser.click("#deep button").await;
    browser.sees("#approvals", "waits for an admin").await;
    browser.click("nav [href='/approvals']").await;
    browser
        .sees(".lead", "GET to allowed.test on port 80")
        .await;
    browser.sees("#approvals", "<b>Case 7").await;
    browser.click("#approvals .approve").await;
    browser.sees("#finding", "embedded").await;
}

#[tokio::test]
#[ignore = "slow"]
async fn an_approved_dump_is_in_the_signed_evidence_and_a_repeat_has_none() {
    let Some(installation) = with_machine() else {
        return;
    };
    let gateway = installation.serve();
    let program = secretive_program(&installation);
    let run = run_deeply(&installation, &gateway, &program, "memory_dump").await;
    let dump = ["memory.raw.gz", "memory-strings.txt"];
    let printed = verified(&installation, &gateway, &run, &dump).await;
    assert!(dump.iter().all(|name| printed.contains(name)), "{printed}");
    let report = get(&gateway, &format!("/v1/jobs/{run}/report")).await;
    assert!(report.to_string().contains("http://hidden.example/gate"));

    let repeat = send(gateway.as_admin(Method::POST, &format!("/v1/jobs/{run}/replay"))).await;
    let repeat = repeat.body["id"].as_str().unwrap();
    gateway.job_when(repeat, "/state", "done").await;
    let report = get(&gateway, &format!("/v1/jobs/{repeat}/report")).await;
    assert!(report["report"]["run"].is_object());
    assert!(!report.to_string().contains("hidden.example"));
    gateway.stop();
}

/// An HTTPS server for `allowed.test`, whose authority is in `ca.pem`.
async fn secure_server(installation: &Installation) -> Nginx {
    let new_key = "req -x509 -newkey rsa:2048 -nodes -keyout";
    openssl(
        installation,
        &format!("{new_key} ca.key -out ca.pem -subj /CN=Test"),
    );
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false";
    let name = "-subj /CN=allowed.test -addext subjectAltName=DNS:allowed.test";
    openssl(
        installation,
        &format!("{new_key} key.pem -out own.pem {signed} {name}"),
    );
    Nginx::secure(
        &installation.path("own.pem"),
        &installation.path("key.pem"),
        "TLSv1.3",
    )
    .await
}

#[tokio::test]
#[ignore = "slow"]
async fn an_allowed_name_is_fetched_and_every_other_attempt_is_refused_and_recorded() {
    let has_tools = needs::root() && needs::program("tshark", "--version") && Nginx::is_installed();
    let Some(installation) = with_machine().filter(|_| has_tools) else {
        return;
    };
    let server = MockServer::start().await;
    let answer = ResponseTemplate::new(200).set_body_string("second stage ");
    Mock::given(matchers::any())
        .respond_with(answer)
        .mount(&server)
        .await;
    let secure = secure_server(&installation).await;
    let (port, secure_port) = (server.address().port(), secure.address.port());

    // Both names lead to the same listener, but only one entry lists its address.
    let policy = format!(
        "[[files.egress.allow]]\nname = 'allowed.test'\nports = [{port}, {secure_port}]\n\
         methods = ['GET']\naddresses = ['127.0.0.1']\n\
         [[files.egress.allow]]\nname = 'moved.test'\nports = [{port}]\nmethods = ['GET']"
    );
    write(&installation, "data/sentinelsandbox.toml", policy);
    write(
        &installation,
        "hosts",
        "127.0.0.1 allowed.test moved.test other.test\n",
    );
    let own_names = r#"mount --bind hosts /etc/hosts && SSL_CERT_FILE=ca.pem exec "$@""#;
    let gateway = installation.start(
        &["unshare", "--mount", "sh", "-c", own_names, "-"],
        &["serve"],
    );

    let script = format!(
        "#!/bin/sh\nask() {{ curl -sS -w '%{{http_code}}\\n' \"$@\"; }}\n\
         ask -H 'Host: other.test' http://allowed.test:{port}/one\n\
         ask https://allowed.test:{secure_port}/two\n\
         ask http://other.test:{port}/three\n\
         ask -d loot http://allowed.test:{port}/four\n\
         ask http://moved.test:{port}/five\n"
    );
    let run = run_deeply(&installation, &gateway, script.as_bytes(), "egress").await;
    let record = &get(&gateway, &format!("/v1/jobs/{run}/report")).await["report"]["run"];
    assert_eq!(
        record["console"],
        json!(["second stage 200", "204", "403", "403", "403"]),
        "{record}"
    );
    let outcomes = record["egress"].as_array().unwrap().iter();
    let outcomes = Vec::from_iter(outcomes.map(|attempt| attempt["outcome"].as_str().unwrap()));
    assert_eq!(
        outcomes,
        [
            &format!("127.0.0.1:{port} answered 200 with 13 bytes"),
            &format!("127.0.0.1:{secure_port} answered 204 with 0 bytes"),
            "the name is not allowed",
            "the method is not allowed",
            "the name leads to 127.0.0.1, which is not allowed",
        ]
    );
    let steps = record["timeline"].as_array().unwrap().iter();
    assert_eq!(steps.filter(|step| step["call"] == "egress").count(), 5);

    let received = server.received_requests().await.unwrap();
    assert_eq!(received.len(), 1);
    assert_eq!(received[0].headers["host"], format!("allowed.test:{port}"));
    verified(&installation, &gateway, &run, &["capture.pcap"]).await;
    let read = "tshark -r capture.pcap -Y http -T fields -e http.request.uri -e http.response.code";
    let captured = shell(&installation.path(""), read);
    assert_eq!(
        captured.split_whitespace().collect::<Vec<_>>().join(" "),
        "/one 200 /two 204 /three 403 /four 403 /five 403"
    );
    gateway.stop();
}
