//! The list of jobs, and the page for submitting one's own.

use actix_web::HttpRequest;
use askama::Template;
use chrono::{DateTime, Utc};
use sentinelsandbox_engine::{Priority, Verdict, contracts};

use super::frame::Frame;
use super::owners::owners;
use super::page::render;
use super::show::{Show, Tone};
use crate::domain::{
    Campaign, JobFilter, JobRecord, JobState, NO_OWNER, Order, PASTED, Triage, time_of_event,
};
use crate::http::access::{Analyst, Viewer};
use crate::http::problem::HttpResult;
use crate::http::query::Filter;
use crate::http::state::State;

/// A job, or a campaign of several shown by its lead.
enum Row {
    Job(JobRecord),
    Campaign(Campaign),
}

impl Row {
    fn job(&self) -> &JobRecord {
        match self {
            Self::Job(job) | Self::Campaign(Campaign { lead: job, .. }) => job,
        }
    }

    fn campaign(&self) -> Option<&Campaign> {
        match self {
            Self::Campaign(campaign) if campaign.jobs > 1 => Some(campaign),
            _ => None,
        }
    }
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct Jobs {
    frame: Frame,
    rows: Vec<Row>,
    next: Option<String>,
    backlog: i64,
    connectors: Vec<String>,
    owners: Vec<String>,
    /// When the list was read, so that work on all of it touches no later job.
    seen_at: DateTime<Utc>,
}

impl Jobs {
    /// Whether the query has anything that narrows the list, its triage aside.
    fn is_filtered(&self) -> bool {
        let is_plain = |name: &str| ["order", "triage", "view"].contains(&name);
        !self.frame.query.iter().all(|(name, _)| is_plain(name))
    }

    fn has_rarer_filters(&self) -> bool {
        let names = [
            "class",
            "connector",
            "since",
            "rule",
            "status",
            "from",
            "to",
        ];
        names.iter().any(|name| !self.frame.asked(name).is_empty())
    }

    fn classes(&self) -> Vec<&str> {
        let mut classes: Vec<_> = contracts()
            .iter()
            .map(|contract| contract.class.as_str())
            .collect();
        // A class that has no fixture can still be asked for by a link.
        let asked = self.frame.asked("class");
        if !asked.is_empty() && !classes.contains(&asked) {
            classes.push(asked);
        }
        classes
    }
}

/// The list of jobs, which with no query is the open queue. It groups them by campaign unless the
/// filter asks for single jobs.
pub async fn jobs(
    caller: Viewer,
    request: HttpRequest,
    Filter(mut filter): Filter<JobFilter>,
    app: State,
) -> HttpResult {
    let seen_at = Utc::now();
    let store = &app.store;
    let mut frame = Frame::new(&caller, &request);
    if frame.query.is_empty() {
        filter.triage = Some(Triage::Open);
        frame
            .query
            .push(("triage".to_owned(), Triage::Open.code().to_owned()));
    }
    // With the order in every link, none has an empty query by chance.
    if filter.order.is_none() {
        filter.order = Some(Order::Urgent);
        frame.query.push(("order".to_owned(), "urgent".to_owned()));
    }
    let is_flat = filter.splits_campaigns()
        || filter.submission.is_some()
        || filter.state.is_some()
        || frame.asked("view") == "each";
    let (rows, next) = if is_flat {
        let page = store.list_jobs(&filter).await?;
        (page.items.into_iter().map(Row::Job).collect(), page.next)
    } else {
        let page = store.campaigns(&filter).await?;
        (
            page.items.into_iter().map(Row::Campaign).collect(),
            page.next,
        )
    };
    let connectors = store
        .connectors()
        .await?
        .into_iter()
        .map(|connector| connector.name)
        .chain([PASTED.to_owned()])
        .collect();
    render(&Jobs {
        owners: owners(&frame, store).await?,
        frame,
        rows,
        next,
        seen_at,
        backlog: store.backlog().await?,
        connectors,
    })
}

#[derive(Template)]
#[template(path = "submit.html")]
struct Submit {
    frame: Frame,
    most_mebibytes: usize,
}

/// The page for submitting an alert, a log or a file.
pub async fn submit(caller: Analyst, request: HttpRequest, app: State) -> HttpResult {
    render(&Submit {
        frame: Frame::new(&caller, &request),
        most_mebibytes: app.settings.max_body_bytes >> 20,
    })
}
