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
use super::webhooks::{self, Patience, Progress};
use crate::audit::Actor;
use crate::http::access::{Analyst, Viewer};
use crate::http::input::Filter;
use crate::http::problem::Problem;
use crate::http::state::AppState;
use crate::http::upload::{self, Fields, FileForm};
use crate::http::{Answer, State};
use crate::store::{FileRecord, Handover, PASTED, Receipt};
use crate::support::error::UserError;
use crate::support::id::new_id;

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
async fn submit_file(caller: Analyst, form: Multipart, gateway: State) -> Answer {
    let receipt = accept(
        &gateway,
        &caller.actor,
        form,
        async |Fields {
                   sample,
                   consent,
                   connector,
               }| {
            let connector_id = match connector {
                Some(name) => gateway.connectors.named(&name).await?.stored.id.clone(),
                None => PASTED.to_owned(),
            };
            Ok(Handover {
                sample,
                consent,
                submitter: caller.actor.to_string(),
                connector_id,
                fingerprint: new_id(),
            })
        },
    );
    let job = gateway.store.job(&receipt.await?.job_ids.concat()).await?;
    Ok(HttpResponse::Accepted()
        .insert_header((header::LOCATION, format!("/v1/jobs/{}", job.id)))
        .json(Job::from(job)))
}

/// Take a file from a connector's sender
///
/// Its credentials cover the whole form, so `max_body_bytes` limits it. The verdict goes to that connector alone.
#[utoipa::path(
    params(Patience),
    request_body(content = FileForm, content_type = "multipart/form-data"),
    responses((status = 202, body = Progress), (status = 200, body = Progress, description = "It was analysed within `wait`")),
    security(("sender" = []))
)]
#[post("/v1/webhooks/{name}/files")]
async fn receive_file(
    request: HttpRequest,
    body: web::Payload,
    name: web::Path<String>,
    patience: Filter<Patience>,
    gateway: State,
) -> Answer {
    let (connector, patience) = (
        gateway.connectors.named(&name).await?,
        patience.0.duration()?,
    );
    let note = |problem: &Problem| webhooks::note_refusal(&request, &connector, problem, &gateway);
    let webhook = webhooks::admit(&request, body, &connector, &gateway)
        .await
        .inspect_err(note)?;
    let connector_id = connector.stored.id.clone();
    let identifying = [
        connector_id.as_bytes(),
        webhook.delivery_id().as_bytes(),
        webhook.body(),
    ];
    let fingerprint = gateway
        .store
        .identity
        .fingerprint("a file's receipt", &identifying);
    let form = Multipart::new(
        request.headers(),
        futures_util::stream::iter([Ok(webhook.body().to_vec().into())]),
    );
    let receipt = accept(
        &gateway,
        &Actor::Gateway,
        form,
        async |Fields {
                   sample, consent, ..
               }| {
            Ok(Handover {
                sample,
                consent,
                submitter: format!("connector:{name}"),
                connector_id,
                fingerprint,
            })
        },
    );
    let receipt = receipt.await.inspect_err(note)?;
    let progress = webhooks::progress(&gateway, &receipt, patience).await?;
    Ok(webhooks::answer(
        &request, &connector, &receipt, progress, &gateway,
    ))
}

/// Streams a form's file into quarantine and queues it. A refused or repeated one leaves nothing behind.
async fn accept(
    gateway: &AppState,
    actor: &Actor,
    form: Multipart,
    handover: impl AsyncFnOnce(Fields) -> Answer<Handover>,
) -> Answer<Receipt> {
    let mut upload = gateway.store.begin_upload();
    let outcome: Answer<Receipt> = async {
        let fields =
            upload::read(form, &mut upload, gateway.settings.files.limits.file_bytes).await?;
        Ok(gateway
            .store
            .accept_file(actor, &upload, handover(fields).await?)
            .await?)
    }
    .await;
    match &outcome {
        Ok(receipt) if receipt.is_new => gateway.jobs_queued.send_replace(()),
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
}

/// Show a file's submitter and report
#[utoipa::path(responses((status = 200, body = Report)), security(("role" = ["viewer"])))]
#[get("/v1/jobs/{id}/report")]
async fn show_report(_: Viewer, id: web::Path<String>, gateway: State) -> Answer<Json<Report>> {
    Ok(Json(Report {
        file: gateway.store.file_of(&id).await?,
        report: gateway.store.file_report(&id).await?,
    }))
}

/// Run a job's file under gVisor or a VM runtime, as a new job
#[utoipa::path(responses((status = 202, body = Job)), security(("role" = ["analyst"])))]
#[post("/v1/jobs/{id}/run")]
async fn run_file(caller: Analyst, id: web::Path<String>, gateway: State) -> Answer {
    gateway.store.file_of(&id).await?;
    if !gateway.settings.files.dynamic.enabled {
        return Err(UserError::conflict(
            "dynamic analysis is off; an admin can set `files.dynamic.enabled`",
        )
        .into());
    }
    let run_id = gateway.store.run_file(&caller.actor, &id).await?;
    gateway.jobs_queued.send_replace(());
    Ok(HttpResponse::Accepted().json(Job::from(gateway.store.job(&run_id).await?)))
}
