//! Requests whose path is the attack.
//!
//! Whether `/actuator/heapdump` is served is a fact about the application, so no fixture can tell.

use sentinelsandbox_model::inputs::{Candidate, InputKind};
use sentinelsandbox_protocol::replay::Role;

use super::accusation::Accusation;
use super::files;
use super::internals::{asks_for_internals, has_step_to_internals, may_be_for_operators};
use super::meaning::Subject;
use crate::mirror::replaces_the_path;
use crate::policy::pattern::pattern;

/// Whether the path asks for something private, or is what a rule about files flagged.
pub fn may_be_probe(accusation: &Accusation, inputs: &[&Candidate]) -> bool {
    let paths = inputs.iter().filter(|input| input.role == Role::Path);
    let mut paths = paths.map(|path| path.text.as_str());
    let is_about_files = accusation.subjects.contains(&Subject::Files);
    paths.any(|path| {
        let is_flagged = || is_about_files && is_flagged(path, accusation, inputs);
        let plants_code = accusation.is_put && files::is_run_by_a_server(path);
        let is_private = asks_for_internals(path) || asks_for_internals(&as_served(path));
        !is_static_asset(path) && (is_private || plants_code || is_flagged())
    }) || inputs.iter().any(|input| reroutes_to_internals(input))
}

/// The path as Java's servers read it: without each step's parameters, or a slash at its end.
fn as_served(path: &str) -> String {
    let without_parameters = pattern!(";[^/]*").replace_all(path, "");
    without_parameters.trim_end_matches('/').to_owned()
}

/// Whether it is a header that replaces the path behind a proxy, and leads where visitors do not go.
fn reroutes_to_internals(input: &Candidate) -> bool {
    input.location.header_name().is_some_and(replaces_the_path)
        && (asks_for_internals(&input.text) || may_be_for_operators(&input.text))
}

/// Whether the log points at the path. If it points nowhere in particular, the path is taken to be
/// flagged unless it is a route in ordinary use.
fn is_flagged(path: &str, accusation: &Accusation, inputs: &[&Candidate]) -> bool {
    let mentions = |words: &[&str]| {
        let places = accusation.matched.iter();
        places
            .filter(|place| place.collection_mentions(words))
            .count()
    };
    if mentions(&["path", "filename", "basename"]) > 0 {
        return true;
    }
    let elsewhere = mentions(&[
        "arg", "query", "body", "header", "cookie", "xml", "json", "files",
    ]);
    if elsewhere > 0 && elsewhere == accusation.matched.len() {
        return false;
    }
    if files::is_private(path)
        || (may_be_for_operators(path) && !is_call_to_an_api(path, accusation, inputs))
    {
        return true;
    }
    if inputs.iter().any(|input| could_name_a_file(input)) {
        return false;
    }
    // A rule that matched the URL, and nothing in its query, matched the path.
    !accusation.matched.is_empty() || !(accusation.has_query || is_route_in_use(path, inputs))
}

/// Whether a client that holds a token sends parameters or a record's id to a deep route.
fn is_call_to_an_api(path: &str, accusation: &Accusation, inputs: &[&Candidate]) -> bool {
    let has_token = inputs.iter().any(|input| {
        input.location.header_name() == Some("authorization")
            && pattern!(r"(?i)^(bearer|token) \S{20}").is_match(&input.text)
    });
    let has_body = inputs
        .iter()
        .any(|input| input.location.as_str().starts_with("body"));
    let names_a_record = pattern!("/[0-9]{4,}(/|$)").is_match(path);
    has_token
        && (accusation.has_query || has_body || names_a_record)
        && path.matches('/').count() > 3
}

/// Whether a parameter or a cookie could be what a rule about files means.
fn could_name_a_file(input: &Candidate) -> bool {
    let file =
        pattern!(r"\.\.|[A-Za-z]([/\\][[:word:]]|\.[A-Za-z])|(?i)^(php|zip|data|file|glob):");
    // Every browser has cookies that hold tokens and addresses.
    let token_or_address = pattern!(r"[[:alnum:]]{16}|[=|]|://");
    let is_in = |root| input.location.as_str().starts_with(root);
    let is_parameter = !is_in("path") && !is_in("header") && input.kind == InputKind::Value;
    let is_everyday_cookie =
        is_in("cookie") && (!input.decodings.is_empty() || token_or_address.is_match(&input.text));
    is_parameter && !is_everyday_cookie && file.is_match(&input.text)
}

/// Whether the request shows more knowledge of the application than a guess at a path has: it has
/// a body or credentials, or names a record.
fn is_route_in_use(path: &str, inputs: &[&Candidate]) -> bool {
    let is_sent_by_a_client = |input: &&Candidate| {
        let place = input.location.as_str();
        place.starts_with("body") || place == "header.authorization"
    };
    let number = pattern!(r"/([0-9]{2,}|[0-9][0-9.-]{5,})(/|\.json$|\.html?$|$)|/[0-9]$");
    let mut long_words = pattern!("[[:word:]-]{10,}").find_iter(path);
    let has_id = long_words.any(|word| pattern!("[0-9][A-Za-z]|[0-9]{3}").is_match(word.as_str()));
    number.is_match(path) || has_id || inputs.iter().any(is_sent_by_a_client)
}

/// Whether it is the home page, or a file that sites publish for everyone.
fn is_static_asset(path: &str) -> bool {
    let asset = pattern!(
        r"(?ix)^/?$
        | ^[^;?\#\\]*\.(css|m?js|png|jpe?g|gif|svg|ico|webp|avif|woff2?|ttf|otf|eot|mp[34]|webm|pdf
            |bmp|ogg|wav|m4[asv]|m3u8|vtt|wasm|webmanifest)(:[a-z]+)?$
        | ^/((robots|ads|humans)\.txt|index\.html?|manifest\.json|sitemap\.xml|\.well-known/security\.txt)$"
    );
    // ASP.NET serves its own scripts and pictures through these two handlers.
    let is_from_a_handler =
        pattern!(r"^(/[[:word:]-]+)?/(Web|Script)Resource\.axd$").is_match(path);
    is_from_a_handler || (asset.is_match(path) && !has_step_to_internals(path))
}
