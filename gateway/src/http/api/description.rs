//! The parts of the OpenAPI description that no handler states.

use utoipa::PartialSchema;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, ResponseBuilder};

use crate::http::problem::ProblemDocument;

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
        let operations = [
            &mut path.get,
            &mut path.post,
            &mut path.put,
            &mut path.patch,
            &mut path.delete,
        ];
        for operation in operations.into_iter().flatten() {
            operation
                .responses
                .responses
                .insert("default".to_owned(), problem.clone().into());
            // A handler's tag is its module's path, of which only the last part is published.
            for tag in operation.tags.iter_mut().flatten() {
                *tag = tag.rsplit("::").next().unwrap_or_default().to_owned();
            }
        }
    }
    api
}
