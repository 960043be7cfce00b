//! Errors, as `application/problem+json`.

use std::time::Duration;

use actix_web::dev::ServiceResponse;
use actix_web::error::BlockingError;
use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use sentinelsandbox_connectors::intake::Unreadable;
use serde::Serialize;

use crate::connector::Refusal;
use crate::support::error::UserError;

const TRY_AGAIN: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error("{code}")]
pub struct Problem {
    status: StatusCode,
    /// Stable, and safe to log.
    pub code: &'static str,
    /// For the caller alone: it may repeat something that the caller sent.
    pub message: String,
    retry_after: Option<Duration>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct ProblemDocument<'a> {
    r#type: &'a str,
    title: Option<&'a str>,
    status: u16,
    /// Stable.
    code: &'a str,
    detail: &'a str,
    /// The same as `detail`. Kibana shows this, and nothing else.
    message: &'a str,
}

impl Problem {
    pub fn of<B>(response: &ServiceResponse<B>) -> Option<&Self> {
        response.response().error()?.as_error()
    }

    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self {
            status,
            code,
            message: message.into(),
            retry_after: None,
        }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "not_found",
            format!("there is no such {what}"),
        )
    }

    pub fn unauthenticated(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthenticated", message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message).retry_after(TRY_AGAIN)
    }

    pub fn retry_after(self, pause: Duration) -> Self {
        Self {
            retry_after: Some(pause),
            ..self
        }
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        if let Some(pause) = self.retry_after {
            response.insert_header((
                header::RETRY_AFTER,
                pause.as_millis().div_ceil(1000).max(1).to_string(),
            ));
        }
        let (status, title, message) = (
            self.status.as_u16(),
            self.status.canonical_reason(),
            &self.message,
        );
        let document = ProblemDocument {
            r#type: "about:blank",
            title,
            status,
            code: self.code,
            detail: message,
            message,
        };
        response
            .content_type("application/problem+json")
            .json(document)
    }
}

/// Any error that is not the caller's mistake is the store's, and the caller should try again.
impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast::<UserError>()
            .map(Self::from)
            .unwrap_or_else(|error| {
                tracing::error!("the store failed: {error:#}");
                Self::unavailable("the gateway cannot use its database just now; try again")
            })
    }
}

impl From<UserError> for Problem {
    fn from(rejected: UserError) -> Self {
        let message = rejected.to_string();
        match rejected {
            UserError::Invalid(_) => Self::bad_request(message),
            UserError::Missing(what) => Self::not_found(what),
            UserError::Conflict(_) => Self::new(StatusCode::CONFLICT, "conflict", message),
            UserError::Backlog(_) | UserError::FileBacklog(_) => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, "backlog_full", message)
                    .retry_after(TRY_AGAIN)
            }
            UserError::ModelCap(_) => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, "model_cap", message)
            }
            UserError::Unproven(_) => Self::unauthenticated(message),
            UserError::Throttled(pause) => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, "throttled", message).retry_after(pause)
            }
        }
    }
}

impl From<Unreadable> for Problem {
    fn from(Unreadable(message): Unreadable) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "unreadable", message)
    }
}

impl From<BlockingError> for Problem {
    fn from(_: BlockingError) -> Self {
        Self::unavailable("the gateway could not finish reading the body")
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unproven(message) => Self::unauthenticated(message),
            Refusal::Unavailable(message) => Self::unavailable(message),
        }
    }
}

pub async fn no_route(request: HttpRequest) -> Result<HttpResponse, Problem> {
    if request.resource_map().has_resource(request.path()) {
        let message = "this route takes another method; a webhook is a POST";
        return Err(Problem::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "wrong_method",
            message,
        ));
    }
    Err(Problem::not_found("route"))
}
