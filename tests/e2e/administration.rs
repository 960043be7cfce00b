//! What an admin does from the command line while the gateway runs.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::cases::flagged;
use crate::support::http::send;
use crate::support::product::{Connector, Installation, Server};
use crate::support::{CLEARED, REPRODUCED};

const MIRROR: &str = "version = 1\nname = 'shop'\n[[routes]]\nhost = 'shop.example.com'\nmethod = 'GET'\npath = '/shop'\n\
    [routes.parameters]\n'query.q' = { sink = 'nowhere' }\n";

async fn judged(gateway: &Server, connector: &Connector, value: &str) -> Value {
    let mut alert = flagged("sqli", value).alert();
    alert["id"] = json!(uuid::Uuid::new_v4().to_string());
    gateway
        .job_when(
            &gateway.post(connector, &alert).await.job_ids()[0],
            "/state",
            "done",
        )
        .await
}

async fn raw(gateway: &Server, job: &Value) -> Value {
    let path = format!("/v1/jobs/{}/raw", job["id"].as_str().unwrap());
    send(
        gateway
            .as_admin(Method::POST, &path)
            .body(r#"{"reason": "a test"}"#),
    )
    .await
    .body
}

fn failure(installation: &Installation, arguments: &[&str]) -> String {
    let output = installation.run(arguments, "");
    assert!(!output.status.success(), "{arguments:?}");
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[tokio::test]
async fn a_file_from_git_takes_effect_without_a_restart_whole_or_not_at_all() {
    let installation = Installation::embedded().with("HEC_TOKEN", "PLANTED");
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    assert_eq!(
        judged(&gateway, &connector, "1 OR 1=1").await["verdict"],
        REPRODUCED
    );

    let wanted = "mirrors = ['shop.toml']\n[retention]\nraw = '2h'\n[connectors.waf]\nkind = 'generic'\nrate_limit = 7\n\
        [connectors.splunk]\nkind = 'splunk'\ndestination = { kind = 'splunk_hec', url = 'http://127.0.0.1:9', token = { env = 'HEC_TOKEN' } }\n";
    fs::write(installation.path("shop.toml"), MIRROR).unwrap();
    fs::write(
        installation.path("bad.toml"),
        format!("{wanted}[connectors.x]\nkind = 'fax'\n[policy]\nthreshold = 0\n"),
    )
    .unwrap();
    fs::write(installation.path("soc.toml"), wanted).unwrap();
    let problems = failure(&installation, &["apply", "bad.toml"]);
    assert!(
        problems.contains("connector x: the kind must be") && problems.contains("threshold"),
        "{problems}"
    );
    assert!(
        installation
            .output(&["apply", "soc.toml", "--dry-run"], "")
            .contains("would add connector splunk")
    );
    let applied = installation.output(&["apply", "soc.toml"], "");
    assert!(
        applied.contains("add connector splunk")
            && applied.contains("change connector waf: rate_limit")
            && !applied.contains("PLANTED")
    );
    assert_eq!(
        installation.output(&["apply", "soc.toml"], ""),
        "nothing to change\n"
    );

    assert_eq!(
        send(gateway.as_admin(Method::GET, "/v1/retention"))
            .await
            .body["raw"],
        "2h"
    );
    assert_eq!(
        judged(&gateway, &connector, "1 OR 1=1").await["verdict"],
        CLEARED
    );
    installation.output(&["mirror", "remove", "shop"], "");
    assert_eq!(
        judged(&gateway, &connector, "1 OR 1=1").await["verdict"],
        REPRODUCED
    );
    installation.output(&["policy", "set", "--forbid", "sqli"], "");
    assert_eq!(
        judged(&gateway, &connector, "1 OR 1=1").await["verdict"],
        "POLICY_REJECTED"
    );
}

#[tokio::test]
async fn keys_rotate_under_a_running_gateway_and_the_old_one_can_then_go() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let before = judged(&gateway, &connector, "before").await;
    installation.output(&["keys", "rotate"], "");
    let after = judged(&gateway, &connector, "after").await;
    assert!(
        installation
            .output(&["keys", "status"], "")
            .lines()
            .next()
            .unwrap()
            .ends_with("seals 0 values")
    );
    gateway.stop();

    let ring = fs::read_to_string(installation.path("data/keys")).unwrap();
    fs::remove_file(installation.path("data/keys")).unwrap();
    let installation = installation.with("SENTINEL_KEYS", ring.lines().last().unwrap());
    let gateway = installation.serve();
    for (job, query) in [(before, "lang=en&q=before"), (after, "lang=en&q=after")] {
        assert_eq!(raw(&gateway, &job).await["request"]["query"], query);
    }
}

#[tokio::test]
async fn a_backup_of_a_running_gateway_restores_whole_and_only_with_its_keys() {
    let (installation, fresh) = (Installation::embedded(), Installation::embedded());
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let job = judged(&gateway, &connector, "1 OR 1=1").await;
    let backup = fresh.path("backup.db").display().to_string();
    assert!(
        installation
            .output(&["backup", &backup], "")
            .contains("data/keys")
    );
    assert!(failure(&installation, &["backup", &backup]).contains("exists already"));
    assert!(failure(&installation, &["restore", &backup]).contains("has a database already"));

    assert!(failure(&fresh, &["restore", &backup]).contains("needs its key ring"));
    fs::write(
        fresh.path("data/keys"),
        fresh.output(&["keys", "generate"], ""),
    )
    .unwrap();
    assert!(failure(&fresh, &["restore", &backup]).contains("not this database's"));
    fs::copy(installation.path("data/keys"), fresh.path("data/keys")).unwrap();
    fs::write(fresh.path("cut.db"), &fs::read(&backup).unwrap()[..20_000]).unwrap();
    assert!(failure(&fresh, &["restore", "cut.db"]).contains("damaged"));
    fresh.output(&["restore", &backup], "");

    let restored = fresh.serve();
    assert_eq!(restored.job(job["id"].as_str().unwrap()).await, job);
    assert_eq!(raw(&restored, &job).await["id"], job["alert"]["id"]);
    assert_eq!(
        judged(&restored, &connector, "2 OR 2=2").await["verdict"],
        REPRODUCED
    );
    assert!(fresh.output(&["audit", "verify"], "").contains("is whole"));
}

#[tokio::test]
async fn purged_data_is_gone_from_the_database_file_and_its_journal() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    judged(&gateway, &connector, "telltale").await;
    let sealed = {
        use sea_orm::ConnectionTrait;
        let database = sea_orm::Database::connect(format!(
            "sqlite:{}",
            installation.path("data/sentinelsandbox.db").display()
        ))
        .await
        .unwrap();
        let select = sea_orm::Statement::from_string(
            sea_orm::DbBackend::Sqlite,
            "SELECT sealed_alert FROM raw_alerts",
        );
        let sealed: Vec<u8> = database
            .query_one_raw(select)
            .await
            .unwrap()
            .unwrap()
            .try_get_by_index(0)
            .unwrap();
        database.close().await.unwrap();
        sealed
    };
    let on_disk = || {
        [&sealed[40..72], b"telltale"].map(|trace| {
            installation
                .stored_bytes()
                .windows(trace.len())
                .any(|bytes| bytes == trace)
        })
    };
    assert_eq!(on_disk(), [true, true]);
    installation.output(&["retention", "set", "--raw", "0s"], "");
    send(gateway.as_admin(Method::POST, "/v1/retention/sweep")).await;
    assert_eq!(on_disk(), [false, true]);
    let sweep = installation
        .command(&["retention", "sweep"])
        .env("SENTINEL_VERDICT_RETENTION", "0s")
        .output()
        .unwrap();
    assert_eq!((sweep.status.success(), on_disk()), (true, [false, false]));
}

