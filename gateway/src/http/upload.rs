//! Reads the form that a file comes in. The file's bytes go straight to quarantine, and are never
//! looked at.

use std::time::Duration;

use actix_multipart::{Field, Multipart, MultipartError};
use actix_web::http::StatusCode;
use futures_util::TryStreamExt;
use sentinelsandbox_engine::files::Sample;
use sentinelsandbox_engine::neutralise;

use super::problem::{HttpResult, Problem};
use crate::store::Upload;

const UPLOAD_TIME: Duration = Duration::from_mins(15);
const MOST_FIELDS: usize = 16;
const LONGEST_FIELD: usize = 32 << 10;
const LONGEST_CONSENT: usize = 500;

/// The form's fields, for the API's description.
#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "the form is streamed, and never held whole")]
pub struct FileForm {
    #[schema(format = Binary)]
    file: String,
    /// Why you may submit it, such as a case number.
    consent: String,
    /// For encrypted archives and PDFs. It may be repeated.
    password: Option<String>,
    /// A detached signature, by cosign or OpenPGP.
    #[schema(format = Binary)]
    signature: Option<String>,
    /// The connector whose destination is to get the verdict.
    connector: Option<String>,
}

/// What a form held beside the file's bytes.
#[derive(Default)]
pub struct FileFields {
    pub sample: Sample,
    pub consent: String,
    pub connector: Option<String>,
}

/// Reads a form, and streams its file of up to `limit` bytes into `upload`.
pub async fn read_form(form: Multipart, upload: &mut Upload, limit: u64) -> HttpResult<FileFields> {
    match tokio::time::timeout(UPLOAD_TIME, read_fields(form, upload, limit)).await {
        Ok(fields) => fields,
        Err(_) => Err(Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "too_slow",
            "the file took over 15 minutes to arrive",
        )),
    }
}

async fn read_fields(
    mut form: Multipart,
    upload: &mut Upload,
    limit: u64,
) -> HttpResult<FileFields> {
    let mut fields = FileFields::default();
    let mut has_file = false;
    let mut count = 0;
    while let Some(mut field) = form.try_next().await.map_err(unreadable)? {
        count += 1;
        let name = field.name().unwrap_or_default().to_owned();
        match name.as_str() {
            _ if count > MOST_FIELDS => {
                return Err(Problem::bad_request(format!(
                    "send at most {MOST_FIELDS} fields"
                )));
            }
            "file" if has_file => {
                return Err(Problem::bad_request(
                    "send one file at a time, or an archive of them",
                ));
            }
            "file" => {
                has_file = true;
                read_file(&mut field, &mut fields.sample, upload, limit).await?;
            }
            "signature" => {
                let signature = bytes(&mut field).await?;
                fields.sample.signature = if signature.is_empty() {
                    None
                } else {
                    Some(signature)
                };
            }
            "password" => {
                if let Some(password) = text(&mut field).await? {
                    fields.sample.passwords.push(password);
                }
            }
            "connector" => fields.connector = text(&mut field).await?,
            "consent" => fields.consent = text(&mut field).await?.unwrap_or_default(),
            _ => {
                return Err(Problem::bad_request(format!(
                    "the form has no field `{}`",
                    neutralise(&name)
                )));
            }
        }
    }
    if !has_file {
        return Err(Problem::bad_request("the form needs a `file`"));
    }
    if !(1..=LONGEST_CONSENT).contains(&fields.consent.trim().chars().count()) {
        return Err(Problem::bad_request(format!(
            "say in `consent` why you may submit it, in up to {LONGEST_CONSENT} characters"
        )));
    }
    Ok(FileFields {
        consent: neutralise(fields.consent.trim()),
        ..fields
    })
}

async fn read_file(
    field: &mut Field,
    sample: &mut Sample,
    upload: &mut Upload,
    limit: u64,
) -> HttpResult<()> {
    let name = field
        .content_disposition()
        .and_then(|disposition| disposition.get_filename());
    sample.name = match name {
        None | Some("") => "file".to_owned(),
        Some(name) => name.to_owned(),
    };
    sample.claimed_type = field
        .content_type()
        .map(|claimed| claimed.essence_str().to_owned());
    while let Some(bytes) = field.try_next().await.map_err(unreadable)? {
        if upload.size() + bytes.len() as u64 > limit {
            let message = format!("the file is over the limit of {limit} bytes");
            return Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too_large",
                message,
            ));
        }
        upload.write(&bytes).await?;
    }
    Ok(())
}

async fn bytes(field: &mut Field) -> HttpResult<Vec<u8>> {
    let too_long =
        |_| Problem::bad_request(format!("only `file` may be over {LONGEST_FIELD} bytes"));
    Ok(field
        .bytes(LONGEST_FIELD)
        .await
        .map_err(too_long)?
        .map_err(unreadable)?
        .into())
}

/// A field's text, unless it was left empty.
async fn text(field: &mut Field) -> HttpResult<Option<String>> {
    let text = String::from_utf8(bytes(field).await?)
        .map_err(|_| Problem::bad_request("a text field is not UTF-8"))?;
    if text.is_empty() {
        return Ok(None);
    }
    Ok(Some(text))
}

fn unreadable(error: MultipartError) -> Problem {
    Problem::bad_request(format!(
        "the body is not a whole multipart/form-data form: {error}"
    ))
}
