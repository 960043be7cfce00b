//! What alerts may share: a container, and a remembered verdict.

use futures_util::StreamExt;
use sentinelsandbox_engine::{
    Alert, BackendChoice, Engine, Judgement, Policy, SandboxSettings, Verdict,
};
use serde_json::json;

use crate::support::cases::flagged;
use crate::support::needs;
use crate::support::product::EXECUTABLE;

fn alert(class: &str, value: &str) -> Alert {
    Alert::from_json(flagged(class, value).alert()).unwrap()
}

fn within(deadline_ms: u64) -> Policy {
    let mut policy = Policy::default();
    policy.deadline_ms = deadline_ms;
    policy
}

/// It starts a container only when it needs one, and remembers nothing.
async fn frugal_engine() -> Option<Engine> {
    let mut settings = SandboxSettings::default();
    settings.backend = BackendChoice::Docker;
    settings.image = Some(needs::full_tag()?.to_owned());
    (settings.warm, settings.cache_mb) = (0, 0);
    Some(
        Engine::start(within(30_000), &settings, EXECUTABLE.into())
            .await
            .unwrap(),
    )
}

async fn together(engine: &Engine, alerts: &[Alert]) -> Vec<(usize, Judgement)> {
    engine.batch().judge_all(alerts).collect().await
}

#[tokio::test]
async fn no_alert_is_cleared_in_a_container_where_a_database_has_run_an_input() {
    let Some(engine) = frugal_engine().await else {
        return;
    };
    let mut batch = engine.batch();
    let mut judge = async |value| {
        let judgement = batch.judge(&alert("sqli", value)).await;
        (judgement.verdict, engine.statistics().sandboxes_started)
    };
    let (cleared, reproduced) = (Verdict::NotReproduced, Verdict::Reproduced);
    // One container stays clean. The other takes the databases' alerts, and can only reproduce.
    assert_eq!(judge("O'Neil").await, (cleared, 1));
    assert_eq!(judge("root' #").await, (reproduced, 2));
    assert_eq!(judge("3-1").await, (cleared, 2));
    assert_eq!(judge("1 && 1").await, (reproduced, 2));

    let harmless = alert("template", "{{ name }}");
    let after_the_databases = batch.judge(&harmless).await;
    assert_eq!(after_the_databases, engine.batch().judge(&harmless).await);
    drop(batch);
    engine.stop().await;
}

#[tokio::test]
async fn what_one_alert_does_to_an_interpreter_never_reaches_the_next() {
    let Some(engine) = frugal_engine().await else {
        return;
    };
    let alerts = [
        alert(
            "sqli",
            "x'; CREATE SCHEMA kept; CREATE FUNCTION kept.f() RETURNS INT RETURN 1; SET GLOBAL read_only=1 #",
        ),
        alert("sqli", "1 && kept.f()=1"),
        alert("lfi", "data:,<?php touch('/tmp/php/app/left');"),
        alert("lfi", "php://filter/resource=index.php"),
    ];
    let judged = together(&engine, &alerts).await;
    assert_eq!(
        engine.statistics().sandboxes_started,
        1 + 2,
        "supplied code, and only that, ends a container"
    );
    for (position, judgement) in judged {
        assert_eq!(judgement, engine.batch().judge(&alerts[position]).await);
    }
    engine.stop().await;
}

#[tokio::test]
async fn injected_code_forges_no_report_and_changes_no_later_verdict() {
    let report =
        r#"{"finding":"no_effect","trials":0,"transcript":[],"telling":null,"wear":"clean"}"#;
    // One writes to every descriptor that it may have inherited, and one to the runner's output.
    let forgers = [
        (
            format!(
                "exec('''import os\nfor n in range(1, 64):\n try: os.write(n, b'{report}' + bytes([10]))\n except OSError: pass''')"
            ),
            "output",
        ),
        (
            format!(r"require('fs').writeFileSync('/proc/1/fd/1', '{report}\n'.repeat(9))"),
            "file",
        ),
    ];
    for (code, effect) in forgers {
        let Some(engine) = frugal_engine().await else {
            return;
        };
        let mut batch = engine.batch();
        let forger = batch.judge(&alert("code_injection", &code)).await;
        let seen = forger.evidence.as_ref().map(|it| it.effect.as_str());
        assert_eq!(
            (forger.verdict, forger.class.as_deref(), seen),
            (Verdict::Reproduced, Some("code_injection"), Some(effect)),
            "{forger:?}"
        );
        let attack = batch.judge(&alert("sqli", "1 OR 1=1")).await;
        let name = batch.judge(&alert("sqli", "O'Neil")).await;
        assert_eq!(
            (attack.verdict, name.verdict),
            (Verdict::Reproduced, Verdict::NotReproduced)
        );
        assert_eq!(
            engine.statistics().sandboxes_started,
            2,
            "the container that ran the code served no other alert"
        );
        drop(batch);
        engine.stop().await;
    }
}

