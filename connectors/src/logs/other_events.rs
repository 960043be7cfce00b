//! What known logs write between their alerts. It is passed over, and is no error.
//!
//! Each test looks only at what a logger writes ahead of any client's text, so that no client can
//! make a request look like one of these.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::detect::UNPARSED_FIELDS;
use super::formats::modsecurity::native;
use super::formats::proxies::{caddy, envoy};
use super::formats::{citrix, har, open_appsec, suricata};
use crate::record::{JsonFields, pattern};

/// What Compose, kubectl, a container runtime or syslog puts before a program's line.
const PREFIXES: [&str; 4] = [
    r"[-\w.]+ +\| ?",
    r"\[pod/\S+\] ",
    r"[0-9-]{10}T[-+0-9:.Z]+ (?:std(?:out|err) [FP] )?",
    r"(?:<[0-9]+>)?(?:[A-Z][a-z]{2} [ 0-9:]{11}|[0-9-]{10}T[-+0-9:.Z]+) [-\w.]+ (?:[-\w./]+(?:\[[0-9]+\]:?|:) )?",
];

/// The starts of the lines that programs write about themselves.
const OWN_LINES: [&str; 11] = [
    // The error logs of nginx, Apache and Envoy.
    r"[0-9]{4}/[0-9/]{5} [0-9:]{8} \[[a-z]+\] ",
    r"\[[A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9:.]+\] \[",
    r"\[[0-9-]{10} [0-9:.]+\]\[[0-9]+\]\[[a-z]+\]\[",
    // Kubernetes' klog, in which an ingress controller writes.
    r"[IWEF][0-9]{4} [0-9:.]+ +[0-9]+ \S+:[0-9]+\] ",
    // A plain TCP connection through Envoy.
    r#"\[[0-9-]{10}T[0-9:.]+Z\] "- - -" "#,
    // HAProxy's notes on its servers, and on a connection with no request to show.
    r"(?:Proxy \S+ (?:started|stopped)|Server \S+ is (?:UP|DOWN)|backend \S+ has no server)",
    r"[0-9A-Fa-f.:]+ \[[0-9A-Za-z/:.]+\] \S+: [A-Z]",
    r"Connect from \S+ to \S+ \(",
    // Barracuda's system, audit and network logs, and Fortinet's event and audit logs.
    r"(?:<[0-9]+>)?[0-9-]{10} [0-9:.]+ [-+][0-9]{4} +\S+ (?:SYS|AUDIT|NF) ",
    r#"(?:<[0-9]+>)?(?:date=\S+ )?time=\S+ (?:\w+=(?:"[^"]*"|\S+) ){1,8}type="?event"#,
    r"CEF:0\|(?:[^|]*\|){6}cat=(?:audit|event) ",
];

/// Whether a record that gave no alert is one of these.
pub fn is_other_event(record: &Value) -> bool {
    if let Value::String(line) = record {
        return is_other_line(line);
    }
    let record = JsonFields(record);
    suricata::is_other_event(record)
        || caddy::is_other_event(record)
        || envoy::is_other_event(record)
        || har::is_other_event(record)
        || open_appsec::is_other_event(record)
        || record
            .first(&UNPARSED_FIELDS)
            .is_some_and(|line| is_other_line(&line))
}

fn is_other_line(line: &str) -> bool {
    static OWN_LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            "^(?:{})?(?:{})",
            PREFIXES.join("|"),
            OWN_LINES.join("|")
        ))
    });
    // A snippet of an audit log may have a boundary above its messages.
    OWN_LINE.is_match(line) || citrix::is_other_line(line) || native::boundary(line).is_some()
}
