//! The replies of vendors' query APIs, and other documents that hold many records in a shape of
//! their own.

use serde_json::{Map, Value};

use super::detect::is_alert_schema;
use crate::record::JsonFields;

/// The most bytes in a column's name. Each row gets a copy of every name.
const LONGEST_NAME: usize = 128;

/// An export's records, which are made one at a time.
pub type Records<'a> = Box<dyn Iterator<Item = Value> + 'a>;

/// The records of a document, if it is an export.
pub fn records_in(document: &Value) -> Option<Records<'_>> {
    if !document.is_object() || is_alert_schema(document) {
        return None;
    }
    let export = JsonFields(document);
    let has_list = |key| export.get(key).is_some_and(Value::is_array);
    // CloudWatch sends this to check that a subscription's destination can be reached.
    if export.is("messageType", "CONTROL_MESSAGE") {
        return Some(Box::new(std::iter::empty()));
    }
    // A CloudWatch subscription, AWS WAF's samples, and a HAR file.
    for key in ["logEvents", "SampledRequests", "log.entries"] {
        if has_list(key) {
            return Some(Box::new(export.list(key).map(copied)));
        }
    }
    if export.list("tables").any(|table| table.has("columns")) {
        return Some(Box::new(export.list("tables").flat_map(table_rows)));
    }
    let has_insights_rows = document.pointer("/results/0/0/field").is_some();
    if has_insights_rows || (has_list("results") && export.has("statistics.recordsMatched")) {
        return Some(Box::new(export.list("results").map(insights_row)));
    }
    for key in ["data.viewer.zones", "data.viewer.accounts"] {
        if has_list(key) {
            return Some(Box::new(export.list(key).flat_map(cloudflare_events)));
        }
    }
    None
}

fn copied(record: JsonFields) -> Value {
    record.0.clone()
}

/// The rows of a table from Log Analytics, each under its columns' names. One that does not fit
/// them is null, which is no record and so is reported.
fn table_rows(table: JsonFields<'_>) -> impl Iterator<Item = Value> {
    let names: Vec<_> = table
        .list("columns")
        .filter_map(|column| column.first(&["name", "ColumnName"]))
        .filter(|name| name.len() <= LONGEST_NAME)
        .collect();
    table.list("rows").map(move |row| match row.0.as_array() {
        Some(cells) if cells.len() == names.len() => {
            let pairs = names.iter().cloned().zip(cells.iter().cloned());
            Value::Object(pairs.collect())
        }
        _ => Value::Null,
    })
}

/// A row from CloudWatch Logs Insights, which is a list of fields.
fn insights_row(row: JsonFields) -> Value {
    let mut fields = Map::new();
    for cell in row.0.as_array().into_iter().flatten() {
        if let Some(name) = cell["field"].as_str() {
            fields.insert(name.to_owned(), cell["value"].clone());
        }
    }
    fields.into()
}

/// The events of one zone in a reply from Cloudflare's GraphQL API. A query may name their list
/// anything.
fn cloudflare_events(zone: JsonFields<'_>) -> impl Iterator<Item = Value> {
    let lists = zone.0.as_object().into_iter().flat_map(Map::values);
    lists.filter_map(Value::as_array).flatten().cloned()
}
