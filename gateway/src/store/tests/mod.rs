//! Every test here runs on SQLite, and on the PostgreSQL server that `TESTS_POSTGRES` names. `tests/run` starts one.

mod access;
mod audit;
mod lists;
mod queue;
mod retention;

use std::io::Write;

use sea_orm::{ConnectionTrait, Database};
use sentinelsandbox_connectors::intake::Received;
use sentinelsandbox_engine::{Alert, RedactedAlert, Verdict};
use serde_json::{Value, json};

use super::decision::Decided;
use super::{Claimed, Intake, Receipt, Store};
use crate::audit::Actor;
use crate::connector::{ConnectorSettings, StoredConnector};
use crate::settings::Settings;

const CLI: &Actor = &Actor::CommandLine;

struct Site {
    store: Store,
    settings: Settings,
}

async fn on_each_database(test: impl AsyncFn(Site)) {
    let folder = tempfile::tempdir().unwrap();
    let sqlite = Settings {
        data_dir: folder.path().to_owned(),
        keys: Some(crate::keys::new_key()),
        ..Settings::default()
    };
    test(Site {
        store: Store::open(&sqlite).await.unwrap(),
        settings: sqlite.clone(),
    })
    .await;

    let Ok(server) = std::env::var("TESTS_POSTGRES") else {
        assert!(
            std::env::var_os("TESTS_STRICT").is_none(),
            "the store's tests need PostgreSQL"
        );
        return std::io::stderr()
            .write_all(b"SKIPPED: the store's tests need PostgreSQL\n")
            .unwrap();
    };
    let name = format!("test_{}", uuid::Uuid::new_v4().simple());
    Database::connect(format!("{server}/postgres"))
        .await
        .unwrap()
        .execute_unprepared(&format!("CREATE DATABASE {name}"))
        .await
        .unwrap();
    let settings = Settings {
        database_url: Some(format!("{server}/{name}")),
        ..sqlite
    };
    test(Site {
        store: Store::open(&settings).await.unwrap(),
        settings,
    })
    .await;
}

fn alert(id: &str, more: Value) -> Value {
    let mut alert = json!({"id": id, "request": {"method": "GET", "path": "/p", "query": "q=1"}});
    alert
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    alert
}

fn numbered(count: usize) -> Vec<Value> {
    (0..count)
        .map(|n| alert(&n.to_string(), Value::Null))
        .collect()
}

fn decide(job: Claimed, verdict: Verdict) -> Decided {
    let judgement = json!({
        "verdict": verdict, "reason": "no_effect", "class": "sqli", "summary": "", "missing": [], "trials": 1,
        "versions": {"policy": "1", "runner": "1"}, "isolation": "embedded", "limitation": "",
    });
    let redacted = RedactedAlert::of(job.input.as_ref().unwrap());
    job.decide(serde_json::from_value(judgement).unwrap(), Some(redacted))
}

impl Site {
    /// Another process on the same database.
    async fn another(&self) -> Self {
        Self {
            store: Store::open(&self.settings).await.unwrap(),
            settings: self.settings.clone(),
        }
    }

    async fn connector(&self, name: &str, settings: Value) -> StoredConnector {
        let connector = StoredConnector::new(
            name,
            "generic",
            ConnectorSettings::default().changed(&settings).unwrap(),
        )
        .unwrap();
        self.store.add_connector(CLI, &connector).await.unwrap();
        connector
    }

    async fn offer(&self, to: &StoredConnector, alerts: &[Value]) -> anyhow::Result<Receipt> {
        let received: Vec<_> = alerts
            .iter()
            .map(|alert| Received::from(Alert::from_json(alert.clone()).unwrap()))
            .collect();
        let submission = self.store.submission(
            &to.id,
            &[to.id.as_bytes(), json!(alerts).to_string().as_bytes()],
            &received,
        )?;
        Intake::start(self.store.clone(), self.settings.max_backlog)
            .accept(submission)
            .await
    }

    /// Takes alerts to this verdict, and returns their jobs' ids.
    async fn judged(
        &self,
        to: &StoredConnector,
        alerts: &[Value],
        verdict: Verdict,
    ) -> Vec<String> {
        let ids = self.offer(to, alerts).await.unwrap().job_ids;
        loop {
            let jobs = self.store.claim("w", &to.id, 200).await.unwrap();
            if jobs.is_empty() {
                return ids;
            }
            self.store
                .finish(
                    "w",
                    &to.id,
                    jobs.into_iter().map(|job| decide(job, verdict)).collect(),
                )
                .await
                .unwrap();
        }
    }

    async fn sql(&self, statement: &str) -> Result<(), sea_orm::DbErr> {
        self.store
            .writer
            .execute_unprepared(statement)
            .await
            .map(drop)
    }
}
