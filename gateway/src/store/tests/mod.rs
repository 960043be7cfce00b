//! The store's tests. Each runs on SQLite, and on the PostgreSQL server that `TESTS_POSTGRES`
//! names. `tests/run` starts one.

mod access;
mod audit;
mod lists;
mod queue;
mod retention;

use std::io::Write;

use anyhow::Result;
use sea_orm::{ConnectionTrait, Database};
use sentinelsandbox_connectors::intake::Received;
use sentinelsandbox_engine::{Alert, Effort, Judgement, RedactedAlert, Verdict};
use serde_json::{Value, json};

use crate::audit::Actor;
use crate::domain::{ConnectorSettings, JobId, Receipt, StoredConnector, WorkerId};
use crate::intake::IntakeQueue;
use crate::judging::finished_alert;
use crate::settings::Settings;
use crate::store::{Claimed, FinishedJob, Store};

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
        store: Store::open(&sqlite.store_location()).await.unwrap(),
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
        store: Store::open(&settings.store_location()).await.unwrap(),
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

fn worker(name: &str) -> WorkerId {
    name.to_owned().into()
}

fn judgement(verdict: Verdict) -> Judgement {
    let judgement = json!({
        "verdict": verdict, "reason": "no_effect", "class": "sqli", "summary": "", "missing": [], "trials": 1,
        "versions": {"policy": "1", "runner": "1"}, "isolation": "embedded", "limitation": "",
    });
    serde_json::from_value(judgement).unwrap()
}

impl Site {
    fn decide(&self, job: Claimed<Alert>, verdict: Verdict) -> FinishedJob {
        let redacted = RedactedAlert::of(job.input.as_ref().unwrap());
        finished_alert(
            &self.store.identity,
            &job,
            judgement(verdict),
            Some(redacted),
        )
        .unwrap()
    }

    /// Another process on the same database.
    async fn another(&self) -> Self {
        Self {
            store: Store::open(&self.settings.store_location()).await.unwrap(),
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
            received,
        )?;
        IntakeQueue::start(self.store.clone(), self.settings.max_backlog)
            .accept(submission)
            .await
    }

    /// Claims quick alerts.
    async fn claim(&self, worker: &WorkerId, most: usize) -> Result<Vec<Claimed<Alert>>> {
        self.claim_at(Effort::Quick, worker, most).await
    }

    async fn claim_at(
        &self,
        effort: Effort,
        worker: &WorkerId,
        most: usize,
    ) -> Result<Vec<Claimed<Alert>>> {
        let waiting = self.store.waiting().await?;
        self.store.claim(worker, &waiting, effort, most).await
    }

    /// Takes alerts to this verdict, and returns their jobs' ids.
    async fn judged(&self, to: &StoredConnector, alerts: &[Value], verdict: Verdict) -> Vec<JobId> {
        let ids = self.offer(to, alerts).await.unwrap().job_ids;
        loop {
            let jobs = self.claim(&worker("w"), 200).await.unwrap();
            if jobs.is_empty() {
                return ids;
            }
            self.store
                .finish(
                    &worker("w"),
                    jobs.into_iter()
                        .map(|job| self.decide(job, verdict))
                        .collect(),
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
