//! The manual's recipe for syslog-ng, run as it is printed.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{append, assert_receives, cut_line, line};
use crate::support::product::{Background, Installation};
use crate::support::{free_address, needs};

const MANUAL: &str = include_str!("../../../docs/feed.md");
const PROGRAM: &str = "/usr/sbin/syslog-ng";

#[tokio::test]
async fn syslog_ng_feeds_a_gateway_through_an_outage_and_past_a_cut_line() {
    if !needs::program(PROGRAM, "--version") {
        return;
    }
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &["--auth", "bearer"]);
    installation.set("waf", &json!({"skips_bad_records": true}));
    let (address, log) = (free_address().to_string(), installation.path("audit.log"));
    let folder = log.parent().unwrap();

    let (_, recipe) = MANUAL.split_once("```syslog-ng\n").unwrap();
    let (recipe, _) = recipe.split_once("```").unwrap();
    let recipe = recipe
        .replace("https://gateway.example.com", &format!("http://{address}"))
        .replace("SECRET", &connector.secret)
        .replace("/var/log/modsecurity/audit.log", log.to_str().unwrap())
        .replace("/var/lib/syslog-ng", folder.to_str().unwrap());
    fs::write(
        installation.path("syslog.conf"),
        format!("@version: current\n{recipe}"),
    )
    .unwrap();

    // This one is longer than syslog-ng lets a line be unless it is told otherwise.
    let long = line("b").replace("/p", &"/p".repeat(40_000));
    append(&log, &[line("a"), cut_line(), long].concat());
    let mut syslog = Command::new(PROGRAM);
    syslog
        .args(["--foreground", "--no-caps"])
        .env("no_proxy", "*");
    for (flag, name) in [
        ("cfgfile", "conf"),
        ("persist-file", "state"),
        ("pidfile", "pid"),
        ("control", "ctl"),
    ] {
        syslog.arg(format!("--{flag}={}/syslog.{name}", folder.display()));
    }
    let _syslog = Background::start(&mut syslog);

    let serve = || installation.start(&[], &["serve", "--listen", &address]);
    assert_receives(&serve(), &["a", "b"]).await;
    append(&log, &line("c"));
    // Until the next start, something else answers on the gateway's port.
    drop(std::net::TcpListener::bind(&address).unwrap().accept());
    assert_receives(&serve(), &["a", "b", "c"]).await;
}
