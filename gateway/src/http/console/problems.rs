//! Errors as a browser gets them.

use actix_web::body::{EitherBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::Next;
use actix_web::{HttpResponse, ResponseError};
use askama::Template;
use url::form_urlencoded;

use super::page::html;
use crate::http::access::Viewer;
use crate::http::peer;
use crate::http::problem::Problem;

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    title: &'a str,
    message: &'a str,
}

/// Gives a browser a page, or the way to sign in, where a program would get a problem document.
pub async fn show_problems<B: MessageBody>(
    request: ServiceRequest,
    next: Next<B>,
) -> actix_web::Result<ServiceResponse<EitherBody<B>>> {
    let response = next.call(request).await?;
    let request = response.request();
    let is_browser =
        peer::header(request, "accept").is_some_and(|accepted| accepted.starts_with("text/html"));
    let wants_page = is_browser && !request.path().starts_with("/v1/");
    let problem = match Problem::of(&response) {
        Some(problem) if wants_page => problem,
        _ => return Ok(response.map_into_left_body()),
    };
    let status = problem.status_code();
    let must_sign_in = status == StatusCode::UNAUTHORIZED
        && Viewer::of(request).is_err()
        && !request.path().starts_with("/sso/");
    let page = if must_sign_in {
        let back = request
            .uri()
            .path_and_query()
            .map_or("/", |back| back.as_str());
        let back: String = form_urlencoded::byte_serialize(back.as_bytes()).collect();
        HttpResponse::SeeOther()
            .insert_header((header::LOCATION, format!("/sign-in?next={back}")))
            .finish()
    } else {
        let page = ProblemPage {
            title: status.canonical_reason().unwrap_or_default(),
            message: &problem.message,
        };
        html(status, page.render().unwrap_or_default())
    };
    Ok(response.into_response(page).map_into_right_body())
}
