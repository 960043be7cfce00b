//! The inputs in a body. It is read as what it is, and also as what it claims to be.

use sentinelsandbox_encoding::text::without_mark;
use sentinelsandbox_protocol::replay::Role;

use super::field::{Field, InputKind};
use super::multipart::Multipart;
use super::text::Source;
use super::{form, json, nested_xml, xml};
use crate::alert::Request;

/// The fields of the request's body. `was_decoded` says that its log undid the percent-encoding.
pub fn fields(source: &Source, request: &Request, was_decoded: bool) -> Vec<Field> {
    let text = without_mark(source.text());
    let (mut fields, is_document) = document_fields(text, source, request);

    let looks_like_form = form::query_in(text) == Some(text) && !request.claims_type("text/");
    let claims_form = request.claims_type("urlencoded") && (!is_document || text.contains('='));
    if looks_like_form || claims_form {
        for field in form::fields(text, source, was_decoded) {
            // A document that only claims to be a form is shown as that document.
            if is_document {
                fields.push(field.overlapping());
            } else {
                fields.push(field);
            }
        }
    } else if !is_document {
        // No format accounts for all of the text, so it is replayed whole.
        let whole = Field::unnamed(source.input(text));
        if fields.iter().any(|field| field.kind == InputKind::Value) {
            fields.push(whole.overlapping());
        } else {
            fields.push(whole);
        }
    }
    fields
}

/// The fields of a JSON, XML or multipart body, and whether all the rest of it is framing.
fn document_fields(text: &str, source: &Source, request: &Request) -> (Vec<Field>, bool) {
    if json::looks_like(text) {
        return json::fields(text, source);
    }
    if text.trim_start().starts_with('<') {
        let parsed = xml::fields(text, source);
        let is_well_formed = parsed.is_some();
        let mut fields = match parsed {
            Some(fields) => fields,
            None if request.claims_type("xml") => xml::loose_fields(text, source),
            None => nested_xml::loose_fields(text, source),
        };
        let whole = Field::unnamed(source.input(text));
        fields.push(whole.overlapping().with_role(Role::Document));
        return (fields, is_well_formed);
    }
    match Multipart::of(text, source, request) {
        Some(multipart) => multipart.fields(),
        None => (Vec::new(), false),
    }
}
