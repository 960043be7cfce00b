//! Shuffle. It reads whatever a workflow posts, and starts a workflow with each verdict.

mod body;
mod webhook;

use crate::intake::vendor::Vendor;

pub const VENDOR: Vendor = Vendor {
    name: body::NAME,
    recognises: body::recognises,
    read: body::read,
    bare_logs: None,
    destinations: &[webhook::KIND],
};
