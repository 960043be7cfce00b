//! A report's indicators as a STIX 2.1 bundle.

use std::collections::BTreeSet;

use sentinelsandbox_protocol::analysis::IndicatorKind;
use serde_json::{Value, json};
use uuid::Uuid;

use super::report::FileReport;
use crate::Verdict;

impl FileReport {
    /// A STIX 2.1 bundle with every name and address, and the hashes of the file, of its members
    /// with findings and of the files that it wrote.
    ///
    /// `created` is an RFC 3339 time in UTC, with milliseconds. The same report and time give the
    /// same bundle.
    pub fn stix(&self, created: &str) -> Value {
        let bundle = Bundle {
            file_hash: self.sha256.as_deref().unwrap_or_default(),
            created,
            has_findings: self.judgement.verdict == Verdict::FileFindings,
        };
        let mut objects = Vec::new();
        for hash in notable_hashes(self) {
            objects.push(bundle.indicator("file:hashes.'SHA-256'", hash));
        }
        for indicator in &self.indicators {
            let property = match indicator.kind {
                IndicatorKind::Url => "url:value",
                IndicatorKind::Domain => "domain-name:value",
                IndicatorKind::Ipv4 => "ipv4-addr:value",
                IndicatorKind::Ipv6 => "ipv6-addr:value",
            };
            objects.push(bundle.indicator(property, &indicator.value));
        }
        json!({"type": "bundle", "id": bundle.id("bundle", ""), "objects": objects})
    }
}

fn notable_hashes(report: &FileReport) -> BTreeSet<&str> {
    let mut hashes = BTreeSet::new();
    if let Some(hash) = &report.sha256 {
        hashes.insert(hash.as_str());
    }
    for member in &report.members {
        let path = &member.entry.path;
        if report.findings.iter().any(|finding| finding.path == *path) {
            hashes.insert(&member.entry.sha256);
        }
    }
    if let Some(run) = &report.run {
        hashes.extend(
            run.changes
                .iter()
                .filter_map(|change| change.sha256.as_deref()),
        );
    }
    hashes
}

/// What all the objects of one bundle share.
struct Bundle<'a> {
    file_hash: &'a str,
    created: &'a str,
    has_findings: bool,
}

impl Bundle<'_> {
    fn indicator(&self, property: &str, value: &str) -> Value {
        let escaped = value.replace('\\', r"\\").replace('\'', r"\'");
        let pattern = format!("[{property} = '{escaped}']");
        let description = format!(
            "Seen in the analysis of the file with SHA-256 {}.",
            self.file_hash
        );
        // An address in a file is only a lead, so none is called malicious.
        let category = if self.has_findings {
            "anomalous-activity"
        } else {
            "unknown"
        };
        json!({
            "type": "indicator",
            "spec_version": "2.1",
            "id": self.id("indicator", &pattern),
            "created": self.created,
            "modified": self.created,
            "name": value,
            "description": description,
            "indicator_types": [category],
            "pattern": pattern,
            "pattern_type": "stix",
            "valid_from": self.created,
        })
    }

    /// An id that depends only on the file, the time and what the object is about. STIX asks for a
    /// UUID of version 4 in these objects, so the bits of a hash stand in for random ones.
    fn id(&self, object_type: &str, about: &str) -> String {
        let name = format!("{} {} {about}", self.file_hash, self.created);
        let hashed = Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes());
        let uuid = uuid::Builder::from_random_bytes(hashed.into_bytes()).into_uuid();
        format!("{object_type}--{uuid}")
    }
}
