//! A report's indicators as a STIX 2.1 bundle.

use std::collections::BTreeSet;

use sentinelsandbox_protocol::analysis::IndicatorKind;
use serde_json::{Value, json};
use uuid::Uuid;

use super::FileReport;
use crate::Verdict;

impl FileReport {
    /// The hashes of the file, of members with findings and of files that it wrote, and every name and address.
    ///
    /// `created` is an RFC 3339 time in UTC, with milliseconds. The same report and time give the same bundle.
    pub fn stix(&self, created: &str) -> Value {
        let flagged = self.members.iter().map(|member| &member.entry);
        let flagged = flagged.filter(|entry| {
            self.findings
                .iter()
                .any(|finding| finding.path == entry.path)
        });
        let written = self
            .run
            .iter()
            .flat_map(|run| &run.changes)
            .filter_map(|change| change.sha256.as_ref());
        let hashes: BTreeSet<_> = self
            .sha256
            .iter()
            .chain(flagged.map(|entry| &entry.sha256))
            .chain(written)
            .collect();
        let on_the_network = self.indicators.iter().map(|indicator| {
            let property = match indicator.kind {
                IndicatorKind::Url => "url:value",
                IndicatorKind::Domain => "domain-name:value",
                IndicatorKind::Ipv4 => "ipv4-addr:value",
                IndicatorKind::Ipv6 => "ipv6-addr:value",
            };
            (property, &indicator.value)
        });

        let source = self.sha256.as_deref().unwrap_or_default();
        let id = |kind: &str, about: &str| {
            format!(
                "{kind}--{}",
                stable_uuid(&format!("{source} {created} {about}"))
            )
        };
        // An address in a file is a lead. Nothing here shows it to be malicious.
        let category = if self.judgement.verdict == Verdict::FileFindings {
            "anomalous-activity"
        } else {
            "unknown"
        };
        let indicator = |(property, value): (&str, &String)| {
            let pattern = format!(
                "[{property} = '{}']",
                value.replace('\\', r"\\").replace('\'', r"\'")
            );
            json!({
                "type": "indicator",
                "spec_version": "2.1",
                "id": id("indicator", &pattern),
                "created": created,
                "modified": created,
                "name": value,
                "description": format!("Seen in the analysis of the file with SHA-256 {source}."),
                "indicator_types": [category],
                "pattern": pattern,
                "pattern_type": "stix",
                "valid_from": created,
            })
        };
        let of_files = hashes
            .into_iter()
            .map(|hash| ("file:hashes.'SHA-256'", hash));
        let objects: Vec<_> = of_files.chain(on_the_network).map(indicator).collect();
        json!({"type": "bundle", "id": id("bundle", ""), "objects": objects})
    }
}

/// STIX asks for version 4 in these objects, so the bits of a hash stand in for random ones.
fn stable_uuid(name: &str) -> Uuid {
    uuid::Builder::from_random_bytes(
        Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes()).into_bytes(),
    )
    .into_uuid()
}
