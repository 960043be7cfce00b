//! A continuous feed of log lines, with no SIEM in between.

mod bodies;
mod ship;
mod syslog;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::eventually;
use crate::support::http::send;
use crate::support::product::Server;

/// One line of a log, which holds the alert with this id.
fn line(id: &str) -> String {
    let alert =
        json!({"id": id, "request": {"method": "GET", "path": "/p", "query": "id=1+OR+1=1"}});
    format!("{alert}\n")
}

/// A line whose writer was stopped in the middle.
fn cut_line() -> String {
    format!("{}\n", &line("cut")[..40])
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

fn append(log: &Path, text: &str) {
    let mut file = File::options().create(true).append(true).open(log).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

async fn jobs(gateway: &Server) -> Vec<Value> {
    let listed = send(gateway.as_admin(Method::GET, "/v1/jobs")).await;
    listed.body["jobs"].as_array().unwrap().clone()
}

/// Waits until the gateway has as many jobs as there are ids, and checks that it has one for each.
async fn assert_receives(gateway: &Server, ids: &[&str]) {
    let what = format!("{ids:?} have arrived");
    eventually(&what, async || jobs(gateway).await.len() >= ids.len()).await;
    let jobs = jobs(gateway).await;
    let mut found = Vec::from_iter(jobs.iter().map(|job| job["alert"]["id"].as_str().unwrap()));
    found.sort_unstable();
    assert_eq!(found, ids);
}
