//! Writes a mirror file in which every sink is `unknown`.

use std::collections::BTreeSet;

use super::route::UNKNOWN;
use crate::toml_text::quoted;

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
