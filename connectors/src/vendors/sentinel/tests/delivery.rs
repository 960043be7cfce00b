//! The requests that show verdicts in Sentinel, and what its replies mean.

use sentinelsandbox_model::Verdict::{self, Inconclusive, NotReproduced, Reproduced};
use serde_json::{Value, json};

use crate::delivery::{DeliveryError, Destination, Notice, destination};
use crate::testing::{Script, notice_of, permanent};

const WORKSPACE: &str =
    "/subscriptions/s1/resourceGroups/rg/providers/Microsoft.OperationalInsights/workspaces/law";

fn settings(changes: Value) -> Value {
    let mut settings = json!({
        "kind": "sentinel_incident", "workspace_id": WORKSPACE, "tenant_id": "t1", "client_id": "c1",
        "client_secret": "a&b", "login_url": "http://127.0.0.1:1", "arm_url": "http://127.0.0.1:2",
        "identity_url": "http://127.0.0.1:3/token", "close_cleared": true,
    });
    settings
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    settings
}

fn sentinel(changes: Value) -> Box<dyn Destination> {
    destination(settings(changes)).unwrap()
}

fn incident_id(name: &str) -> String {
    format!("{WORKSPACE}/providers/Microsoft.SecurityInsights/Incidents/{name}")
}

/// The verdict on a Sentinel alert that was seen whole.
fn judged(alert: &str, verdict: Verdict) -> Notice {
    notice_of(
        &format!("job-{alert}"),
        verdict,
        &[("incident", &incident_id("i1")), ("whole_alert", alert)],
    )
}

fn token() -> (u16, Value) {
    (200, json!({"access_token": "first", "expires_in": 3599}))
}

fn done() -> (u16, Value) {
    (200, json!({}))
}

fn incident(alerts: usize, labels: &[&str]) -> (u16, Value) {
    let labels: Vec<_> = labels
        .iter()
        .map(|name| json!({"labelName": name, "labelType": "User"}))
        .collect();
    let properties = json!({
        "title": "WAF", "status": "New", "severity": "High", "owner": {"assignedTo": "Ann"}, "futureField": 1,
        "labels": labels, "additionalData": {"alertsCount": alerts},
    });
    (200, json!({"etag": "\"1\"", "properties": properties}))
}

fn listed(alerts: &[&str]) -> (u16, Value) {
    (
        200,
        json!({"value": alerts.iter().map(|id| json!({"properties": {"systemAlertId": id}})).collect::<Vec<_>>()}),
    )
}

/// The body of the last edit of the incident itself.
fn edit_in(script: &Script) -> Option<Value> {
    let is_edit = |call: &str| call.starts_with("PUT") && !call.contains("/comments/");
    script
        .calls()
        .into_iter()
        .rfind(|(call, _)| is_edit(call))
        .map(|(_, body)| body)
}

#[tokio::test]
async fn a_batch_gives_one_safe_comment_and_its_gravest_label_and_loses_no_field() {
    let mut notices = [judged("a", NotReproduced), judged("b", Reproduced)];
    notices[1].alert_id = "<img src=x>".to_owned();
    notices[1].judgement.summary = "<b>![x](y)\n".to_owned();
    let before = incident(2, &["web", "SentinelSandbox:NOT_REPRODUCED_IN_FIXTURE"]);
    let script = Script::new([
        token(),
        done(),
        before.clone(),
        (409, Value::Null),
        before,
        done(),
    ]);
    sentinel(json!({}))
        .deliver(&notices, &script)
        .await
        .unwrap();

    let (call, comment) = script.calls().remove(1);
    assert!(call.starts_with(&format!(
        "PUT {WORKSPACE}/providers/Microsoft.SecurityInsights/incidents/i1/comments/"
    )));
    let text = comment["properties"]["message"]
        .as_str()
        .unwrap()
        .replace("<p>", "")
        .replace("</p>", "");
    assert!(
        text.contains("job-a") && text.contains("job-b") && !text.contains(['<', '[', '\n']),
        "{text}"
    );
    assert_eq!(
        edit_in(&script),
        Some(
            incident(
                2,
                &["web", "SentinelSandbox:SYNTHETIC_REPRODUCTION_SUCCESSFUL"]
            )
            .1
        )
    );
}

