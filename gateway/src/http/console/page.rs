//! Turns a template into a response that carries the console's security headers.

use actix_web::HttpResponse;
use actix_web::http::{StatusCode, header};
use askama::Template;

use crate::http::problem::HttpResult;

/// Only our own files run or load, no text can become markup through a script, and no other site
/// can frame a page.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// A page, with status 200.
pub fn render(page: &impl Template) -> HttpResult {
    Ok(html(
        StatusCode::OK,
        page.render().map_err(anyhow::Error::from)?,
    ))
}

/// Rendered HTML, with this status.
pub fn html(status: StatusCode, text: String) -> HttpResponse {
    HttpResponse::build(status)
        .content_type("text/html; charset=utf-8")
        .insert_header((header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .insert_header((header::REFERRER_POLICY, "no-referrer"))
        .insert_header((header::CROSS_ORIGIN_OPENER_POLICY, "same-origin"))
        .body(text)
}
