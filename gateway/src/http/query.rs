//! The queries that several routes share.

use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest, web};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::problem::{HttpResult, Problem};
use crate::support::values::Span;

/// A query whose empty values count as absent, which is how a form leaves a filter unset.
pub struct Filter<T>(pub T);

impl<T: DeserializeOwned> FromRequest for Filter<T> {
    type Error = Problem;
    type Future = Ready<HttpResult<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let given: Vec<_> = request
            .query_string()
            .split('&')
            .filter(|pair| !matches!(pair.split_once('='), Some((_, ""))))
            .collect();
        let parsed = web::Query::<T>::from_query(&given.join("&"));
        ready(
            parsed
                .map(|query| Self(query.into_inner()))
                .map_err(|error| Problem::bad_request(error.to_string())),
        )
    }
}

/// The query that says where to go after signing in.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct NextPage {
    /// The console's page to go on to after signing in.
    next: Option<String>,
}

impl NextPage {
    /// The page's path, or `/`. It is never on another site, however a browser would read the text.
    pub fn path(&self) -> String {
        let path = self.next.as_deref().unwrap_or("/");
        let is_plain = path
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        if !is_plain || !path.starts_with('/') || path.starts_with("//") {
            return "/".to_owned();
        }
        // The console's script fills in `{name}`, which would turn `/{x}/host` into `//host`.
        path.replace('{', "%7B")
    }
}

/// The query that says how far back a report looks.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// How far back to look, such as `7d`.
    #[param(value_type = Option<String>)]
    since: Option<Span>,
}

impl Period {
    /// The period, or the overview's default.
    pub fn for_overview(&self) -> Span {
        self.since.unwrap_or(Span::hours(24))
    }

    /// The period, or the tuning report's default.
    pub fn for_tuning(&self) -> Span {
        self.since.unwrap_or(Span::hours(30 * 24))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_after_signing_in_is_never_on_another_site() {
        let path = |next: &str| {
            NextPage {
                next: Some(next.to_owned()),
            }
            .path()
        };
        assert_eq!(path("/jobs?q=a"), "/jobs?q=a");
        assert_eq!(path("/{x}/example.com"), "/%7Bx}/example.com");
        for other in [
            "https://example.com",
            "//example.com",
            "/\\example.com",
            "/\t/example.com",
        ] {
            assert_eq!(path(other), "/");
        }
    }
}