#[tokio::test]
async fn a_retry_finds_its_comment_and_label_and_writes_nothing() {
    let script = Script::new([
        token(),
        done(),
        incident(1, &["SentinelSandbox:INCONCLUSIVE"]),
    ]);
    sentinel(json!({}))
        .deliver(
            &[Notice {
                is_retry: true,
                ..judged("a", Inconclusive)
            }],
            &script,
        )
        .await
        .unwrap();
    assert!(
        script.calls()[1..]
            .iter()
            .all(|(call, _)| call.starts_with("GET"))
    );
}

#[tokio::test]
async fn an_incident_is_closed_only_on_request_and_with_every_alert_cleared() {
    let edit = async |close_cleared: bool, incident, listed| {
        let script = Script::new([token(), done(), incident, listed, done()]);
        let notices = [judged("a", NotReproduced), judged("b", NotReproduced)];
        sentinel(json!({"close_cleared": close_cleared}))
            .deliver(&notices, &script)
            .await
            .unwrap();
        edit_in(&script).map(|mut incident| incident["properties"].take())
    };
    let closed = edit(true, incident(2, &[]), listed(&["A", "b"]))
        .await
        .unwrap();
    assert_eq!(
        (&closed["status"], &closed["classification"]),
        (&json!("Closed"), &json!("FalsePositive"))
    );
    assert_eq!(
        edit(false, incident(2, &[]), listed(&["a", "b"]))
            .await
            .unwrap()["status"],
        "New"
    );

    let mut by_an_analyst = incident(2, &[]);
    by_an_analyst.1["properties"]["status"] = json!("Closed");
    assert_eq!(
        edit(true, by_an_analyst, listed(&["a", "b"]))
            .await
            .unwrap()
            .get("classification"),
        None
    );

    for (incident, listed) in [
        (incident(3, &[]), listed(&["a", "b", "new"])),
        (incident(3, &[]), listed(&["a", "b"])),
        (incident(2, &[]), listed(&["a", "swapped"])),
        (incident(0, &[]), listed(&[])),
        (
            incident(2, &["SentinelSandbox:SYNTHETIC_REPRODUCTION_SUCCESSFUL"]),
            listed(&["a", "b"]),
        ),
    ] {
        assert_eq!(edit(true, incident, listed).await, None);
    }
}

#[tokio::test]
async fn an_incident_with_no_room_for_a_comment_is_labelled_and_left_open() {
    let script = Script::new([
        token(),
        (400, Value::Null),
        incident(1, &[]),
        listed(&["a"]),
        done(),
    ]);
    assert!(
        permanent(
            sentinel(json!({}))
                .deliver(&[judged("a", NotReproduced)], &script)
                .await
        )
        .contains("100")
    );
    assert_eq!(edit_in(&script).unwrap()["properties"]["status"], "New");
}

#[tokio::test]
async fn endless_conflicts_are_left_to_the_outbox() {
    let conflicts = (0..4).flat_map(|_| [incident(1, &[]), (409, Value::Null)]);
    let script = Script::new([token(), done()].into_iter().chain(conflicts));
    let outcome = sentinel(json!({}))
        .deliver(&[judged("a", Reproduced)], &script)
        .await;
    assert!(matches!(outcome, Err(DeliveryError::Retry { .. })));
}

#[tokio::test]
async fn an_alert_cannot_aim_our_credentials_elsewhere() {
    let elsewhere = incident_id("i1").replace("/law/", "/law2/");
    let tricks = ["..", "i1/../../x", "i1?a=b", "i1#", "%2e%2e", ""].map(incident_id);
    for id in tricks
        .into_iter()
        .chain([elsewhere, format!("@127.0.0.1:9{}", incident_id("i1"))])
    {
        let notices = [notice_of("j", Reproduced, &[("incident", &id)])];
        assert!(
            permanent(
                sentinel(json!({}))
                    .deliver(&notices, &Script::new([]))
                    .await
            )
            .contains("`workspace_id`")
        );
    }
}

#[tokio::test]
async fn an_alert_with_no_incident_fails_for_good_and_holds_up_no_other() {
    let script = Script::new([token(), done(), incident(1, &[]), done()]);
    let notices = [notice_of("j", Reproduced, &[]), judged("a", Reproduced)];
    assert!(
        permanent(sentinel(json!({})).deliver(&notices, &script).await)
            .contains("incident trigger")
    );
    assert!(edit_in(&script).is_some());
}

fn allowed(actions: &[&str], not_actions: &[&str]) -> (u16, Value) {
    (
        200,
        json!({"value": [{"actions": actions, "notActions": not_actions}]}),
    )
}

