//! The exclusions that a gateway offers for a log.

use reqwest::Method;

use crate::support::http::send;
use crate::support::product::Installation;

/// Has a gateway judge this log, and downloads its file of exclusions.
pub async fn exclusions_for(installation: &Installation, log: Vec<u8>) -> String {
    let gateway = installation.serve();
    let submitted = send(gateway.as_admin(Method::POST, "/v1/submissions").body(log)).await;
    assert_eq!(submitted.body["unreadable"], 0, "{}", submitted.body);
    for job in submitted.body["jobs"].as_array().unwrap() {
        let id = job.as_str().unwrap();
        gateway.job_when(id, "/state", "done").await;
    }

    let download = gateway.as_admin(Method::GET, "/v1/tuning.conf");
    let reply = download.send().await.unwrap();
    assert_eq!(reply.status(), 200, "GET /v1/tuning.conf");
    reply.text().await.unwrap()
}
