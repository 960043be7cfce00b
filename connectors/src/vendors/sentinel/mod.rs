//! Microsoft Sentinel. It reads a playbook's incident trigger or alert trigger, and writes a
//! comment and a label on the incident.

mod arm;
mod destination;
mod details;
mod incident;
mod origin;
mod security_alert;
mod settings;
#[cfg(test)]
mod tests;
mod token;
mod trigger;
mod workspace;

use crate::intake::vendor::Vendor;

pub const VENDOR: Vendor = Vendor {
    name: "sentinel",
    recognises: trigger::recognises,
    read: trigger::read,
    bare_logs: None,
    destinations: &[destination::KIND],
};