#[tokio::test]
async fn a_token_is_kept_until_it_is_refused() {
    let second = (200, json!({"access_token": "second", "expires_in": "3599"}));
    let responder = || allowed(&["Microsoft.SecurityInsights/incidents/*"], &[]);
    let script = Script::new([
        token(),
        done(),
        (401, Value::Null),
        second,
        responder(),
        responder(),
    ]);
    sentinel(json!({})).test(&script).await.unwrap();

    let requests = script.requests();
    let bearers: Vec<_> = requests
        .iter()
        .filter_map(|request| request.headers().get("authorization"))
        .collect();
    assert_eq!(
        bearers,
        [
            "Bearer first",
            "Bearer first",
            "Bearer second",
            "Bearer second"
        ]
    );
    assert_eq!(requests[0].uri(), "http://127.0.0.1:1/t1/oauth2/v2.0/token");
    let form = "grant_type=client_credentials&client_id=c1&client_secret=a%26b&scope=http%3A%2F%2F127.0.0.1%3A2%2F.default";
    assert_eq!(requests[0].body(), form.as_bytes());
}

#[tokio::test]
async fn each_managed_identity_is_asked_in_its_own_way_and_again_near_expiry() {
    let in_seconds = |seconds: i64| (chrono::Utc::now().timestamp() + seconds).to_string();
    for (host, version, (header, value)) in [
        ("vm", "2018-02-01", ("metadata", "true")),
        ("app_service", "2019-08-01", ("x-identity-header", "h")),
    ] {
        let grant = |seconds| {
            (
                200,
                json!({"access_token": "t", "expires_on": in_seconds(seconds)}),
            )
        };
        let script = Script::new([
            grant(60),
            done(),
            grant(3600),
            allowed(&["*"], &[]),
            allowed(&["*"], &[]),
        ]);
        let changes =
            json!({"client_secret": null, "managed_identity": host, "identity_header": "h"});
        sentinel(changes).test(&script).await.unwrap();

        let asked = script.requests().remove(2);
        let query =
            format!("api-version={version}&resource=http%3A%2F%2F127.0.0.1%3A2%2F&client_id=c1");
        assert_eq!(
            asked.uri().to_string(),
            format!("http://127.0.0.1:3/token?{query}")
        );
        assert_eq!(asked.headers()[header], value);
    }
}

#[tokio::test]
async fn a_test_names_what_is_wrong() {
    let refused = |status, code: u32| {
        (
            status,
            json!({"error_codes": [code], "error_description": "hunter2"}),
        )
    };
    for (replies, expected) in [
        (vec![refused(401, 7_000_222)], "`client_secret` has expired"),
        (vec![refused(400, 90_002)], "no tenant"),
        (vec![done()], "`login_url`"),
        (
            vec![token(), refused(401, 0), token(), refused(401, 0)],
            "this tenant",
        ),
        (vec![token(), refused(403, 0)], "Responder"),
        (vec![token(), refused(404, 0)], "`workspace_id`"),
        (
            vec![token(), done(), allowed(&["*/read"], &[])],
            "comments/write is not allowed",
        ),
        (
            vec![
                token(),
                done(),
                allowed(&["*"], &["microsoft.securityinsights/*"]),
            ],
            "is not allowed",
        ),
    ] {
        let reason = permanent(sentinel(json!({})).test(&Script::new(replies)).await);
        assert!(
            reason.contains(expected) && !reason.contains("hunter2"),
            "{reason}"
        );
    }
}

#[test]
fn bad_settings_are_refused_by_name() {
    for (changes, expected) in [
        (
            json!({"workspace_id": "5842fc7e-7c99-56fc-ad2a-dbdf37496a44"}),
            "not its GUID",
        ),
        (
            json!({"workspace_id": WORKSPACE.replace("/rg/", "/../")}),
            "`workspace_id`",
        ),
        (json!({"managed_identity": "vm"}), "either"),
        (json!({"client_secret": null}), "either"),
        (json!({"tenant_id": null}), "`tenant_id`"),
        (
            json!({"client_secret": null, "managed_identity": "app_service"}),
            "`identity_header`",
        ),
        (json!({"close": true}), "`close`"),
    ] {
        let problem = destination(settings(changes)).err().unwrap();
        assert!(problem.contains(expected), "{problem}");
    }
}
