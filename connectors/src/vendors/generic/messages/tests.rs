//! Tests of the messages that chats and ticket systems are sent.

use sentinelsandbox_model::{Priority, Verdict};
use serde_json::{Value, json};

use crate::delivery::{Notice, destination};
use crate::testing::{Script, notice, notice_of};

const URL: &str = "https://chat.test/hooks/secret";
const LINK: &str = "https://gateway.test/jobs/job-1";

/// The body of the one request that these notices make.
async fn posted(settings: Value, notices: &[Notice]) -> Value {
    let script = Script::new([(200, json!("ok"))]);
    let destination = destination(settings).unwrap();
    assert_eq!(destination.address(), "https://chat.test");
    destination.deliver(notices, &script).await.unwrap();
    script.calls().remove(0).1
}

fn attack() -> Notice {
    let alert = json!({
        "source_ip": "192.0.2.7", "host": "shop.example.com", "rule_id": "942100",
        "status": 200, "blocked": false, "path": "/PLANTED",
    });
    let alert = serde_json::from_value(alert).unwrap();
    notice().about(&alert).with_link(LINK)
}

#[tokio::test]
async fn slack_reads_no_markup_but_our_own_link() {
    let body = posted(json!({"kind": "slack", "url": URL}), &[attack()]).await;
    let text_of = |block: &Value| block["text"].clone();
    let texts: Vec<_> = body["blocks"]
        .as_array()
        .unwrap()
        .iter()
        .map(text_of)
        .collect();
    assert_eq!(texts[0]["text"], "High: sqli on shop.example.com");
    assert_eq!(
        texts[2]["text"],
        "Connector waf, from 192.0.2.7, rules 942100, status 200, not blocked (job job-1)"
    );
    let marked_up: Vec<_> = texts.iter().filter(|it| it["type"] == "mrkdwn").collect();
    assert_eq!(marked_up.len(), 1);
    assert_eq!(marked_up[0]["text"], format!("<{LINK}|Open the job>"));
    assert!(!body.to_string().contains("PLANTED"));
}

#[tokio::test]
async fn a_flood_is_one_card_that_leads_with_what_is_most_pressing() {
    let cleared = |n: usize| notice_of(&n.to_string(), Verdict::NotReproduced, &[]);
    let mut flood: Vec<_> = (0..999).map(cleared).collect();
    flood.insert(500, attack().with_priority(Priority::Critical));
    let body = posted(json!({"kind": "teams", "url": URL}), &flood).await;

    let card = &body["attachments"][0]["content"];
    let run = |n: usize| card["body"][n]["inlines"][0]["text"].as_str().unwrap();
    assert_eq!(run(0), "1000 alerts: 1 critical, 999 cleared");
    assert!(run(1).starts_with("Critical: sqli on shop.example.com."));
    assert_eq!(run(6), "And 995 more, none of a higher priority.");
    assert_eq!(card["actions"][0]["url"], LINK);
    assert!(!body.to_string().contains(r#""TextBlock""#));
}

#[tokio::test]
async fn a_template_s_values_stay_values() {
    let mut notice = attack();
    notice.judgement.summary = r#"", "admin": true, "x": "{{link}}"#.to_owned();
    let template = json!({
        "fields": {"summary": "[{{ priority }}] {{summary}}", "labels": "{{rule_ids}}"},
        "more": ["{{count}}", "rules {{rule_ids}}{{twin}}", 7],
    });
    let settings = json!({"kind": "template", "url": URL, "body": template});
    let summary = format!("[high] {}", notice.judgement.summary);
    assert_eq!(
        posted(settings, &[notice]).await,
        json!({
            "fields": {"summary": summary, "labels": ["942100"]},
            "more": [1, "rules 942100", 7],
        })
    );
}

#[test]
fn a_template_that_asks_for_what_there_is_not_is_refused() {
    for (body, expected) in [
        (json!({"a": ["x {{payload}}"]}), r#"asks for "payload""#),
        (json!("{{title}}"), "`body` must be JSON"),
    ] {
        let settings = json!({"kind": "template", "url": URL, "body": body});
        let problem = destination(settings).err().unwrap();
        assert!(problem.contains(expected), "{problem}");
    }
}
