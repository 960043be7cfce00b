//! Whatever is sent, the gateway's memory stays within its bound.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::attack;
use crate::support::http::{send, signed};
use crate::support::product::{Installation, Server};
use crate::support::{CLEARED, REPRODUCED};

const MOST_MEGABYTES: usize = 250;
const LARGEST_BODY: usize = 16 << 20;

/// One of the kernel's measures of a process's memory, unless the process has ended.
fn megabytes(process_id: u32, measure: &str) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let size = status.lines().find_map(|it| it.strip_prefix(measure))?;
    let kilobytes: usize = size.trim_end_matches("kB").trim().parse().unwrap();
    Some(kilobytes * 1024 / 1_000_000)
}

fn assert_within_bound(gateway: &Server) {
    let peak = megabytes(gateway.process_id(), "VmHWM:").unwrap();
    println!("peak: {peak} MB");
    assert!(peak < MOST_MEGABYTES, "{peak} MB");
}

fn with_request(id: &str, header: [&str; 2], body: &str) -> Value {
    let request =
        json!({"method": "POST", "path": "/p", "query": "", "headers": [header], "body": body});
    json!({"id": id, "rule": {"class": "sqli"}, "request": request})
}

#[tokio::test]
async fn no_request_costs_much_memory_outside_its_sandbox() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let cookie = format!("{}z={}", "a=1; x; ".repeat(1000), "p".repeat(1 << 20));
    let (json, xml) = (
        ["Content-Type", "application/json"],
        ["Content-Type", "text/xml"],
    );
    let nested = |open: &str, close: &str, depth| {
        format!("{}\"a\"{}", open.repeat(depth), close.repeat(depth))
    };
    let attributes = format!("<a {}/>", "b='' ".repeat(300_000));
    let alerts = [
        (
            with_request("cookie", ["Cookie", &cookie], ""),
            "too_many_inputs",
        ),
        (
            with_request("arrays", json, &nested("[", "]", 900_000)),
            "too_many_inputs",
        ),
        (
            with_request("elements", xml, &nested("<a>", "</a>", 250_000)),
            "too_many_inputs",
        ),
        (
            with_request("attributes", xml, &attributes),
            "too_many_inputs",
        ),
        (
            with_request("large", json, &format!("[\"a\",{}", "[".repeat(4 << 20))),
            "too_large",
        ),
    ];
    let mut ids = Vec::new();
    for (alert, _) in &alerts {
        ids.extend(gateway.post(&connector, alert).await.job_ids());
    }
    for (id, (alert, reason)) in ids.iter().zip(&alerts) {
        let job = gateway.job_when(id, "/state", "done").await;
        assert_eq!(job["reason"], *reason, "{}", alert["id"]);
    }
    assert_within_bound(&gateway);
}

/// Sends all of a body but its last byte, and keeps the connection open.
async fn send_unfinished(gateway: &Server, head: String, body: Arc<Vec<u8>>) -> TcpStream {
    let address = gateway.url.trim_start_matches("http://");
    let mut stream = TcpStream::connect(address).await.unwrap();
    let head = format!(
        "{head}Host: x\r\nContent-Length: {}\r\n\r\n",
        body.len() + 1
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    // The gateway hangs up on a sender that it has no room for.
    let _ = stream.write_all(&body).await;
    stream
}

#[tokio::test]
async fn strangers_get_a_small_share_and_keep_no_real_sender_out() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let forged = format!(
        "POST {} HTTP/1.1\r\nwebhook-id: a\r\nwebhook-timestamp: {}\r\nwebhook-signature: v1,AAAA\r\n",
        connector.path,
        chrono::Utc::now().timestamp()
    );
    let sign_in = "POST /session HTTP/1.1\r\n".to_owned();

    let mut first = send_unfinished(&gateway, sign_in.clone(), Arc::new(vec![b' '; 1 << 20])).await;
    let mut strangers = Vec::new();
    for (head, bytes, count) in [(forged, LARGEST_BODY - 1, 24), (sign_in, 2_000_000, 150)] {
        let body = Arc::new(vec![b' '; bytes]);
        let each = (0..count).map(|_| send_unfinished(&gateway, head.clone(), Arc::clone(&body)));
        strangers.extend(join_all(each).await);
    }
    let id = gateway
        .post(&connector, &attack(0))
        .await
        .job_ids()
        .remove(0);
    gateway.job_when(&id, "/verdict", REPRODUCED).await;
    assert_within_bound(&gateway);

    let mut status = [0; 12];
    first.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 503");
}

