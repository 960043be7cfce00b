//! The console. Pages only read: their script makes every change through the REST API, so the two cannot differ.

mod admin;
mod advice;
mod assets;
mod connectors;
mod entry;
mod file;
mod job;
mod jobs;
mod overview;
mod show;

use actix_web::body::{EitherBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::Next;
use actix_web::{HttpRequest, HttpResponse, ResponseError, web};
use askama::Template;
use url::form_urlencoded;

use super::access::{Caller, Viewer};
use super::problem::Problem;
use super::{Answer, peer};
use crate::auth::Role;

/// Only our own files run or load, no text can become markup through a script, and no other site can frame a page.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

pub fn routes(routes: &mut web::ServiceConfig) {
    let pages = [
        ("/", web::get().to(overview::overview)),
        ("/tuning", web::get().to(overview::tuning)),
        ("/jobs", web::get().to(jobs::jobs)),
        ("/jobs/{id}", web::get().to(job::job)),
        ("/submit", web::get().to(jobs::submit)),
        ("/connectors", web::get().to(connectors::connectors)),
        ("/connectors/{name}", web::get().to(connectors::connector)),
        ("/mirrors", web::get().to(admin::mirrors)),
        ("/policy", web::get().to(admin::policy)),
        ("/retention", web::get().to(admin::retention)),
        ("/access", web::get().to(admin::access)),
        ("/audit", web::get().to(admin::audit)),
        ("/account", web::get().to(entry::account)),
        ("/sign-in", web::get().to(entry::sign_in)),
        ("/welcome", web::get().to(entry::welcome)),
        ("/assets/{name}", web::get().to(assets::asset)),
    ];
    for (path, page) in pages {
        routes.route(path, page);
    }
}

/// What surrounds every page of someone who is signed in.
struct Frame {
    name: String,
    role: Role,
    csrf_token: String,
    path: String,
    query: Vec<(String, String)>,
}

impl Frame {
    fn new(caller: &Caller, request: &HttpRequest) -> Self {
        let query = form_urlencoded::parse(request.query_string().as_bytes()).into_owned();
        Self {
            name: caller.name.to_string(),
            role: caller.role,
            csrf_token: caller
                .session
                .as_ref()
                .map(|session| session.csrf())
                .unwrap_or_default(),
            path: request.path().to_owned(),
            query: query.filter(|(_, value)| !value.is_empty()).collect(),
        }
    }

    fn is_analyst(&self) -> bool {
        self.role >= Role::Analyst
    }

    fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    /// The pages that this user may open: each one's path, title and key.
    fn sections(&self) -> Vec<(&'static str, &'static str, char)> {
        let sections = [
            ("/", "Overview", 'o', Role::Viewer),
            ("/jobs", "Jobs", 'j', Role::Viewer),
            ("/submit", "Submit", 's', Role::Analyst),
            ("/tuning", "Tuning", 't', Role::Viewer),
            ("/connectors", "Connectors", 'c', Role::Viewer),
            ("/mirrors", "Mirrors", 'm', Role::Viewer),
            ("/policy", "Policy", 'p', Role::Viewer),
            ("/retention", "Retention", 'r', Role::Viewer),
            ("/access", "Access", 'u', Role::Admin),
            ("/audit", "Audit", 'a', Role::Viewer),
        ];
        sections
            .into_iter()
            .filter(|(.., role)| self.role >= *role)
            .map(|(path, title, key, _)| (path, title, key))
            .collect()
    }

    fn is_in(&self, section: &str) -> bool {
        self.path.split('/').nth(1) == section.strip_prefix('/')
    }

    /// A query parameter's value, or nothing.
    fn asked(&self, name: &str) -> &str {
        self.query
            .iter()
            .find(|(key, _)| key == name)
            .map_or("", |(_, value)| value)
    }

    fn chose(&self, name: &str, value: impl AsRef<str>) -> bool {
        self.asked(name) == value.as_ref()
    }

    /// This page's query with one parameter changed, from the first page of its list.
    fn with(&self, name: &str, value: impl ToString) -> String {
        let kept = self
            .query
            .iter()
            .filter(|(key, _)| ![name, "after", "before"].contains(&key.as_str()));
        let changed = Some((name, value.to_string())).filter(|(_, value)| !value.is_empty());
        format!(
            "?{}",
            form_urlencoded::Serializer::new(String::new())
                .extend_pairs(kept)
                .extend_pairs(changed)
                .finish()
        )
    }
}

fn render(page: &impl Template) -> Answer {
    Ok(html(
        StatusCode::OK,
        page.render().map_err(anyhow::Error::from)?,
    ))
}

fn html(status: StatusCode, text: String) -> HttpResponse {
    HttpResponse::build(status)
        .content_type("text/html; charset=utf-8")
        .insert_header((header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .insert_header((header::REFERRER_POLICY, "no-referrer"))
        .insert_header((header::CROSS_ORIGIN_OPENER_POLICY, "same-origin"))
        .body(text)
}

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
    let Some(problem) =
        Problem::of(&response).filter(|_| is_browser && !request.path().starts_with("/v1/"))
    else {
        return Ok(response.map_into_left_body());
    };
    let status = problem.status_code();
    let page = if status == StatusCode::UNAUTHORIZED
        && Viewer::of(request).is_err()
        && !request.path().starts_with("/sso/")
    {
        let back: String = form_urlencoded::byte_serialize(
            request
                .uri()
                .path_and_query()
                .map_or("/", |back| back.as_str())
                .as_bytes(),
        )
        .collect();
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
