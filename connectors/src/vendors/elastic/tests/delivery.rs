//! The requests that show verdicts in Elastic, and what its replies mean.

use sentinelsandbox_model::Verdict;
use serde_json::{Value, json};

use crate::delivery::annotation;
use crate::delivery::{DeliveryError, Destination, Notice, destination};
use crate::testing::{Script, notice_of, permanent};

const ORIGIN: [(&str, &str); 2] = [("id", "a1"), ("space", "soc")];

fn settings(kind: &str, mut more: Value) -> Value {
    for (key, value) in [
        ("kind", kind),
        ("url", "http://127.0.0.1:1/base/"),
        ("api_key", "id:key"),
    ] {
        more[key] = json!(value);
    }
    more
}

fn built(kind: &str, more: Value) -> Box<dyn Destination> {
    destination(settings(kind, more)).unwrap()
}

fn updated(count: u8) -> (u16, Value) {
    (
        200,
        json!({"total": count, "updated": count, "version_conflicts": 0, "failures": []}),
    )
}

fn again(notice: Notice) -> Notice {
    Notice {
        is_retry: true,
        ..notice
    }
}

#[tokio::test]
async fn a_cleared_alert_is_tagged_noted_and_closed_in_its_own_space() {
    let notice = notice_of("j1", Verdict::NotReproduced, &ORIGIN);
    let script = Script::new([
        updated(1),
        (200, json!({"note": {"noteId": "n"}})),
        updated(1),
    ]);
    let text = notice.comment();
    built("kibana_alert", json!({"close_cleared": true}))
        .deliver(&[notice], &script)
        .await
        .unwrap();

    let tags =
        json!({"tags_to_add": ["SentinelSandbox:NOT_REPRODUCED_IN_FIXTURE"], "tags_to_remove": []});
    let expected = [
        (
            "POST /base/s/soc/api/detection_engine/signals/tags",
            json!({"ids": ["a1"], "tags": tags}),
        ),
        (
            "PATCH /base/s/soc/api/note",
            json!({"note": {"eventId": "a1", "timelineId": "", "note": text}}),
        ),
        (
            "POST /base/s/soc/api/detection_engine/signals/status",
            json!({"signal_ids": ["a1"], "status": "closed"}),
        ),
    ];
    assert_eq!(
        script.calls(),
        expected.map(|(call, body)| (call.to_owned(), body))
    );
    assert_eq!(
        script.requests()[0].headers()["authorization"],
        "ApiKey aWQ6a2V5"
    );
}

#[tokio::test]
async fn nothing_else_is_closed() {
    let doubts = Verdict::ALL
        .into_iter()
        .filter(|verdict| *verdict != Verdict::NotReproduced);
    let cases = doubts
        .map(|verdict| (true, notice_of("j", verdict, &ORIGIN)))
        .chain([
            (false, notice_of("j", Verdict::NotReproduced, &ORIGIN)),
            (
                true,
                notice_of(
                    "j",
                    Verdict::NotReproduced,
                    &[("id", "a1"), ("suppresses", "true")],
                ),
            ),
        ]);
    for (close_cleared, notice) in cases {
        let script = Script::new([updated(1)]);
        let kibana = built(
            "kibana_alert",
            json!({"note": false, "close_cleared": close_cleared}),
        );
        kibana.deliver(&[notice], &script).await.unwrap();
        assert_eq!(script.calls().len(), 1);
    }
}

#[tokio::test]
async fn a_200_that_changed_nothing_is_a_failure() {
    let deliver = async |replies: Vec<(u16, Value)>| {
        let notices = [notice_of("j", Verdict::Reproduced, &ORIGIN)];
        built("kibana_alert", json!({}))
            .deliver(&notices, &Script::new(replies))
            .await
    };
    assert!(permanent(deliver(vec![updated(0)]).await).contains("updated nothing"));
    assert!(permanent(deliver(vec![(200, json!("<html>"))]).await).contains("check `url`"));
    let refused = json!({"data": {"persistNote": {"code": 403, "note": {}}}});
    assert!(permanent(deliver(vec![updated(1), (200, refused)]).await).contains("403"));
    for busy in [
        (200, json!({"updated": 0, "version_conflicts": 1})),
        (200, json!({"updated": 0, "failures": [{}]})),
    ] {
        assert!(matches!(
            deliver(vec![busy]).await,
            Err(DeliveryError::Retry { .. })
        ));
    }
}

