//! What a person is told of one verdict, or of many at once. It is plain text, with no request text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sentinelsandbox_model::Priority;

use crate::delivery::Notice;

/// The most alerts that a digest lists one by one.
const MOST_LISTED: usize = 5;
const MOST_RULES_NAMED: usize = 8;

/// A message, for any chat or ticket system to lay out.
pub struct Message<'a> {
    pub title: String,
    pub paragraphs: Vec<String>,
    /// What the verdicts do not prove.
    pub small_print: String,
    /// The most pressing of its verdicts.
    pub lead: &'a Notice,
}

impl<'a> Message<'a> {
    /// The message for these verdicts, unless there is none.
    pub fn of(notices: &'a [Notice]) -> Option<Self> {
        let mut sorted: Vec<_> = notices.iter().collect();
        sorted.sort_by_cached_key(|it| Reverse((it.priority(), it.judgement.verdict.rank())));
        let lead = *sorted.first()?;
        let (title, paragraphs) = if sorted.len() == 1 {
            (headline(lead), details(lead))
        } else {
            (counts(notices), digest(&sorted))
        };
        Some(Self {
            title,
            paragraphs,
            small_print: lead.limitations().join(" "),
            lead,
        })
    }
}

/// Such as `High: sqli on shop.example.com`.
fn headline(notice: &Notice) -> String {
    let mut headline = match notice.priority() {
        Priority::None => "Cleared".to_owned(),
        priority => priority.code()[..1].to_uppercase() + &priority.code()[1..],
    };
    if notice.overruled_by().is_some() {
        headline += ", after an overruling";
    }
    let on_twin = notice.judgement.twin.iter().flat_map(|it| &it.evidence);
    let mut classes = on_twin.map(|it| &it.class).chain(&notice.judgement.class);
    headline += &format!(": {}", classes.next().map_or("alert", String::as_str));
    if let Some(host) = notice.facts().request_host {
        headline += &format!(" on {host}");
    }
    headline
}

fn details(notice: &Notice) -> Vec<String> {
    let judgement = &notice.judgement;
    let mut paragraphs = vec![judgement.summary.clone()];
    paragraphs.extend(judgement.twin.iter().map(|answer| answer.sentence()));
    let next_step = judgement.next_step();
    paragraphs.extend(next_step.map(|step| format!("Next step: {step}")));
    paragraphs.push(facts(notice));
    paragraphs
}

/// Such as `From 192.0.2.7, rules 942100, status 200, not blocked (job …)`.
fn facts(notice: &Notice) -> String {
    let facts = notice.facts();
    let mut parts = vec![format!("Connector {}", notice.connector)];
    parts.extend(facts.source_ip.map(|source| format!("from {source}")));
    if !facts.rule_ids.is_empty() {
        let named = facts.rule_ids.len().min(MOST_RULES_NAMED);
        parts.push(format!("rules {}", facts.rule_ids[..named].join(" ")));
    }
    parts.extend(facts.http_status.map(|status| format!("status {status}")));
    match facts.blocked {
        Some(true) => parts.push("blocked".to_owned()),
        Some(false) => parts.push("not blocked".to_owned()),
        None => {}
    }
    format!("{} (job {})", parts.join(", "), notice.job_id)
}

/// Such as `120 alerts: 2 high, 118 low`.
fn counts(notices: &[Notice]) -> String {
    let mut by_priority = BTreeMap::<_, usize>::new();
    for notice in notices {
        *by_priority.entry(Reverse(notice.priority())).or_default() += 1;
    }
    let counts = by_priority.iter().map(|(it, count)| match it.0 {
        Priority::None => format!("{count} cleared"),
        priority => format!("{count} {priority}"),
    });
    format!(
        "{} alerts: {}",
        notices.len(),
        Vec::from_iter(counts).join(", ")
    )
}

fn digest(sorted: &[&Notice]) -> Vec<String> {
    let line = |notice: &&Notice| format!("{}. {}", headline(notice), facts(notice));
    let mut paragraphs: Vec<_> = sorted.iter().take(MOST_LISTED).map(line).collect();
    if sorted.len() > MOST_LISTED {
        let others = sorted.len() - MOST_LISTED;
        paragraphs.push(format!("And {others} more, none of a higher priority."));
    }
    paragraphs
}
