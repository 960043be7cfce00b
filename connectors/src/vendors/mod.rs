//! The vendors, a folder each, and the list of them.
//!
//! A vendor's folder reads its envelopes and holds its destinations.

mod elastic;
mod generic;
mod sentinel;
mod shuffle;
mod splunk;
#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::delivery::{Destination, DestinationKind, WithHeaders};
use crate::intake::vendor::Vendor;
use crate::intake::{self, Intake, Reading, Received, Unreadable};
use crate::logfile::{self, BadRecord, FileFormat};
use crate::record::limits::Built;

/// Every vendor. A record in a file is read by the first that recognises it.
pub const VENDORS: &[Vendor] = &[
    splunk::VENDOR,
    sentinel::VENDOR,
    elastic::VENDOR,
    shuffle::VENDOR,
    generic::VENDOR,
];

/// The vendor for a connector of this kind.
pub fn vendor(name: &str) -> Option<&'static Vendor> {
    VENDORS.iter().find(|vendor| vendor.name == name)
}

impl Vendor {
    /// All the alerts in a webhook's body, or none of them and the reason.
    ///
    /// Our own verdict, sent back to us, holds no alerts. The body may wrap the envelope of any of
    /// the [`VENDORS`], if this one passes on the alerts of others.
    pub fn receive(&self, body: &[u8], reading: &Reading) -> Result<Vec<Received>, Unreadable> {
        intake::receive(self, body, Intake::new(VENDORS, reading))
    }

    /// Does what [`receive`](Self::receive) does, but a bad record of a log goes to `skip`, and costs
    /// no other its alert.
    ///
    /// Only a vendor that takes bare logs skips anything. The others send envelopes, and an
    /// envelope that cannot be read may hold any number of alerts.
    pub fn receive_readable(
        &self,
        body: &[u8],
        reading: &Reading,
        mut skip: impl FnMut(BadRecord),
    ) -> Result<Vec<Received>, Unreadable> {
        let whole = self.receive(body, reading);
        let has_bad_record = whole.as_ref().is_err_and(|problem| !problem.is_too_much());
        // A body is never unpacked here, because the limit on its size would then bound nothing.
        if !has_bad_record || self.bare_logs.is_none() || logfile::is_gzip(body) {
            return whole;
        }
        let mut all = Vec::new();
        let mut built = Built::default();
        for outcome in logfile::alerts(body, Intake::new(VENDORS, reading), FileFormat::Auto) {
            match outcome {
                Ok(alert) => {
                    built.add(&alert)?;
                    all.push(Received::from(alert));
                }
                Err(record) => skip(record),
            }
        }
        Ok(all)
    }
}

/// Every kind of destination, with those of the named vendor first.
pub fn kinds_for(vendor: &str) -> Vec<&'static DestinationKind> {
    let (own, others): (Vec<_>, Vec<_>) = VENDORS.iter().partition(|known| known.name == vendor);
    own.into_iter()
        .chain(others)
        .flat_map(|vendor| vendor.destinations)
        .collect()
}

/// Makes the destination that an admin's settings describe: `{"kind": ..., ...}`.
pub fn destination(mut settings: Value) -> Result<Box<dyn Destination>, String> {
    let mut take = |key| settings.as_object_mut()?.remove(key);
    let name = take("kind").unwrap_or_default();
    let headers = take("headers");
    let kinds: Vec<_> = VENDORS
        .iter()
        .flat_map(|vendor| vendor.destinations)
        .collect();
    let Some(kind) = kinds.iter().find(|kind| name == kind.name) else {
        let names: Vec<_> = kinds.iter().map(|kind| kind.name).collect();
        return Err(format!("`kind` must be one of: {}", names.join(", ")));
    };
    let destination = (kind.build)(settings)?;
    match headers {
        Some(headers) => Ok(Box::new(WithHeaders::new(destination, headers)?)),
        None => Ok(destination),
    }
}
