//! Twins of the small applications in `tests/twins`, through `verify`, `twin` and a gateway.

mod commands;
mod gateway;
mod sinks;
pub mod wordpress;

use std::collections::HashMap;
use std::fs;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::cases::percent_encoded;
use crate::support::needs;
use crate::support::product::{Installation, json_lines};

/// Made by `tests/base-image`, with the applications' drivers.
const BASE_IMAGE: &str = "sentinelsandbox-test-twin-base";

/// An installation on Docker, if the applications can be built.
fn installation() -> Option<Installation> {
    let has_base = needs::docker(&["image", "inspect", BASE_IMAGE]).is_some();
    needs::has("Docker and the twins' base image", has_base).then(needs::minimal_image)?
}

/// The id of the image that a folder of `tests/twins` describes.
fn image(folder: &'static str) -> String {
    image_on(BASE_IMAGE, folder)
}

/// The same, on another base.
fn image_on(base: &str, folder: &'static str) -> String {
    static BUILT: Mutex<Option<HashMap<&str, String>>> = Mutex::new(None);
    let mut built = BUILT.lock().unwrap();
    let id = built
        .get_or_insert_default()
        .entry(folder)
        .or_insert_with(|| {
            let context = format!("{}/../tests/twins/{folder}", env!("CARGO_MANIFEST_DIR"));
            let (tag, base) = (
                format!("sentinelsandbox-test-twin:{folder}"),
                format!("BASE={base}"),
            );
            needs::docker(&[
                "build",
                "--quiet",
                "--network",
                "none",
                "--tag",
                &tag,
                "--build-arg",
                &base,
                &context,
            ])
            .unwrap()
        });
    id.clone()
}

const HEAD: &str = "version = 1\nname = 'shop'\nhosts = ['shop.example.com']\n";

fn php_twin() -> String {
    let (app, database) = (image("php"), image("mariadb"));
    format!(
        "{HEAD}[app]\nimage = '{app}'\nport = 8080\nwritable = ['/var/lib/php/sessions']\n[database]\nkind = 'mariadb'\nimage = '{database}'\n"
    )
}

fn python_twin() -> String {
    let (app, database) = (image("python"), image("postgres"));
    format!(
        "{HEAD}[app]\nimage = '{app}'\nport = 8000\n[database]\nkind = 'postgres'\nimage = '{database}'\n"
    )
}

/// An alert for a request that has this value in `q`.
fn alert(method: &str, path: &str, value: &str) -> Value {
    let pair = format!("page=1&q={}", percent_encoded(value));
    let mut headers = vec![
        ["Host", "shop.example.com"],
        ["Cookie", "PHPSESSID=production"],
    ];
    let (query, body) = if method == "GET" {
        (pair.as_str(), "")
    } else {
        headers.push(["Content-Type", "application/x-www-form-urlencoded"]);
        ("", pair.as_str())
    };
    let request =
        json!({"method": method, "path": path, "query": query, "headers": headers, "body": body});
    json!({"id": format!("{path} {value}"), "rule": {"matched": ["ARGS:q"]}, "request": request})
}

fn as_lines(alerts: &[Value]) -> String {
    alerts.iter().map(|alert| format!("{alert}\n")).collect()
}

/// What the twin answers for each alert.
fn answers(installation: &Installation, twin: &str, alerts: &[Value]) -> Vec<Value> {
    fs::write(installation.path("twin.toml"), twin).unwrap();
    let printed = installation.output(
        &["verify", "-", "--json", "--twin", "twin.toml"],
        as_lines(alerts),
    );
    let answers = Vec::from_iter(
        json_lines(&printed)
            .into_iter()
            .map(|mut verdict| verdict["twin"].take()),
    );
    assert_eq!(answers.len(), alerts.len());
    answers
}
