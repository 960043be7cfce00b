//! Drafts a mirror file from an OpenAPI description.

use std::collections::BTreeSet;

use sentinelsandbox_encoding::text::without_mark;
use sentinelsandbox_model::Location;
use sentinelsandbox_model::validation::{Invalid, invalid};
use serde_json::Value;

use super::file::Mirror;
use super::route::placeholder;
use super::skeleton::{opening, route_table};

const METHODS: [&str; 7] = ["get", "put", "post", "delete", "patch", "head", "options"];
/// How far a body's schema is followed. It needs a limit because it may refer to itself.
const DEEPEST_SCHEMA: usize = 6;
const MOST_PARAMETERS: usize = 500;

/// A mirror file that lists every route and parameter of an OpenAPI 2 or 3 document, in JSON or YAML.
///
/// Every sink is `unknown`, so it changes no verdict until someone who knows the code fills it in.
pub fn skeleton_from_openapi(
    description: &str,
    name: &str,
    host: Option<&str>,
) -> Result<String, Invalid> {
    let description = without_mark(description);
    let api: Value = serde_json::from_str(description)
        .or_else(|_| serde_norway::from_str(description))
        .map_err(invalid)?;
    let Some(paths) = api["paths"].as_object() else {
        return Err(invalid(
            "it has no `paths`, so it is not an OpenAPI description",
        ));
    };
    let (server_host, base_path) = server_of(&api);
    let Some(host) = host.or(server_host) else {
        return Err(invalid("it names no server; give the host yourself"));
    };

    let mut file = opening(name);
    for (path, item) in paths {
        // Any other key is an extension.
        if !path.starts_with('/') {
            continue;
        }
        let item = resolve(&api, item);
        for method in METHODS {
            let Some(operation) = item.get(method) else {
                continue;
            };
            let method = method.to_uppercase();
            let Some(mut keys) = parameter_keys(&api, item, operation) else {
                return Err(invalid(format!(
                    "{method} {path}: a parameter lacks a `name` or a known `in`, or is in another file"
                )));
            };
            keys.retain(|key| can_be_mirrored(key, path));
            file += &route_table(host, &method, None, &format!("{base_path}{path}"), &keys);
        }
    }
    Mirror::parse(&file)?;
    Ok(file)
}

/// The host of the first server, unless it is absent or a variable, and the path that all its
/// routes start with.
fn server_of(api: &Value) -> (Option<&str>, &str) {
    let url = api["servers"][0]["url"].as_str().unwrap_or_default();
    let (authority, base_path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        // OpenAPI 2 has these two keys, and in OpenAPI 3 the URL may be a path alone.
        None => (
            api["host"].as_str().unwrap_or_default(),
            api["basePath"].as_str().unwrap_or(url),
        ),
    };
    let host = authority.split(':').next();
    let host = host.filter(|host| !host.is_empty() && !host.contains('{'));
    (host, base_path.trim_end_matches('/'))
}

/// Whether a mirror can have this key. It cannot name a part of a segment, as in `/{name}.json`.
fn can_be_mirrored(key: &str, path: &str) -> bool {
    match Location::parse(key).path_segment() {
        Some(name) => path
            .split('/')
            .any(|segment| placeholder(segment) == Some(name)),
        None => true,
    }
}

/// A mirror's key for each of an operation's parameters. `None` if one of them cannot be placed.
fn parameter_keys(api: &Value, item: &Value, operation: &Value) -> Option<BTreeSet<String>> {
    let mut keys = BTreeSet::new();
    let shared = elements(&item["parameters"]);
    for parameter in shared.iter().chain(elements(&operation["parameters"])) {
        let parameter = resolve(api, parameter);
        let root = match parameter["in"].as_str()? {
            "body" => {
                add_leaves(api, &parameter["schema"], "body", 0, &mut keys);
                continue;
            }
            "formData" => "body",
            root @ ("query" | "header" | "cookie" | "path") => root,
            _ => return None,
        };
        keys.insert(format!("{root}.{}", parameter["name"].as_str()?));
    }
    if let Some(content) = resolve(api, &operation["requestBody"])["content"].as_object() {
        for media_type in content.values() {
            add_leaves(api, &media_type["schema"], "body", 0, &mut keys);
        }
    }
    Some(keys)
}

/// Adds a key for each value in a body's schema that holds no others.
fn add_leaves(api: &Value, schema: &Value, path: &str, depth: usize, keys: &mut BTreeSet<String>) {
    let schema = resolve(api, schema);
    let mut children = Vec::new();
    if let Some(properties) = schema["properties"].as_object() {
        for (name, property) in properties {
            children.push((format!("{path}.{name}"), property));
        }
    }
    for combination in ["allOf", "oneOf", "anyOf"] {
        for variant in elements(&schema[combination]) {
            children.push((path.to_owned(), variant));
        }
    }
    if let Some(items) = schema.get("items") {
        children.push((format!("{path}[]"), items));
    }

    if children.is_empty() && path.starts_with("body.") {
        keys.insert(path.to_owned());
    }
    for (path, child) in children {
        if depth < DEEPEST_SCHEMA && keys.len() < MOST_PARAMETERS {
            add_leaves(api, child, &path, depth + 1, keys);
        }
    }
}

/// An array's elements. Any other value has none.
fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Follows a reference inside the document, and no other.
fn resolve<'a>(api: &'a Value, value: &'a Value) -> &'a Value {
    if let Some(reference) = value["$ref"].as_str()
        && let Some(pointer) = reference.strip_prefix('#')
        && let Some(target) = api.pointer(pointer)
    {
        return target;
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skeleton_lists_each_parameter_and_is_a_valid_mirror() {
        let description = "
openapi: 3.0.0
servers: [{url: 'https://shop.example.com/v1'}]
paths:
  /orders/{id}:
    parameters: [{in: path, name: id}]
    put:
      parameters: [{in: query, name: dry_run}]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Order'}}}}
      responses: {200: {description: done}}
components:
  schemas:
    Order: {properties: {lines: {items: {properties: {sku: {type: string}}}}, parent: {$ref: '#/components/schemas/Order'}}}
";
        let file = skeleton_from_openapi(description, "shop", None).unwrap();
        for line in [
            "path = \"/v1/orders/{id}\"",
            "\"path.id\" =",
            "\"query.dry_run\" =",
            "\"body.lines[].sku\" =",
        ] {
            assert!(file.contains(line), "{line} is not in {file}");
        }
        assert!(
            skeleton_from_openapi(&description.replace("in: query", "in: Query"), "shop", None)
                .is_err()
        );
        assert!(
            skeleton_from_openapi("a: 1", "shop", None)
                .unwrap_err()
                .to_string()
                .contains("paths")
        );
    }
}