#[tokio::test]
async fn an_auditor_checks_an_export_with_only_the_public_key() {
    let (installation, auditor) = (Installation::embedded(), Installation::embedded());
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    raw(&gateway, &judged(&gateway, &connector, "1 OR 1=1").await).await;
    let export = gateway
        .as_admin(Method::GET, "/v1/audit.jsonl")
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    // The second export has one more entry, which records it.
    let second = installation.output(&["audit", "export"], "");
    let added = second.strip_prefix(&export).unwrap();
    assert!(added.lines().count() == 1 && added.contains("exported"));
    assert!(
        [
            "connector_added",
            "token_created",
            "verdict_reached",
            "raw_viewed"
        ]
        .iter()
        .all(|action| export.contains(action))
    );

    let key = send(gateway.as_admin(Method::GET, "/v1/audit/verification"))
        .await
        .body["public_key"]
        .as_str()
        .unwrap()
        .to_owned();
    let verifies = |trail: String| {
        auditor
            .run(
                &["audit", "verify", "--file", "-", "--public-key", &key],
                trail,
            )
            .status
            .success()
    };
    assert!(verifies(export.clone()));
    assert!(!verifies(export.replace(REPRODUCED, CLEARED)));
    assert!(!verifies(
        export.lines().skip(1).collect::<Vec<_>>().join("\n")
    ));
    assert!(!auditor.path("data").exists());
}

#[test]
fn settings_keep_their_text_and_a_broken_file_does_not_quote_its_secrets() {
    let installation = Installation::embedded()
        .with("SENTINEL_PUBLIC_URL", "")
        .with("SENTINEL_POLICY__THRESHOLD", "55");
    fs::write(
        installation.path("good.toml"),
        "\u{feff}[policy]\r\nthreshold = 9\r\nforbidden_classes = ['xss']\r\n",
    )
    .unwrap();
    let policy: Value = serde_json::from_str(
        &installation.output(&["policy", "show", "--config", "good.toml"], ""),
    )
    .unwrap();
    assert_eq!(
        json!([policy["threshold"], policy["forbidden_classes"]]),
        json!([55, ["xss"]])
    );
    assert!(
        failure(
            &installation.with("SENTINEL_KEY_FILE", "00123"),
            &["token", "list"]
        )
        .contains("key ring 00123")
    );

    let installation = Installation::embedded();
    fs::write(
        installation.path("bad.toml"),
        "\ndatabase_url = \"postgres://u:PLANTED@h/d\n",
    )
    .unwrap();
    let problem = failure(&installation, &["token", "list", "--config", "bad.toml"]);
    assert!(
        problem.contains("line 2") && !problem.contains("PLANTED"),
        "{problem}"
    );
    assert!(failure(&installation, &["audit", "verify"]).contains("no installation"));
}
