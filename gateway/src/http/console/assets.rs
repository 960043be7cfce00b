//! The console's one script, one style sheet and one icon.

use actix_web::{HttpResponse, web};

use crate::http::problem::{HttpResult, Problem};

/// One of the three files, by name.
pub async fn asset(name: web::Path<String>) -> HttpResult {
    let (content_type, text) = match name.as_str() {
        "console.js" => (
            "text/javascript; charset=utf-8",
            include_str!("../../../assets/console.js"),
        ),
        "console.css" => (
            "text/css; charset=utf-8",
            include_str!("../../../assets/console.css"),
        ),
        "icon.svg" => ("image/svg+xml", include_str!("../../../assets/icon.svg")),
        _ => return Err(Problem::not_found("file")),
    };
    Ok(HttpResponse::Ok().content_type(content_type).body(text))
}
