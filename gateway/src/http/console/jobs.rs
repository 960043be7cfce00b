//! The list of jobs, and the page for submitting one's own.

use actix_web::HttpRequest;
use askama::Template;
use sentinelsandbox_engine::{Verdict, contracts};

use super::show::{Show, Tone};
use super::{Frame, render};
use crate::http::access::{Analyst, Viewer};
use crate::http::input::Filter;
use crate::http::{Answer, State};
use crate::store::{Campaign, JobFilter, JobRecord, JobState, Order, PASTED};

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
        classes.extend(
            Some(self.frame.asked("class"))
                .filter(|asked| !asked.is_empty() && !classes.contains(asked)),
        );
        classes
    }
}

pub async fn jobs(
    caller: Viewer,
    request: HttpRequest,
    Filter(mut filter): Filter<JobFilter>,
    gateway: State,
) -> Answer {
    let (frame, store) = (Frame::new(&caller, &request), &gateway.store);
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

pub async fn submit(caller: Analyst, request: HttpRequest, gateway: State) -> Answer {
    render(&Submit {
        frame: Frame::new(&caller, &request),
        most_mebibytes: gateway.settings.max_body_bytes >> 20,
    })
}