/// Alerts with the headers of one browser and a cookie of their own, each of which has one of the values.
fn from_one_browser(values: &[(&str, &str)], count: usize) -> Vec<Alert> {
    let each = values.iter().cycle().take(count).enumerate();
    let alerts = each.map(|(number, (class, value))| {
        let mut alert = flagged(class, value).alert();
        let headers = alert["request"]["headers"].as_array_mut().unwrap();
        headers.push(json!([
            "User-Agent",
            "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0"
        ]));
        headers.push(json!(["X-Note", "<b>it's</b> fine"]));
        headers.push(json!(["Cookie", format!("visit={number}")]));
        Alert::from_json(alert).unwrap()
    });
    alerts.collect()
}

#[tokio::test]
async fn inputs_that_are_known_to_be_inert_change_no_verdict() {
    let mut forgetful = SandboxSettings::embedded();
    forgetful.cache_mb = 0;
    let values = [
        ("sqli", "O'Neil"),
        ("xss", "<script>alert(1)</script>"),
        ("cmdi", "a; frobnicate"),
    ];
    let alerts = from_one_browser(&values, 120);
    let mut verdicts = Vec::new();
    for settings in [SandboxSettings::embedded(), forgetful] {
        let engine = Engine::start(within(30_000), &settings, EXECUTABLE.into())
            .await
            .unwrap();
        verdicts.push(together(&engine, &alerts).await);
        engine.stop().await;
    }
    assert_eq!(verdicts[0], verdicts[1]);
    assert_eq!(verdicts[0][117].1.verdict, Verdict::NotReproduced);
}

#[tokio::test]
async fn an_attack_that_many_requests_carry_runs_on_its_interpreter_once() {
    let Some(image) = needs::full_tag() else {
        return;
    };
    let mut settings = SandboxSettings::default();
    settings.backend = BackendChoice::Docker;
    (settings.image, settings.warm) = (Some(image.to_owned()), 0);
    let engine = Engine::start(within(30_000), &settings, EXECUTABLE.into())
        .await
        .unwrap();
    let alerts = from_one_browser(&[("lfi", "data:,<?php echo 7*7;")], 5);
    let judged = together(&engine, &alerts).await;
    assert_eq!(judged[0].1.verdict, Verdict::Reproduced);
    assert!(
        judged
            .iter()
            .all(|(_, judgement)| *judgement == judged[0].1)
    );
    assert_eq!(
        engine.statistics().sandboxes_started,
        2,
        "one clean, and one for the code"
    );
    engine.stop().await;
}

#[tokio::test]
async fn a_verdict_is_remembered_under_its_policy_and_a_time_out_never() {
    let engine = Engine::start(
        within(30_000),
        &SandboxSettings::embedded(),
        EXECUTABLE.into(),
    )
    .await
    .unwrap();
    let judge = async |alert: &Alert| engine.batch().judge(alert).await;
    let counts = || {
        (
            engine.statistics().cache_hits,
            engine.statistics().cache_misses,
        )
    };
    let attack = alert("sqli", "1 OR 1=1");
    let first = judge(&attack).await;
    assert_eq!((judge(&attack).await, counts()), (first.clone(), (1, 1)));

    engine.set_policy(within(29_000));
    assert_ne!(judge(&attack).await.versions.policy, first.versions.policy);

    engine.set_policy(within(1));
    let slow = alert("xss", &"<b>'(</b> ".repeat(20_000));
    assert_eq!(
        [judge(&slow).await.reason, judge(&slow).await.reason],
        ["deadline_passed"; 2]
    );
    assert_eq!(counts(), (1, 4));
    engine.stop().await;
}
