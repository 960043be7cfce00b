//! A mirror's skeleton, from an OpenAPI description.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Mirror, UNKNOWN};
use sentinelsandbox_model::validation::{Invalid, invalid};

const METHODS: [&str; 7] = ["get", "put", "post", "delete", "patch", "head", "options"];
/// Schemas may refer to themselves.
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
    let description = description.trim_start_matches('\u{feff}');
    let api: Value = serde_json::from_str(description)
        .or_else(|_| serde_norway::from_str(description))
        .map_err(invalid)?;
    let paths = api["paths"]
        .as_object()
        .ok_or_else(|| invalid("it has no `paths`, so it is not an OpenAPI description"))?;
    let server = api["servers"][0]["url"].as_str().unwrap_or_default();
    let (authority, base) = match server.split_once("://") {
        Some((_, rest)) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => (
            api["host"].as_str().unwrap_or_default(),
            api["basePath"].as_str().unwrap_or(server),
        ),
    };
    let host = host.or(authority
        .split(':')
        .next()
        .filter(|host| !host.is_empty() && !host.contains('{')));
    let host = host.ok_or_else(|| invalid("it names no server; give the host yourself"))?;

    let quoted = |text: &str| Value::from(text).to_string();
    let mut file = format!("version = 1\nname = {}\n", quoted(name));
    for (path, item) in paths.iter().filter(|(path, _)| path.starts_with('/')) {
        let item = resolve(&api, item);
        for (method, operation) in METHODS
            .iter()
            .filter_map(|method| Some((method.to_uppercase(), item.get(method)?)))
        {
            let full_path = quoted(&format!("{}{path}", base.trim_end_matches('/')));
            file += &format!(
                "\n[[routes]]\nhost = {}\nmethod = \"{method}\"\npath = {full_path}\n\n[routes.parameters]\n",
                quoted(host)
            );
            let is_segment = |name: &str| {
                path.split('/')
                    .any(|segment| super::placeholder(segment) == Some(name))
            };
            let unplaced = || {
                invalid(format!(
                    "{method} {path}: a parameter lacks a `name` or a known `in`, or is in another file"
                ))
            };
            for key in parameters(&api, item, operation)
                .ok_or_else(unplaced)?
                .iter()
                .filter(|key| key.strip_prefix("path.").is_none_or(is_segment))
            {
                file += &format!("{} = {{ sink = \"{UNKNOWN}\" }}\n", quoted(key));
            }
        }
    }
    Mirror::parse(&file).map(|_| file)
}

/// `None` if one of them cannot be placed.
fn parameters(api: &Value, item: &Value, operation: &Value) -> Option<BTreeSet<String>> {
    let mut keys = BTreeSet::new();
    for parameter in [item, operation]
        .into_iter()
        .filter_map(|owner| owner["parameters"].as_array())
        .flatten()
    {
        let parameter = resolve(api, parameter);
        match (parameter["in"].as_str(), parameter["name"].as_str()) {
            (Some("body"), _) => leaves(api, &parameter["schema"], "body", 0, &mut keys),
            (Some("formData"), Some(name)) => keys.extend([format!("body.{name}")]),
            (Some(place @ ("query" | "header" | "cookie" | "path")), Some(name)) => {
                keys.extend([format!("{place}.{name}")])
            }
            _ => return None,
        }
    }
    for media in resolve(api, &operation["requestBody"])["content"]
        .as_object()
        .into_iter()
        .flat_map(|content| content.values())
    {
        leaves(api, &media["schema"], "body", 0, &mut keys);
    }
    Some(keys)
}

fn leaves(api: &Value, schema: &Value, path: &str, depth: usize, keys: &mut BTreeSet<String>) {
    let schema = resolve(api, schema);
    let properties = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, inner)| (format!("{path}.{name}"), inner));
    let variants = ["allOf", "oneOf", "anyOf"]
        .into_iter()
        .filter_map(|key| schema[key].as_array())
        .flatten();
    let items = schema
        .get("items")
        .map(|inner| (format!("{path}[]"), inner));
    let children: Vec<_> = properties
        .chain(variants.map(|inner| (path.to_owned(), inner)))
        .chain(items)
        .collect();
    if children.is_empty() && path.starts_with("body.") {
        keys.insert(path.to_owned());
    }
    for (path, inner) in children {
        if depth < DEEPEST_SCHEMA && keys.len() < MOST_PARAMETERS {
            leaves(api, inner, &path, depth + 1, keys);
        }
    }
}

/// Follows a reference inside the document, and no other.
fn resolve<'a>(api: &'a Value, value: &'a Value) -> &'a Value {
    value["$ref"]
        .as_str()
        .and_then(|reference| api.pointer(reference.strip_prefix('#')?))
        .unwrap_or(value)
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
