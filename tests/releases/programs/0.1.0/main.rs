//! A program written against the Rust API of release 0.1.0. It must build and run, unchanged,
//! against every later release.

#![allow(deprecated, reason = "a deprecated item must keep working too")]

mod shapes;

use std::error::Error;
use std::process::ExitCode;
use std::sync::Mutex;

use futures_util::StreamExt;
use sentinelsandbox_connectors::delivery::{self, Failure, Notice, Reply, Transport};
use sentinelsandbox_connectors::intake::{Origin, Reading};
use sentinelsandbox_connectors::signing::{self, SigningKey};
use sentinelsandbox_connectors::{files as log_files, vendor};
use sentinelsandbox_engine::files::{Analysis, FileSettings, Sample};
use sentinelsandbox_engine::{
    Alert, Engine, Interpreter, Judgement, Mirror, Part, Policy, RedactedAlert, Request,
    SandboxSettings, Verdict, serve_if_runner,
};
use sentinelsandbox_fixtures::judge_unconfined;
use sentinelsandbox_fixtures::protocol::{Doubt, Finding};
use serde_json::json;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const LOG_LINE: &str = "192.0.2.1 - - [01/Oct/2026:10:00:00 +0000] \
    \"GET /p?id=1+OR+1=1 HTTP/1.1\" 200 5 \"-\" \"curl/8.0\"\n";
const MIRROR: &str = "version = 1\nname = 'shop'\n[[routes]]\nhost = 'shop.example.com'\n\
    method = 'GET'\npath = '/p'\n[routes.parameters]\n'query.id' = {sink = 'nowhere'}";
const SECRET: &str = "whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

fn main() -> Outcome<ExitCode> {
    if let Some(exit) = serve_if_runner() {
        return Ok(exit);
    }
    run_a_fixture_directly();
    tokio::runtime::Runtime::new()?.block_on(async {
        let settings = SandboxSettings::embedded();
        let engine = Engine::start(patient_policy(), &settings, std::env::current_exe()?).await?;
        let judgement = judge_a_log(&engine).await?;
        deliver(judgement).await?;
        judge_with_a_mirror(&engine).await?;
        analyse_a_file(&engine).await;
        engine.stop().await;
        println!("A program for release 0.1.0 still works.");
        Ok(ExitCode::SUCCESS)
    })
}

/// A busy test machine must not turn a verdict into a time-out.
fn patient_policy() -> Policy {
    let mut policy = Policy::default();
    policy.deadline_ms = 30_000;
    policy
}

fn alert(query: &str) -> Alert {
    let mut request = Request::default();
    request.method = Some("GET".to_owned());
    request.path = Some("/p".to_owned());
    request.query = Some(query.to_owned());
    request.headers = Some(vec![("Host".to_owned(), "shop.example.com".to_owned())]);
    request.body = Some(String::new());
    let mut alert = Alert::default();
    alert.id = "a".to_owned();
    alert.rule.class = Some("sqli".to_owned());
    alert.request = Some(request);
    alert
}

fn run_a_fixture_directly() {
    assert!(matches!(
        judge_unconfined("sqli", "x' OR 'a'='a"),
        Finding::Effect {
            interpreter: Interpreter::Sqlite,
            ..
        }
    ));
    assert!(matches!(
        judge_unconfined("no_such_class", "a"),
        Finding::Withheld {
            doubt: Doubt::Unsupported(_),
            ..
        }
    ));
    assert_eq!(judge_unconfined("sqli", "O'Brien"), Finding::NoEffect);
}

