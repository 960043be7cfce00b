//! Takes untrusted files, and shows what was found in them.

use actix_multipart::Multipart;
use actix_web::http::header;
use actix_web::web::Json;
use actix_web::{HttpRequest, HttpResponse, get, post, web};
use sentinelsandbox_engine::files::FileReport;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::jobs::Job;
use super::progress::{Progress, WaitParam};
use super::webhooks::note_refusal;
use crate::audit::Actor;
use crate::domain::{ConnectorId, FileRecord, JobId, NewFile, Receipt, SharedValue};
use crate::http::access::{Analyst, Viewer};
use crate::http::metering;
use crate::http::problem::{HttpResult, Problem};
use crate::http::query::Filter;
use crate::http::sender;
use crate::http::state::{AppState, State};
use crate::http::upload::{FileFields, FileForm, read_form};
use crate::support::error::UserError;
use crate::support::id::new_id;

/// Adds this file's routes.
pub fn routes(routes: &mut ServiceConfig) {
    routes
        .service(submit_file)
        .service(receive_file)
        .service(show_report)
        .service(run_file);
}

/// Quarantine a file and analyse it, without running it
#[utoipa::path(
    request_body(content = FileForm, content_type = "multipart/form-data"),
    responses((status = 202, body = Job)),
    security(("role" = ["analyst"]))
)]
#[post("/v1/files")]
async fn submit_file(caller: Analyst, form: Multipart, app: State) -> HttpResult {
    let describe = async |fields: FileFields| {
        let connector_id = match fields.connector {
            Some(name) => app.connectors.named(&name).await?.stored.id.clone(),
            None => ConnectorId::pasted(),
        };
        Ok(NewFile {
            sample: fields.sample,
            consent: fields.consent,
            submitter: caller.actor.to_string(),
            connector_id,
            fingerprint: new_id(),
        })
    };
    let receipt = accept(&app, &caller.actor, form, describe).await?;
    let job_id = receipt.job_ids.first().ok_or(UserError::Missing("job"))?;
    let job = app.store.job(job_id).await?;
    Ok(HttpResponse::Accepted()
        .insert_header((header::LOCATION, format!("/v1/jobs/{job_id}")))
        .json(Job::from(job)))
}

/// Take a file from a connector's sender
///
/// Its credentials cover the whole form, so `max_body_bytes` limits it. The verdict goes to that connector alone.
#[utoipa::path(
    params(WaitParam),
    request_body(content = FileForm, content_type = "multipart/form-data"),
    responses((status = 202, body = Progress), (status = 200, body = Progress, description = "It was analysed within `wait`")),
    security(("sender" = []))
)]
#[post("/v1/webhooks/{name}/files")]
async fn receive_file(
    request: HttpRequest,
    body: web::Payload,
    name: web::Path<String>,
    wait: Filter<WaitParam>,
    app: State,
) -> HttpResult {
    let connector = app.connectors.named(&name).await?;
    let wait = wait.0.duration()?;
    let note = |problem: &Problem| note_refusal(&request, &connector, problem, &app);
    let webhook = sender::admit_webhook(&request, body, &connector, &app)
        .await
        .inspect_err(note)?;
    let connector_id = connector.stored.id.clone();
    let fingerprint = app
        .store
        .identity
        .fingerprint("a file's receipt", &webhook.identifying(&connector_id));
    let whole_body = futures_util::stream::iter([Ok(webhook.into_body().into())]);
    let form = Multipart::new(request.headers(), whole_body);
    let describe = async |fields: FileFields| {
        Ok(NewFile {
            sample: fields.sample,
            consent: fields.consent,
            submitter: format!("connector:{name}"),
            connector_id,
            fingerprint,
        })
    };
    let receipt = accept(&app, &Actor::Gateway, form, describe)
        .await
        .inspect_err(note)?;
    metering::release(&request);
    let progress = Progress::wait_for(&app, &receipt, wait).await?;
    Ok(progress.respond(&request, &connector, &receipt, &app))
}

/// Streams a form's file into quarantine and queues it. A refused or repeated one leaves nothing
/// behind.
async fn accept(
    app: &AppState,
    actor: &Actor,
    form: Multipart,
    describe: impl AsyncFnOnce(FileFields) -> HttpResult<NewFile>,
) -> HttpResult<Receipt> {
    let mut upload = app.store.begin_upload();
    let outcome: HttpResult<Receipt> = async {
        let fields = read_form(form, &mut upload, app.settings.files.limits.file_bytes).await?;
        Ok(app
            .store
            .accept_file(actor, &upload, describe(fields).await?)
            .await?)
    }
    .await;
    match &outcome {
        Ok(receipt) if receipt.is_new => app.signals.announce_queued(),
        _ => upload.discard().await,
    }
    outcome
}

#[derive(Serialize, ToSchema)]
struct Report {
    file: FileRecord,
    /// Sanitised, and the same as `file analyze --json` prints. Null until the job is done.
    #[schema(value_type = Option<Object>)]
    report: Option<FileReport>,
    /// The report's domains, addresses and hashes that other files showed too: the rarest 50.
    shared: Vec<SharedValue>,
}

/// Show a file's submitter and report
#[utoipa::path(responses((status = 200, body = Report)), security(("role" = ["viewer"])))]
#[get("/v1/jobs/{id}/report")]
async fn show_report(_: Viewer, id: web::Path<String>, app: State) -> HttpResult<Json<Report>> {
    let id = JobId::from(id.into_inner());
    let file = app.store.file_of(&id).await?;
    let report = app.store.file_report(&id).await?;
    let shared = app.store.shared_values(&id, report.as_ref()).await?;
    Ok(Json(Report {
        file,
        report,
        shared,
    }))
}

/// Run a job's file under gVisor or in a virtual machine, as a new job
#[utoipa::path(responses((status = 202, body = Job)), security(("role" = ["analyst"])))]
#[post("/v1/jobs/{id}/run")]
async fn run_file(caller: Analyst, id: web::Path<String>, app: State) -> HttpResult {
    let id = JobId::from(id.into_inner());
    check_runnable(&id, &app).await?;
    let run_id = app.store.run_file(&caller.actor, &id).await?;
    app.signals.announce_queued();
    Ok(HttpResponse::Accepted().json(Job::from(app.store.job(&run_id).await?)))
}

/// Fails unless the job is a file's, and files may be run.
pub async fn check_runnable(id: &JobId, app: &AppState) -> HttpResult<()> {
    // An alert's job is refused as such, whether or not runs are on.
    app.store.file_of(id).await?;
    if !app.settings.files.dynamic.enabled {
        let advice = "dynamic analysis is off; an admin can set `files.dynamic.enabled`";
        return Err(UserError::conflict(advice).into());
    }
    Ok(())
}
