//! Adds an analyser's events to a report.
//!
//! A file may have taken its analyser over. So no text in an event is trusted, and an event that
//! comes when no honest analyser would send it is dropped.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use sentinelsandbox_model::redaction::redact;
use sentinelsandbox_protocol::analysis::{Change, Event, FileEntry, Gap, Step};

use super::report::{FileReport, Member};
use crate::neutralise;

const CONSOLE_LINES: usize = 200;

pub fn add_to(report: &mut FileReport, event: Event) {
    match event {
        Event::Finding(finding) => report.add_finding(finding),
        Event::Gap(gap) => report.gaps.push(Gap {
            code: gap.code,
            path: redact(&gap.path),
            detail: redact(&gap.detail),
        }),
        Event::Indicator(indicator) => {
            // An indicator is of use only as it stands, so one that is not safe as it is goes.
            if neutralise(&indicator.value) == indicator.value {
                report.indicators.insert(indicator);
            }
        }
        event if report.run.is_some() => add_event_of_a_run(report, event),
        event => add_event_of_an_inspection(report, event),
    }
}

fn add_event_of_an_inspection(report: &mut FileReport, event: Event) {
    match event {
        // The signature is checked before anything parses the file, and so before the first entry.
        Event::Signer(key) if report.members.is_empty() => report.signer = Some(neutralise(&key)),
        Event::Entry(entry) => report.members.push(Member {
            entry: FileEntry {
                path: redact(&entry.path),
                sha256: redact(&entry.sha256),
                media_type: redact(&entry.media_type),
                ..entry
            },
            details: BTreeMap::new(),
        }),
        Event::Detail { topic, lines } => {
            if let Some(member) = report.members.last_mut() {
                let known = member.details.entry(redact(&topic)).or_default();
                known.extend(lines.iter().map(|line| readable(line)));
            }
        }
        _ => {}
    }
}

fn add_event_of_a_run(report: &mut FileReport, event: Event) {
    let Some(run) = &mut report.run else {
        return;
    };
    match event {
        Event::Step(step) => run.timeline.push(Step {
            call: neutralise(&step.call),
            detail: redact(&step.detail),
            ..step
        }),
        Event::Change(change) => run.changes.push(Change {
            kind: change.kind,
            path: redact(&change.path),
            sha256: change.sha256.as_deref().map(neutralise),
        }),
        Event::Console(encoded) => {
            let printed = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            let text = String::from_utf8_lossy(&printed);
            run.console = text.lines().take(CONSOLE_LINES).map(readable).collect();
            report.add_artifact("console.log", printed);
        }
        Event::Capture(encoded) => {
            let pcap = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            report.add_artifact("capture.pcap", pcap);
        }
        _ => {}
    }
}

/// A line of text made safe, with spaces for its tabs so that they are not shown as escapes.
fn readable(line: &str) -> String {
    redact(&line.replace('\t', "    "))
}
