//! The requests that a twin's description asks for, as its supervisor takes them.

use std::collections::BTreeMap;

use sentinelsandbox_protocol::twin::{
    self as protocol, DatabaseLink, HttpRequest, Site, TOKEN_PLACEHOLDER, TokenSource,
};
use url::form_urlencoded;

use super::file::{Csrf, Step, Twin};
use super::settings::TwinSettings;

pub const FORM_TYPE: &str = "application/x-www-form-urlencoded";
pub const USER_AGENT: &str = "Mozilla/5.0 (SentinelSandbox twin)";

/// How the supervisor is to use the application.
pub fn of(twin: &Twin, settings: &TwinSettings) -> Site {
    Site {
        database: twin.database.as_ref().map(|database| DatabaseLink {
            kind: database.kind,
            port: database.port(),
        }),
        ready: get(twin, twin.app.ready.as_deref().unwrap_or("/")),
        steps: twin.steps.iter().map(|step| step_of(twin, step)).collect(),
        token: twin.csrf.as_ref().map(|csrf| token_source(twin, csrf)),
        afterwards: twin.afterwards.iter().map(|page| get(twin, page)).collect(),
        request_seconds: settings.request_seconds,
    }
}

/// The host of a request that names none.
pub fn usual_host(twin: &Twin) -> String {
    let first = twin.hosts.first().map_or("localhost", String::as_str);
    first.replace('*', "www")
}

/// Gives a request these headers, in place of any of the same names.
pub fn set_headers(request: &mut HttpRequest, headers: &BTreeMap<String, String>) {
    for (name, value) in headers {
        set_header(request, name, value);
    }
}

pub fn set_header(request: &mut HttpRequest, name: &str, value: &str) {
    request
        .headers
        .retain(|(known, _)| !known.eq_ignore_ascii_case(name));
    request.headers.push((name.to_owned(), value.to_owned()));
}

fn get(twin: &Twin, target: &str) -> HttpRequest {
    let mut request = HttpRequest {
        method: "GET".to_owned(),
        target: target.to_owned(),
        headers: Vec::new(),
        body: Vec::new(),
    };
    set_header(&mut request, "Host", &usual_host(twin));
    set_header(&mut request, "User-Agent", USER_AGENT);
    set_header(&mut request, "Accept", "*/*");
    set_headers(&mut request, &twin.app.headers);
    request
}

fn token_source(twin: &Twin, csrf: &Csrf) -> TokenSource {
    TokenSource {
        page: get(twin, &csrf.page),
        name: csrf.field.clone(),
        pattern: csrf.pattern.clone(),
    }
}

fn step_of(twin: &Twin, step: &Step) -> protocol::Step {
    let mut request = get(twin, &step.path);
    if let Some(fields) = &step.form {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(fields);
        form.extend_pairs(
            step.csrf
                .iter()
                .map(|csrf| (&csrf.field, TOKEN_PLACEHOLDER)),
        );
        request.body = form.finish().into_bytes();
        set_header(&mut request, "Content-Type", FORM_TYPE);
    } else if let Some(document) = &step.json {
        request.body = document.to_string().into_bytes();
        set_header(&mut request, "Content-Type", "application/json");
    }
    let usual_method = if request.body.is_empty() {
        "GET"
    } else {
        "POST"
    };
    request.method = step.method.as_deref().unwrap_or(usual_method).to_owned();
    if let Some(header) = step.csrf.as_ref().and_then(|csrf| csrf.header.as_ref()) {
        set_header(&mut request, header, TOKEN_PLACEHOLDER);
    }
    set_headers(&mut request, &step.headers);
    protocol::Step {
        request,
        token: step.csrf.as_ref().map(|csrf| token_source(twin, csrf)),
        expect: step.expect,
        bearer: step.bearer.clone(),
    }
}