#[tokio::test]
async fn a_real_sender_s_largest_bodies_are_taken_in_turn_or_told_to_wait() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let post_until_taken = async |number: usize| {
        let body = "b".repeat(LARGEST_BODY - 1000);
        let body = with_request(&number.to_string(), ["Host", "x"], &body).to_string();
        let request = signed(
            gateway.request(Method::POST, &connector.path),
            &connector.secret,
            &body,
        );
        loop {
            // A refusal may close the connection while the body is still being sent.
            if let Ok(response) = request.try_clone().unwrap().send().await {
                if response.status() == 202 {
                    return response.headers()["location"].to_str().unwrap().to_owned();
                }
                assert!(response.status() == 503 && response.headers().contains_key("retry-after"));
            }
            tokio::time::sleep(std::time::Duration::from_millis(rand::random_range(
                500..3000,
            )))
            .await;
        }
    };
    for receipt in join_all((0..4).map(post_until_taken)).await {
        let path = format!("{}?wait=55", receipt.trim_start_matches(&gateway.url));
        let progress = send(gateway.as_admin(Method::GET, &path)).await.body;
        assert_eq!(progress["jobs"][0]["reason"], "too_large");
    }
    assert_within_bound(&gateway);
}

#[tokio::test]
async fn too_many_records_or_values_are_refused_before_they_are_built() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.serve();
    let many = |item: &str| {
        format!(
            "{}{item}",
            format!("{item},").repeat((6 << 20) / item.len())
        )
    };
    let records = many(r#"{"id":1}"#);
    for body in [
        records.clone(),
        format!("[{records}]"),
        format!(r#"{{"alerts":[{records}]}}"#),
        format!(
            r#"{{"id":1,"request":{{"headers":[{}]}}}}"#,
            many(r#"["a","b"]"#)
        ),
    ] {
        let request = gateway.request(Method::POST, &connector.path);
        let answer = send(signed(request, &connector.secret, &body)).await;
        assert_eq!(
            (answer.status, &answer.body["code"]),
            (413, &json!("too_many_alerts"))
        );
    }
    assert_within_bound(&gateway);
}

#[tokio::test]
async fn rotating_the_keys_holds_less_than_it_reseals() {
    const MEGABYTES: usize = 64;
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let gateway = installation.start(&[], &["serve", "--no-worker"]);
    let body = "p".repeat(1_000_000);
    for number in 0..MEGABYTES {
        let alert = with_request(&number.to_string(), ["Accept", "*/*"], &body);
        assert_eq!(gateway.post(&connector, &alert).await.status, 202);
    }

    let mut rotation = installation.command(&["keys", "rotate"]).spawn().unwrap();
    let mut peak = None;
    // The executable's own pages, which are more than this, are left out.
    while let Some(held) = megabytes(rotation.id(), "RssAnon:") {
        peak = peak.max(Some(held));
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    assert!(rotation.wait().unwrap().success());
    println!("peak: {peak:?} MB");
    assert!(peak.unwrap() < MEGABYTES);
}

#[test]
fn deep_nesting_below_the_limit_hides_no_attack_and_is_not_cleared() {
    let nested = |value: &str| {
        let body = format!("{}{}{}", "[".repeat(5000), json!(value), "]".repeat(5000));
        with_request("deep", ["Content-Type", "application/json"], &body)
    };
    let verdicts = Installation::embedded().verify(&[nested("1 OR 1=1"), nested("word")]);
    assert_eq!(verdicts[0]["verdict"], REPRODUCED);
    assert_ne!(verdicts[1]["verdict"], CLEARED);
}
