//! Elastic. It reads Kibana's rule actions and Watcher, and writes tags and notes on alerts,
//! comments on a case, or documents to an index.

mod api;
mod envelope;
mod hit;
mod index;
mod kibana_alert;
mod kibana_case;
mod origin;
#[cfg(test)]
mod tests;

use crate::intake::vendor::Vendor;

pub const VENDOR: Vendor = Vendor {
    name: "elastic",
    recognises: envelope::recognises,
    read: envelope::read,
    bare_logs: None,
    destinations: &[kibana_alert::KIND, kibana_case::KIND, index::KIND],
};