#[tokio::test]
async fn a_retry_adds_a_note_only_if_it_is_not_there() {
    let notices = [again(notice_of("j1", Verdict::Reproduced, &ORIGIN))];
    for (existing, calls) in [
        (notices[0].comment(), 2),
        (notice_of("j2", Verdict::Reproduced, &[]).comment(), 3),
    ] {
        let script = Script::new([
            updated(1),
            (200, json!({"notes": [{"note": existing}]})),
            (200, json!({"note": {}})),
        ]);
        built("kibana_alert", json!({}))
            .deliver(&notices, &script)
            .await
            .unwrap();
        assert_eq!(script.calls().len(), calls);
    }
}

#[tokio::test]
async fn an_alert_cannot_steer_a_call_elsewhere() {
    for origin in [
        &[("id", "a1"), ("space", "../../api/fleet")][..],
        &[("id", "a&b")],
        &[],
    ] {
        let notices = [notice_of("j", Verdict::Reproduced, origin)];
        permanent(
            built("kibana_alert", json!({}))
                .deliver(&notices, &Script::new([]))
                .await,
        );
    }
}

#[tokio::test]
async fn a_case_gets_one_comment_for_a_batch_however_deep_a_retry_must_look() {
    let case = built("kibana_case", json!({"case_id": "c1", "space": "soc"}));
    let notices = ["j1", "j2"].map(|job| notice_of(job, Verdict::Reproduced, &[]));
    let script = Script::new([(200, json!({"id": "c1"}))]);
    case.deliver(&notices, &script).await.unwrap();
    let (call, comment) = script.calls().remove(0);
    assert_eq!(call, "POST /base/s/soc/api/cases/c1/comments");
    assert!(
        comment["comment"]
            .as_str()
            .unwrap()
            .starts_with(annotation::PREFIX)
    );

    let newer = json!({"comments": vec![json!({"comment": "Looking into it."}); 20]});
    let script = Script::new([(200, newer), (200, json!({"comments": [comment]}))]);
    case.deliver(&notices.map(again), &script).await.unwrap();
    assert!(script.calls()[1].0.ends_with("page=2"));
}

#[tokio::test]
async fn a_document_is_created_once_under_its_job_s_id() {
    let index = built("elasticsearch_index", json!({"index": "verdicts"}));
    let notices = [notice_of("j1", Verdict::Reproduced, &[])];
    let script = Script::new([
        (201, json!({"result": "created"})),
        (409, json!({})),
        (200, json!({})),
    ]);
    index.deliver(&notices, &script).await.unwrap();
    index.deliver(&notices, &script).await.unwrap();
    permanent(index.deliver(&notices, &script).await);
    let (call, document) = script.calls().remove(0);
    assert_eq!(call, "PUT /base/verdicts/_create/j1");
    assert_eq!(document["@timestamp"], document["decided_at"]);
}

#[tokio::test]
async fn a_test_names_what_is_wrong() {
    let refusal = |status| (status, json!({"message": "hunter2"}));
    let (case, index) = (json!({"case_id": "c1"}), json!({"index": "verdicts"}));
    for (kind, more, replies, expected) in [
        ("kibana_alert", json!({}), vec![refusal(401)], "`api_key`"),
        (
            "kibana_alert",
            json!({}),
            vec![refusal(403)],
            "alerts index",
        ),
        (
            "kibana_alert",
            json!({}),
            vec![updated(0), refusal(403)],
            "Notes",
        ),
        ("kibana_case", case.clone(), vec![refusal(404)], "`case_id`"),
        (
            "kibana_case",
            case,
            vec![(200, json!({"owner": "observability"}))],
            "another app",
        ),
        (
            "elasticsearch_index",
            index,
            vec![(200, json!({"has_all_requested": false}))],
            "`create_doc`",
        ),
    ] {
        let reason = permanent(built(kind, more).test(&Script::new(replies)).await);
        assert!(
            reason.contains(expected) && !reason.contains("hunter2"),
            "{reason}"
        );
    }
}

#[test]
fn bad_settings_are_refused() {
    for (kind, more) in [
        ("kibana_alert", json!({"close": true})),
        ("kibana_case", json!({"case_id": "../x"})),
        ("elasticsearch_index", json!({"index": "Verdicts"})),
        ("elasticsearch_index", json!({"index": "logs-*"})),
    ] {
        assert!(destination(settings(kind, more)).is_err());
    }
}