async fn judge_a_log(engine: &Engine) -> Outcome<Judgement> {
    let reading = Reading::default();
    let logged: Vec<Alert> =
        log_files::alerts(LOG_LINE.as_bytes(), &reading).collect::<Result<_, _>>()?;
    let generic = vendor("generic").ok_or("there is no generic vendor")?;
    let received = generic.receive(LOG_LINE.as_bytes(), &reading)?;
    assert_eq!(
        received[0].alert.request.as_ref().map(|r| &r.query),
        logged[0].request.as_ref().map(|r| &r.query)
    );
    assert_eq!(logged[0].missing_parts(), [Part::Headers, Part::Body]);
    assert_eq!(RedactedAlert::of(&logged[0]).path.as_deref(), Some("/p"));

    let (judgement, trials) = engine.batch().explain(&logged[0]).await;
    assert_eq!(judgement.verdict, Verdict::Reproduced);
    let evidence = judgement.evidence.as_ref().ok_or("there is no evidence")?;
    assert_eq!(evidence.parameter, "query.id");
    assert_eq!(evidence.interpreter, Interpreter::Sqlite);
    assert_eq!(
        trials.last().map(|trial| trial.interpreter),
        Some(Interpreter::Sqlite)
    );

    let stored: Judgement = serde_json::from_str(&serde_json::to_string(&judgement)?)?;
    assert_eq!(stored, judgement);
    assert_eq!(
        stored.comparison.map(|shown| shown.interpreter),
        Some(Interpreter::Sqlite)
    );
    Ok(judgement)
}

async fn judge_with_a_mirror(engine: &Engine) -> Outcome {
    let mut policy = patient_policy();
    policy.mirrors = [Mirror::parse(MIRROR)?].into();
    engine.set_policy(policy);

    let alerts = [alert("id=1+OR+1=1"), alert("other=1+OR+1=1")];
    let mut batch = engine.batch();
    let mut judged: Vec<(usize, Judgement)> = batch.judge_all(&alerts).collect().await;
    judged.sort_by_key(|(position, _)| *position);
    assert_eq!(judged[0].1.verdict, Verdict::NotReproduced);
    assert_eq!(judged[1].1.verdict, Verdict::Reproduced);
    Ok(())
}

async fn analyse_a_file(engine: &Engine) {
    let mut sample = Sample::default();
    sample.name = "note.txt".to_owned();
    sample.content = b"harmless text".to_vec();
    let report = engine
        .analyse(&sample, Analysis::Static, &FileSettings::default())
        .await;
    assert_eq!(report.judgement.verdict, Verdict::FileNoFindings);
    assert_eq!(report.members[0].entry.size, 13);
}

/// Keeps what a destination sends.
#[derive(Default)]
struct Recorder(Mutex<Vec<delivery::Request>>);

#[async_trait::async_trait]
impl Transport for Recorder {
    async fn send(&self, request: delivery::Request) -> Result<Reply, Failure> {
        let mut sent = self.0.lock().map_err(|_| Failure::retry("poisoned"))?;
        sent.push(request);
        Ok(Reply::new(Vec::new()))
    }
}

async fn deliver(judgement: Judgement) -> Outcome {
    let settings = json!({"kind": "webhook", "url": "https://soar.example.com/", "secret": SECRET});
    let notice = Notice {
        job_id: "job".to_owned(),
        connector: "waf".to_owned(),
        alert_id: "a".to_owned(),
        origin: Origin::new(),
        judgement,
        decided_at: chrono::Utc::now(),
        is_retry: false,
    };
    let recorder = Recorder::default();
    delivery::destination(settings)?
        .deliver(&[notice], &recorder)
        .await?;

    let sent = &recorder.0.into_inner()?[0];
    let header = |name| sent.headers()[name].to_str();
    let key = SigningKey::parse(SECRET).ok_or("the secret was refused")?;
    assert!(key.verifies(
        header(signing::ID_HEADER)?,
        header(signing::TIMESTAMP_HEADER)?,
        sent.body(),
        header(signing::SIGNATURE_HEADER)?,
    ));
    let event: serde_json::Value = serde_json::from_slice(sent.body())?;
    assert_eq!(event["interpreter"], "sqlite");
    Ok(())
}
