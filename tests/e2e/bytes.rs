//! A request that is not UTF-8 keeps its bytes, from its sender to the sandbox.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::http::send;
use crate::support::product::{Installation, json_lines};
use crate::support::{CLEARED, REPRODUCED};

const FORM: &str = "application/x-www-form-urlencoded";

/// An alert on a whole POST, whose body is given only as bytes.
fn posted(content_type: &str, body: &[u8]) -> Value {
    json!({
        "id": "a",
        "rule": {"class": "sqli", "matched": "body"},
        "request": {
            "method": "POST",
            "path": "/",
            "query": "",
            "headers": [["Content-Type", content_type], ["Content-Length", body.len().to_string()]],
            "body_base64": BASE64_STANDARD.encode(body),
        },
    })
}

#[test]
fn normalize_prints_the_bytes_only_of_a_part_that_is_not_text() {
    let installation = Installation::embedded();
    let normalized = |alert: &Value| {
        let printed = installation.output(&["normalize", "-"], alert.to_string());
        json_lines(&printed).remove(0)
    };
    let given = posted(FORM, b"q=caf\xe9");
    let binary = normalized(&given);
    assert_eq!(binary["request"]["body"], "q=caf\u{fffd}");
    assert_eq!(
        binary["request"]["body_base64"],
        given["request"]["body_base64"]
    );
    assert_eq!(normalized(&binary), binary);

    let text = normalized(&posted(FORM, "q=café".as_bytes()));
    assert_eq!(text["request"]["body"], "q=café");
    assert_eq!(text["request"].get("body_base64"), None);
}

#[test]
fn a_binary_part_can_reproduce_an_alert_but_cannot_clear_one() {
    let verdicts = Installation::embedded().verify(&[
        posted(FORM, b"q=lamp&note=cafe"),
        posted(FORM, b"q=lamp&note=caf\xe9"),
        posted(FORM, b"q=1+OR+1=1&note=caf\xe9"),
    ]);
    assert_eq!(verdicts[0]["verdict"], CLEARED);
    assert_eq!(verdicts[1]["reason"], "request_incomplete");
    assert_eq!(verdicts[1]["missing"], json!(["body"]));
    assert_eq!(verdicts[2]["verdict"], REPRODUCED);
}

#[test]
fn the_input_that_acted_has_its_exact_bytes_in_the_explanation_alone() {
    let installation = Installation::embedded();
    for body in [&b"q=\xe9'+OR+'1'='1"[..], b"q=%E9'+OR+'1'='1"] {
        let arguments = ["verify", "-", "--json", "--explain"];
        let printed = installation.output(&arguments, posted(FORM, body).to_string());
        let mut verdict = json_lines(&printed).remove(0);
        assert_eq!(verdict["verdict"], REPRODUCED);

        let trials = verdict["explanation"].take();
        let deciding = trials.as_array().unwrap().last().unwrap();
        assert_eq!(deciding["input_bytes"], r"\xe9\' OR \'1\'=\'1");
        let redacted = verdict.to_string();
        assert!(!redacted.contains("xe9") && !redacted.contains("base64"));
    }
}

#[test]
fn text_that_contradicts_the_bytes_is_refused() {
    let mut alert = posted(FORM, b"q=1+OR+1=1\xff");
    alert["request"]["body"] = json!("q=lamp");
    let output = Installation::embedded().run(&["verify", "-", "--json"], alert.to_string());
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(
        complaint.contains("differs from body_base64"),
        "{complaint}"
    );
}

#[test]
fn the_size_limit_holds_for_a_body_that_came_as_bytes() {
    let installation = Installation::embedded().with("SENTINEL_POLICY__MAX_ALERT_BYTES", "1000");
    let of_length = |length| posted(FORM, &[&vec![b'a'; length][..], b"\xff"].concat());
    let verdicts = installation.verify(&[of_length(600), of_length(1000)]);
    assert_ne!(verdicts[0]["reason"], "too_large");
    assert_eq!(verdicts[1]["reason"], "too_large");
}

#[tokio::test]
async fn a_binary_upload_is_stored_with_its_alert_and_analysed_whole() {
    let installation = crate::files::installation();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let content = b"Lunch is at the caf\xe9 at noon".as_slice();
    let head = b"--x\r\nContent-Disposition: form-data; name=f; filename=notes\r\n\r\n";
    let body = [head, content, b"\r\n--x--\r\n"].concat();
    let alert = posted("multipart/form-data; boundary=x", &body);

    let carrier = gateway.post(&connector, &alert).await.job_ids().remove(0);
    gateway.job_when(&carrier, "/state", "done").await;
    let path = format!("/v1/jobs/{carrier}/timeline");
    let timeline = send(gateway.as_admin(Method::GET, &path)).await.body;
    let mut entries = timeline["timeline"].as_array().unwrap().iter();
    let found = entries
        .find(|entry| entry["action"] == "file_found")
        .unwrap();
    let file_job = found["detail"]["job"].as_str().unwrap();

    let file = gateway.job_when(file_job, "/state", "done").await;
    assert_eq!(file["alert"]["id"], hex::encode(Sha256::digest(content)));
    assert_eq!(file["verdict"], "FILE_NO_FINDINGS");
}
