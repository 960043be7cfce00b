//! The parts of the OpenAPI description that no handler states.

use utoipa::PartialSchema;
use utoipa::openapi::path::{Operation, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, RefOr, Required, ResponseBuilder};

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
    for (template, path) in &mut api.paths.paths {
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
            add_path_parameters(operation, template);
            // A handler's tag is its module's path, of which only the last part is published.
            for tag in operation.tags.iter_mut().flatten() {
                *tag = tag.rsplit("::").next().unwrap_or_default().to_owned();
            }
        }
    }
    api
}

/// Declares each `{name}` in a path that the operation does not, as when an extractor reads it.
fn add_path_parameters(operation: &mut Operation, template: &str) {
    for segment in template.split('/') {
        let Some(name) = segment
            .strip_prefix('{')
            .and_then(|it| it.strip_suffix('}'))
        else {
            continue;
        };
        let parameters = operation.parameters.get_or_insert_default();
        let is_it = |known: &RefOr<Parameter>| matches!(known, RefOr::T(it) if it.name == name);
        if !parameters.iter().any(is_it) {
            let parameter = ParameterBuilder::new()
                .name(name)
                .parameter_in(ParameterIn::Path)
                .required(Required::True)
                .schema(Some(String::schema()));
            parameters.push(parameter.build().into());
        }
    }
}
