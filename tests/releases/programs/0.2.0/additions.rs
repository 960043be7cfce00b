//! Programs written against what release 0.2.0 added to the Rust API. They must build and run,
//! unchanged, against every later release.

#![allow(deprecated, reason = "a deprecated item must keep working too")]

use sentinelsandbox_connectors::exclusion::RuleSite;
use sentinelsandbox_connectors::files::{FileFormat, alerts_in_format};
use sentinelsandbox_connectors::intake::Reading;
use sentinelsandbox_engine::twin::{Twin, TwinResult, TwinSettings};
use sentinelsandbox_engine::{
    Alert, Basis, Effort, Engine, Mirror, MirrorDraft, Policy, Priority, SandboxSettings, Verdict,
};

const LOG_LINE: &str = "192.0.2.1 - - [01/Oct/2026:10:00:00 +0000] \
    \"GET http://shop.example.com/p/7?id=1+OR+1=1 HTTP/1.1\" 200 5 \"-\" \"curl/8.0\"\n";

fn logged_attack() -> Alert {
    let reading = Reading::default();
    let mut alerts = alerts_in_format(LOG_LINE.as_bytes(), &reading, FileFormat::Text);
    alerts.next().unwrap().unwrap()
}

async fn start_engine() -> Engine {
    // A busy test machine must not turn a verdict into a time-out.
    let mut policy = Policy::default();
    policy.deadline_ms = 30_000;
    let runner = env!("CARGO_BIN_EXE_sentinelsandbox").into();
    let settings = SandboxSettings::embedded();
    Engine::start(policy, &settings, runner).await.unwrap()
}

#[tokio::test]
async fn an_alert_is_judged_within_an_effort_and_ranked() {
    let (engine, alert) = (start_engine().await, logged_attack());
    let mut batch = engine.batch();
    let (mut judgement, view) = batch.judge_within(&alert, Effort::Large).await.unwrap();
    let others = batch.add_other_parameters(&alert, &mut judgement, Effort::Large);
    others.await.unwrap();

    assert_eq!(judgement.verdict, Verdict::Reproduced);
    assert_eq!(Priority::of(&view, &judgement), Priority::High);
    let evidence = judgement.evidence.as_ref().unwrap();
    assert_eq!(evidence.basis, Some(Basis::Executed));
    assert_eq!(RuleSite::all_of(&view, &judgement)[0].route, "/p/{}");
}

#[tokio::test]
async fn a_twin_s_file_is_read_and_a_session_answers() {
    let file = format!(
        "version = 1\nname = 'shop'\nhosts = ['shop.example.com']\n\
         [app]\nimage = 'sha256:{}'\nport = 80",
        "0a".repeat(32)
    );
    let (twin, alert) = (Twin::parse(&file).unwrap(), logged_attack());
    assert_eq!((twin.name(), twin.serves(&alert)), ("shop", Some(true)));

    let engine = start_engine().await;
    let judgement = engine.batch().judge(&alert).await;
    let mut session = engine.twin_session(twin, &TwinSettings::default());
    // The embedded backend runs no image.
    let answer = session.replay(&alert, &judgement).await;
    assert_eq!(answer.result, TwinResult::Error);
}

#[test]
fn a_mirror_is_drafted_from_a_log() {
    let mut draft = MirrorDraft::default();
    draft.add(&logged_attack());
    let file = draft.to_toml("shop", Some("shop.example.com")).unwrap();
    assert!(file.contains("query.id"), "{file}");
    Mirror::parse(&file).unwrap();
}
