//! The records of ModSecurity's audit log.

use std::fmt;

use serde_json::Value;

use crate::support::nginx::Nginx;

/// The rule that fires when a request's anomaly score reaches the threshold.
const THRESHOLD_RULE: &str = "949110";

pub struct Record {
    /// As it was logged. An upload makes it invalid UTF-8.
    line: Vec<u8>,
    transaction: Value,
}

/// Every whole record that this WAF has logged.
pub fn read(waf: &Nginx) -> Vec<Record> {
    let log = std::fs::read(waf.audit_log()).unwrap();
    log.split_inclusive(|byte| *byte == b'\n')
        .filter(|line| line.ends_with(b"\n"))
        .map(Record::parse)
        .collect()
}

/// A log of these records.
pub fn join<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<u8> {
    let lines = records.into_iter().flat_map(|record| &record.line);
    lines.copied().collect()
}

impl Record {
    fn parse(line: &[u8]) -> Self {
        let mut record: Value = serde_json::from_str(&String::from_utf8_lossy(line)).unwrap();
        Self {
            line: line.to_vec(),
            transaction: record["transaction"].take(),
        }
    }

    pub fn id(&self) -> &str {
        self.transaction["unique_id"].as_str().unwrap()
    }

    pub fn target(&self) -> &str {
        self.transaction["request"]["uri"].as_str().unwrap()
    }

    pub fn status(&self) -> u64 {
        self.transaction["response"]["http_code"].as_u64().unwrap()
    }

    /// The ids of the rules that fired.
    pub fn rules(&self) -> Vec<&str> {
        let messages = self.transaction["messages"].as_array().unwrap();
        messages
            .iter()
            .map(|message| message["details"]["ruleId"].as_str().unwrap())
            .collect()
    }

    pub fn is_over_threshold(&self) -> bool {
        self.rules().contains(&THRESHOLD_RULE)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let method = self.transaction["request"]["method"].as_str().unwrap();
        let (target, status, rules) = (self.target(), self.status(), self.rules().join(" "));
        write!(out, "{method} {target:.100} got {status}, rules [{rules}]")
    }
}
