//! Jobs as CSV, in which no cell is a formula.

use actix_web::get;
use actix_web::web::Bytes;
use futures_util::stream;
use sentinelsandbox_engine::FiredRule;
use utoipa_actix_web::service_config::ServiceConfig;

use super::download::download;
use crate::audit::Event;
use crate::domain::{JobFilter, JobRecord, time_of_event};
use crate::http::access::Viewer;
use crate::http::problem::HttpResult;
use crate::http::query::Filter;
use crate::http::state::State;

type Cell = fn(&JobRecord) -> Option<String>;

const COLUMNS: [(&str, Cell); 26] = [
    ("job", |job| Some(job.id.to_string())),
    ("received_at", |job| Some(job.received_at.to_rfc3339())),
    ("connector", |job| Some(job.connector.clone())),
    ("alert", |job| Some(job.alert.id.clone())),
    ("verdict", |job| {
        Some(job.judgement()?.verdict.code().to_owned())
    }),
    ("overruled_to", |job| {
        Some(job.overruling.as_ref()?.verdict?.code().to_owned())
    }),
    ("reason", |job| Some(job.judgement()?.reason.clone())),
    ("class", |job| job.judgement()?.class.clone()),
    ("blocked", |job| Some(job.alert.blocked?.to_string())),
    ("source", |job| job.alert.source_ip.clone()),
    ("rule", |job| job.alert.rule_id.clone()),
    ("method", |job| job.alert.method.clone()),
    ("host", |job| job.alert.host.clone()),
    ("path", |job| job.alert.path.clone()),
    ("parameter", |job| {
        Some(job.judgement()?.evidence.as_ref()?.parameter.clone())
    }),
    ("input", |job| {
        Some(job.judgement()?.evidence.as_ref()?.input.clone())
    }),
    ("priority", |job| Some(job.priority()?.to_string())),
    ("cause", |job| job.judgement()?.cause(&job.alert)),
    ("next_step", |job| job.judgement()?.next_step()),
    ("twin_result", |job| {
        Some(job.twin()?.result.code().to_owned())
    }),
    ("triage", |job| Some(job.triage?.code().to_owned())),
    ("owner", |job| job.owner.clone()),
    ("event_at", |job| {
        Some(time_of_event(&job.alert)?.to_rfc3339())
    }),
    ("status", |job| Some(job.alert.status?.to_string())),
    ("rules", |job| Some(each_rule(job, |rule| rule.id.clone()))),
    ("matched", |job| {
        Some(each_rule(job, |rule| rule.matched.join(" ")))
    }),
];

/// One cell with something of each rule that fired, in their order.
fn each_rule(job: &JobRecord, shown: fn(&FiredRule) -> String) -> String {
    Vec::from_iter(job.alert.rules().iter().map(shown)).join("; ")
}

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes.service(export_jobs);
}

/// Export every job that matches, as CSV
#[utoipa::path(
    params(JobFilter),
    responses((status = 200, body = String, content_type = "text/csv")),
    security(("role" = ["viewer"]))
)]
#[get("/v1/jobs.csv")]
async fn export_jobs(caller: Viewer, filter: Filter<JobFilter>, app: State) -> HttpResult {
    app.store
        .audit(&caller.actor, Event::Exported.about("jobs.csv"))
        .await?;
    let first = JobFilter {
        after: None,
        limit: Some(u64::MAX),
        ..filter.0
    };
    let pages = stream::try_unfold(
        (app, Some(first)),
        async |(app, filter): (State, Option<JobFilter>)| {
            let Some(filter) = filter else {
                return anyhow::Ok(None);
            };
            let page = app.store.list_jobs(&filter).await?;
            let text = rows(&page.items, filter.after.is_none())?;
            let next = page.next.map(|after| JobFilter {
                after: Some(after),
                ..filter
            });
            Ok(Some((text, (app, next))))
        },
    );
    Ok(download("text/csv; charset=utf-8", "jobs.csv").streaming(pages))
}

fn rows(jobs: &[JobRecord], is_first: bool) -> anyhow::Result<Bytes> {
    // The byte-order mark makes Excel read it as UTF-8.
    let start = if is_first { "\u{feff}" } else { "" };
    let mut csv = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(Vec::from(start));
    if is_first {
        csv.write_record(COLUMNS.map(|(name, _)| name))?;
    }
    for job in jobs {
        csv.write_record(COLUMNS.map(|(_, cell)| inert(&cell(job).unwrap_or_default())))?;
    }
    Ok(csv.into_inner()?.into())
}

/// Puts an apostrophe wherever a formula could start. That is after a semicolon too, where some
/// locales split a line.
fn inert(text: &str) -> String {
    let defuse = |piece: &str| {
        let is_formula = piece
            .trim_start_matches(|c: char| c.is_whitespace() || c == '"')
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{piece}", if is_formula { "'" } else { "" })
    };
    text.split_inclusive(';').map(defuse).collect()
}
