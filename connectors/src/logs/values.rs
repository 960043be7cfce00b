//! A request's inputs as loose, named values, for an alert that cannot keep the request itself.

use sentinelsandbox_model::Request;

use crate::record::{Decoder, escapes};

/// Every input of a request.
pub fn of_request(request: &Request) -> Vec<(String, String)> {
    let mut values = Vec::new();
    if let Some(path) = &request.path {
        // With its first slash, an ordinary route would look like an absolute file name.
        let route = escapes::percent_decoded(path.trim_start_matches('/'), Decoder::Lossy);
        values.push(named("path", route));
    }
    for form in [&request.query, &request.body].into_iter().flatten() {
        values.extend(of_form(form));
    }
    for (name, value) in request.headers.iter().flatten() {
        if !is_routing_header(name) {
            values.push(named(name, value.clone()));
        }
    }
    values
}

/// The values in a query or a form. A body in JSON or XML is one value.
pub fn of_form(form: &str) -> Vec<(String, String)> {
    if form.starts_with(['{', '[', '<']) {
        return vec![named("body", form.to_owned())];
    }
    let mut values = Vec::new();
    for (name, value) in url::form_urlencoded::parse(form.trim_start_matches('?').as_bytes()) {
        // A name with no value is itself the input.
        let input = if value.is_empty() { &name } else { &value };
        values.push(named(&name, input.to_string()));
    }
    values
}

/// One loose value, in the form of `rule.fragments`.
pub fn named(name: &str, value: String) -> (String, String) {
    (format!("value:{name}"), value)
}

/// Whether a header holds addresses in ordinary traffic.
/// As a loose value, it would look like a request to another server.
pub fn is_routing_header(name: &str) -> bool {
    ["host", "referer", "x-forwarded-for"].contains(&name.to_lowercase().as_str())
}
