//! The promises to users: what a release stored still opens, and the public surface changes only on purpose.
//! To accept an addition to a snapshot, run these with `INSTA_UPDATE=always`. Never accept a removal.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::cases::flagged;
use crate::support::http::send;
use crate::support::product::{EXECUTABLE, Installation};
use crate::support::{CLEARED, REPRODUCED};

/// Whether `now` says all that `then` did.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => then
            .iter()
            .all(|(key, then)| now.get(key).is_some_and(|now| keeps(now, then))),
        _ => now == then,
    }
}

async fn opens_whole(release: &Path) {
    let installation = Installation::embedded();
    assert!(
        Command::new("cp")
            .arg("-r")
            .arg(release)
            .arg(installation.path("data"))
            .status()
            .unwrap()
            .success()
    );
    let mut packed =
        flate2::read::GzDecoder::new(File::open(release.join("sentinelsandbox.db.gz")).unwrap());
    std::io::copy(
        &mut packed,
        &mut File::create(installation.path("data/sentinelsandbox.db")).unwrap(),
    )
    .unwrap();
    let read = |name| {
        fs::read_to_string(release.join(name))
            .unwrap()
            .trim()
            .to_owned()
    };
    // A backup that is made before an upgrade must still suit the old release.
    let schema_of = |file: &str| {
        let bytes = fs::read(installation.path(file)).unwrap();
        let names_a_step = |word: &&[u8]| word.starts_with(b"m000") && word.ends_with(b"_");
        BTreeSet::from_iter(bytes.windows(6).filter(names_a_step).map(<[u8]>::to_vec))
    };
    let released_schema = schema_of("data/sentinelsandbox.db");
    installation.output(&["backup", "before.db"], "");
    assert!(!released_schema.is_empty());
    assert_eq!(schema_of("before.db"), released_schema);

    let gateway = installation.serve();
    let call = async |method, path: String| {
        send(
            gateway
                .request(method, &path)
                .bearer_auth(read("token"))
                .body(r#"{"reason": "a test"}"#),
        )
        .await
    };

    let jobs: Value = serde_json::from_str(&read("jobs.json")).unwrap();
    assert_eq!(jobs["jobs"].as_array().unwrap().len(), 3);
    for then in jobs["jobs"].as_array().unwrap() {
        let path = format!("/v1/jobs/{}", then["id"].as_str().unwrap());
        let now = call(Method::GET, path.clone()).await.body;
        assert!(keeps(&now, then), "{now} was {then}");
        assert!(now["priority"].is_string(), "{now}");
        assert_eq!(
            call(Method::GET, format!("{path}/evidence")).await.status,
            200
        );
        let replay = call(Method::POST, format!("{path}/replay")).await.body;
        let again = gateway
            .job_when(replay["id"].as_str().unwrap(), "/state", "done")
            .await;
        assert_eq!(
            (&again["verdict"], &again["mirror"]),
            (&then["verdict"], &then["mirror"])
        );
    }
    let webhook = gateway
        .request(Method::POST, "/v1/webhooks/waf")
        .bearer_auth(read("secret"));
    let password = json!({"name": "admin", "password": "a long enough password"}).to_string();
    assert_eq!(
        send(webhook.body(flagged("sqli", "1").alert().to_string()))
            .await
            .status,
        202
    );
    assert_eq!(
        send(
            gateway
                .request(Method::POST, "/session")
                .header("content-type", "application/json")
                .body(password)
        )
        .await
        .status,
        200
    );
    assert!(keeps(
        &call(Method::GET, "/v1/retention".to_owned()).await.body,
        &json!({"raw": "12h", "legal_hold": true})
    ));
    installation.output(&["audit", "verify"], "");
}

#[tokio::test]
async fn what_each_release_stored_opens_whole() {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/releases")).unwrap();
    let releases: Vec<_> = folder
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.join("jobs.json").exists())
        .collect();
    assert!(!releases.is_empty());
    for release in releases {
        opens_whole(&release).await;
    }
}

fn snapshot(name: &str, text: &str) {
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, { insta::assert_snapshot!(name, text) });
}

#[tokio::test]
async fn the_api_and_the_schemas_are_as_published_and_real_verdicts_fit_theirs() {
    let installation = Installation::embedded();
    let gateway = installation.serve();
    let published = async |path: String| send(gateway.request(Method::GET, &path)).await.body;
    for name in ["alert", "verdict", "mirror"] {
        snapshot(
            &format!("{name}_schema"),
            &format!("{:#}", published(format!("/schemas/{name}.json")).await),
        );
    }
    // A line for each operation and schema, so that a difference shows where it is.
    let api = published("/openapi.json".to_owned()).await;
    let entries = |object: &Value| object.as_object().unwrap().clone().into_iter();
    let operations = entries(&api["paths"]).flat_map(|(path, item)| {
        entries(&item).map(move |(method, operation)| format!("{method} {path} {operation}\n"))
    });
    let schemas = entries(&api["components"]["schemas"])
        .map(|(name, schema)| format!("schema {name} {schema}\n"));
    snapshot("openapi", &operations.chain(schemas).collect::<String>());

    let schema =
        jsonschema::validator_for(&published("/schemas/verdict.json".to_owned()).await).unwrap();
    let mut verdicts = installation.verify(&[
        flagged("sqli", "1 OR 1=1").alert(),
        flagged("sqli", "O'Brien").alert(),
        json!({"id": "a", "rule": {"class": "sqli"}}),
    ]);
    assert_eq!(
        [&verdicts[0]["verdict"], &verdicts[1]["verdict"]],
        [REPRODUCED, CLEARED]
    );
    fs::write(installation.path("note.txt"), "harmless text").unwrap();
    verdicts.push(installation.json(&["file", "analyze", "note.txt"]));
    verdicts
        .iter()
        .for_each(|verdict| schema.validate(verdict).unwrap());
}

fn help(command: &[&str]) -> String {
    let output = Command::new(EXECUTABLE)
        .args(command)
        .arg("-h")
        .env_clear()
        .env("COLUMNS", "500")
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let listed = text
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let inner: String = listed
        .filter(|name| *name != "help")
        .map(|name| help(&[command, &[name]].concat()))
        .collect();
    let is_global = |line: &&str| {
        ["--data-dir <", "--config <", "--help"]
            .iter()
            .any(|flag| line.contains(flag))
    };
    let own = text
        .lines()
        .filter(|line| !line.is_empty() && (command.is_empty() || !is_global(line)));
    format!(
        "{}\n\n{inner}",
        Vec::from_iter(own.map(str::trim_end)).join("\n")
    )
}

#[test]
fn the_commands_are_as_published() {
    snapshot("help", &help(&[]));
}
