//! The REST API. Its OpenAPI description is gathered from the same list that routes it.

mod advice;
mod audit;
mod configuration;
mod connectors;
mod events;
mod evidence;
mod export;
mod files;
pub mod health;
mod jobs;
pub mod reports;
mod review;
mod session;
mod sso;
mod submissions;
mod users;
mod webhooks;

use actix_web::HttpResponseBuilder;
use actix_web::http::header::ContentDisposition;
use utoipa::PartialSchema;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, ResponseBuilder};
use utoipa_actix_web::service_config::ServiceConfig;

use super::problem::ProblemDocument;

pub fn routes(routes: &mut ServiceConfig) {
    let groups = [
        webhooks::routes,
        health::routes,
        session::routes,
        sso::routes,
        jobs::routes,
        export::routes,
        review::routes,
        submissions::routes,
        files::routes,
        evidence::routes,
        advice::routes,
        events::routes,
        reports::routes,
        connectors::routes,
        configuration::routes,
        users::routes,
        audit::routes,
    ];
    for group in groups {
        group(routes);
    }
}

/// Adds what holds for every route.
pub fn described(mut api: OpenApi) -> OpenApi {
    api.info = Info::new("SentinelSandbox", env!("CARGO_PKG_VERSION"));
    let bearer = |words| {
        SecurityScheme::Http(
            HttpBuilder::new()
                .scheme(HttpAuthScheme::Bearer)
                .description(Some(words))
                .build(),
        )
    };
    let components = api.components.get_or_insert_default();
    components.add_security_scheme(
        "role",
        bearer("An API token, or a console session. Its scope is the lowest role that may call."),
    );
    components.add_security_scheme(
        "sender",
        bearer("The connector's own credentials: a signature, unless its `auth` says otherwise."),
    );
    components
        .schemas
        .insert("Problem".to_owned(), ProblemDocument::schema());

    let content = Content::new(Some(Ref::from_schema_name("Problem")));
    let problem = ResponseBuilder::new()
        .description("What went wrong")
        .content("application/problem+json", content)
        .build();
    for path in api.paths.paths.values_mut() {
        for operation in [
            &mut path.get,
            &mut path.post,
            &mut path.put,
            &mut path.patch,
            &mut path.delete,
        ]
        .into_iter()
        .flatten()
        {
            operation
                .responses
                .responses
                .insert("default".to_owned(), problem.clone().into());
            if let Some(tags) = &mut operation.tags {
                // A handler's tag is its module's path.
                tags.iter_mut()
                    .for_each(|tag| *tag = tag.rsplit("::").next().unwrap_or_default().to_owned());
            }
        }
    }
    api
}

fn download(content_type: &str, file_name: &str) -> HttpResponseBuilder {
    let mut response = actix_web::HttpResponse::Ok();
    response
        .content_type(content_type)
        .insert_header(ContentDisposition::attachment(file_name));
    response
}
