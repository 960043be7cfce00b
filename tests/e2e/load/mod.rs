//! Under load, nothing takes the gateway down, and one bad thing holds up no other.

mod damage;
mod database;
mod deliveries;
mod fairness;
mod memory;

use serde_json::{Value, json};

use crate::support::product::Installation;

fn with_query(id: &str, query: &str) -> Value {
    json!({"id": id, "request": {"method": "GET", "path": "/p", "query": query, "headers": [], "body": ""}})
}

/// An attack that no other number gives.
fn attack(number: usize) -> Value {
    with_query(&format!("a{number}"), &format!("q={number}+OR+1=1"))
}

/// All that a command that must fail prints.
fn complaint(installation: &Installation, arguments: &[&str]) -> String {
    let output = installation.run(arguments, "");
    assert!(!output.status.success(), "{arguments:?} succeeded");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}
