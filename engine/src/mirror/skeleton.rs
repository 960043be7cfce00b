//! Writes a mirror file in which every sink is `unknown`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::route::UNKNOWN;

/// The lines before the first route.
pub fn opening(name: &str) -> String {
    format!("version = 1\nname = {}\n", quoted(name))
}

/// One route, with these parameters.
pub fn route_table(
    host: &str,
    method: &str,
    method_override: Option<&str>,
    path: &str,
    keys: &BTreeSet<String>,
) -> String {
    let mut table = format!(
        "\n[[routes]]\nhost = {}\nmethod = {}\n",
        quoted(host),
        quoted(method)
    );
    if let Some(method) = method_override {
        table += &format!("method_override = {}\n", quoted(method));
    }
    table += &format!("path = {}\n\n[routes.parameters]\n", quoted(path));
    for key in keys {
        table += &format!("{} = {{ sink = \"{UNKNOWN}\" }}\n", quoted(key));
    }
    table
}

/// A TOML string. JSON's way of writing one is also TOML's.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
