//! Responses that a browser saves as a file.

use actix_web::HttpResponseBuilder;
use actix_web::http::header::ContentDisposition;

/// The start of a response that is saved under this name.
pub fn download(content_type: &str, file_name: &str) -> HttpResponseBuilder {
    let mut response = actix_web::HttpResponse::Ok();
    response
        .content_type(content_type)
        .insert_header(ContentDisposition::attachment(file_name));
    response
}
