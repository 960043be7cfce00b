//! The generic connector. It reads the alert schema itself or any known log, and writes each
//! verdict to a signed webhook, a chat or a ticket system.

mod body;
mod messages;
mod ocsf;
mod webhook;

use crate::intake::BareLogs;
use crate::intake::vendor::Vendor;

pub const VENDOR: Vendor = Vendor {
    name: "generic",
    recognises: body::recognises,
    read: body::read,
    bare_logs: Some(BareLogs {
        join: |records, all| body::joined(records, all),
        read_other_body: body::read_as_file,
    }),
    destinations: &[
        webhook::KIND,
        messages::slack::KIND,
        messages::teams::KIND,
        messages::template::KIND,
    ],
};
