//! Errors, as `application/problem+json`.

use std::time::Duration;

use actix_web::dev::ServiceResponse;
use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use sentinelsandbox_connectors::intake::Unreadable;
use serde::Serialize;

use crate::intake::AuthError;
use crate::store::{Damaged, is_database_error};
use crate::support::error::UserError;

const TRY_AGAIN: Duration = Duration::from_secs(5);

/// What a handler returns.
pub type HttpResult<T = HttpResponse> = Result<T, Problem>;

/// An error as a caller is told it.
#[derive(Debug, thiserror::Error)]
#[error("{code}")]
pub struct Problem {
    status: StatusCode,
    /// A word for programs. It is stable, and safe to log.
    pub code: &'static str,
    /// A sentence for the caller alone, since it may repeat something that the caller sent.
    pub message: String,
    retry_after: Option<Duration>,
}

/// The body of every error, as RFC 9457 describes it.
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
    /// The problem that a response was made from, if it was.
    pub fn of<B>(response: &ServiceResponse<B>) -> Option<&Self> {
        response.response().error()?.as_error()
    }

    /// A problem with this status, code and message.
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self {
            status,
            code,
            message: message.into(),
            retry_after: None,
        }
    }

    /// A 400, for a mistake in the request.
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    /// A 404 that says there is no such `what`.
    pub fn not_found(what: &str) -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "not_found",
            format!("there is no such {what}"),
        )
    }

    /// A 401, for a caller who has not proved who they are.
    pub fn unauthenticated(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthenticated", message)
    }

    /// A 503 that asks the caller to try again soon.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message).retry_after(TRY_AGAIN)
    }

    /// The same, for a gateway that has more to do than it has room for.
    pub fn busy(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "busy", message).retry_after(TRY_AGAIN)
    }

    /// The same problem, with a `Retry-After` header.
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
        let status = self.status.as_u16();
        let title = self.status.canonical_reason();
        let message = &self.message;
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

/// An error that is not the caller's mistake is logged, and the caller is asked to try again, so
/// that a sender keeps its alerts.
impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        if let Some(mistake) = error.downcast_ref::<UserError>() {
            return mistake.clone().into();
        }
        if let Some(refusal) = error.downcast_ref::<AuthError>() {
            return refusal.clone().into();
        }
        if let Some(damaged) = error.downcast_ref::<Damaged>() {
            return Self::unavailable(damaged.to_string());
        }
        if is_database_error(&error) {
            tracing::error!("the store failed: {error:#}");
            return Self::unavailable("the gateway cannot use its database just now; try again");
        }
        tracing::error!("a request failed: {error:#}");
        Self::unavailable(
            "the gateway met an unexpected error; try again, and see its log if that does not help",
        )
    }
}

impl From<UserError> for Problem {
    fn from(error: UserError) -> Self {
        let message = error.to_string();
        match error {
            UserError::Invalid(_) => Self::bad_request(message),
            UserError::Unreadable(_) => Self::new(StatusCode::BAD_REQUEST, "unreadable", message),
            UserError::UnpacksTooLarge(_) => {
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
            }
            UserError::TooManyAlerts(_) => {
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_many_alerts", message)
            }
            UserError::RateLimited { retry_after, .. } => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", message)
                    .retry_after(retry_after)
            }
            UserError::Missing(what) => Self::not_found(what),
            UserError::Conflict(_) => Self::new(StatusCode::CONFLICT, "conflict", message),
            UserError::Backlog(_) | UserError::FileBacklog(_) => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, "backlog_full", message)
                    .retry_after(TRY_AGAIN)
            }
            UserError::Busy => Self::busy(message),
            UserError::DiskFull => Self::unavailable(message),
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
    fn from(problem: Unreadable) -> Self {
        UserError::from(problem).into()
    }
}

impl From<AuthError> for Problem {
    fn from(error: AuthError) -> Self {
        let message = error.to_string();
        match error {
            AuthError::SourceNotAllowed => {
                Self::new(StatusCode::FORBIDDEN, "source_not_allowed", message)
            }
            AuthError::Unproven(_) => Self::unauthenticated(message),
            AuthError::Unavailable(_) => Self::unavailable(message),
        }
    }
}

/// Answers a request that no handler takes.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_database_s_own_errors_are_blamed_on_it() {
        let outage = anyhow::Error::from(sea_orm::DbErr::Custom("gone".to_owned()));
        let outage = Problem::from(outage.context("cannot store it"));
        let other = Problem::from(anyhow::anyhow!("a PLANTED template failed"));
        assert!(outage.message.contains("database"));
        assert!(!other.message.contains("database") && !other.message.contains("PLANTED"));
        for problem in [outage, other] {
            assert_eq!(problem.status, StatusCode::SERVICE_UNAVAILABLE);
        }
    }
}
