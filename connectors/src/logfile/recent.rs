//! The requests whose audit records have just been read.
//!
//! A container's two streams are not kept in order, so an error log's line can follow the audit
//! record that says all that it does.

use std::collections::VecDeque;

use sentinelsandbox_model::Alert;

use crate::record::digest_id;

/// How many audit records are remembered.
const MOST_RECORDS: usize = 200;

#[derive(Default)]
pub struct RecentAudits(VecDeque<Audited>);

struct Audited {
    /// A digest of its id, its client and its request line.
    request: String,
    classes: Vec<String>,
}

impl RecentAudits {
    pub fn note(&mut self, audit_record: &Alert) {
        if self.0.len() == MOST_RECORDS {
            self.0.pop_front();
        }
        self.0.push_back(Audited {
            request: request_digest(audit_record),
            classes: classes_of(audit_record).cloned().collect(),
        });
    }

    /// Whether an audit record has already given this piece's request, and every class that it names.
    pub fn cover(&self, piece: &Alert) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let request = request_digest(piece);
        self.0.iter().any(|audited| {
            audited.request == request
                && classes_of(piece).all(|class| audited.classes.contains(class))
        })
    }
}

fn request_digest(alert: &Alert) -> String {
    let request = alert.request.as_ref();
    let line = request.map(|request| (&request.method, &request.path, &request.query));
    digest_id(&format!("{:?}", (&alert.id, &alert.source_ip, line)))
}

fn classes_of(alert: &Alert) -> impl Iterator<Item = &String> {
    alert.rule.class.iter().chain(&alert.rule.other_classes)
}
