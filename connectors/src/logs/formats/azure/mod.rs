//! Azure's WAFs. Their firewall logs have a row for each rule, with no method, headers or body.

pub mod front_door;
pub mod gateway;
mod row;
