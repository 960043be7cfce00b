//! The list of jobs, and the page for submitting one's own.

use actix_web::HttpRequest;
use askama::Template;
use sentinelsandbox_engine::{Verdict, contracts};

use super::frame::Frame;
use super::page::render;
use super::show::{Show, Tone};
use crate::domain::{Campaign, JobFilter, JobRecord, JobState, Order, PASTED};
use crate::http::access::{Analyst, Viewer};
use crate::http::input::Filter;
use crate::http::problem::HttpResult;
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
    order: &'static str,
    backlog: i64,
    connectors: Vec<String>,
}

impl Jobs {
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

/// The list of jobs. It groups them by campaign unless the filter asks for single jobs.
pub async fn jobs(
    caller: Viewer,
    request: HttpRequest,
    Filter(mut filter): Filter<JobFilter>,
    app: State,
) -> HttpResult {
    let frame = Frame::new(&caller, &request);
    let store = &app.store;
    let order = *filter.order.get_or_insert(Order::Urgent);
    let is_flat = filter.needs_verdict()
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
    let order = if order == Order::Urgent {
        "urgent"
    } else {
        "newest"
    };
    render(&Jobs {
        frame,
        rows,
        next,
        order,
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
