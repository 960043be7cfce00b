//! What a vendor must say of itself, and what its reader is given.

use sentinelsandbox_model::Alert;
use serde_json::Value;

use super::reading::Reading;
use super::received::{Received, unless_echo};
use crate::delivery::DestinationKind;
use crate::logs::field_map;
use crate::record::{Decoder, JsonFields, Unreadable, ensure_id};

/// All the alerts in a document or a body, or why there are none.
type Read = Result<Vec<Received>, Unreadable>;

/// Everything that the product knows of one kind of sender.
pub struct Vendor {
    /// The connector's kind.
    pub name: &'static str,
    /// Whether a record in a file, or inside another vendor's body, is this vendor's envelope.
    pub(crate) recognises: fn(&Value) -> bool,
    /// The alerts in one JSON document that it sent.
    pub(crate) read: fn(&Value, Intake) -> Read,
    /// How it reads logs that come in no envelope, if it may be sent them.
    pub(crate) bare_logs: Option<BareLogs>,
    /// The ways to write a verdict back.
    pub(crate) destinations: &'static [DestinationKind],
}

/// What a vendor needs in order to take a log's own records as a body.
pub(crate) struct BareLogs {
    /// Joins the alerts that were read from these documents, where several are of one request.
    pub join: fn(&mut dyn Iterator<Item = Value>, Vec<Received>) -> Vec<Received>,
    /// The alerts in a body that is not JSON, or `None` if it is no log either.
    pub read_other_body: fn(&[u8], Intake) -> Option<Read>,
}

impl Vendor {
    /// The alerts in one of its documents. Our own verdict, sent back to us, holds none.
    pub(crate) fn read_document(&self, document: &Value, intake: Intake) -> Read {
        unless_echo(JsonFields(document), (self.read)(document, intake))
    }
}

/// What stays the same while one body or one file is read.
#[derive(Clone, Copy)]
pub(crate) struct Intake<'a> {
    /// The vendors whose envelopes may be met, in a file or inside another envelope.
    vendors: &'a [Vendor],
    pub reading: &'a Reading,
    /// The decoder that made the text that is being read.
    pub decoder: Decoder,
}

impl<'a> Intake<'a> {
    /// An intake for the first reading, which gives the alerts their text.
    pub fn new(vendors: &'a [Vendor], reading: &'a Reading) -> Self {
        Self {
            vendors,
            reading,
            decoder: Decoder::Lossy,
        }
    }

    /// The same, for the second reading, which finds the bytes that the first one lost.
    pub fn reversible(self) -> Self {
        Self {
            decoder: Decoder::Reversible,
            ..self
        }
    }

    /// The first vendor that recognises a document as its envelope.
    pub fn vendor_of_envelope(self, document: &Value) -> Option<&'a Vendor> {
        self.vendors
            .iter()
            .find(|vendor| (vendor.recognises)(document))
    }

    /// The vendor that reads a document: its envelope's, or else one that takes bare logs.
    pub fn vendor_for(self, document: &Value) -> Option<&'a Vendor> {
        self.vendor_of_envelope(document).or_else(|| {
            self.vendors
                .iter()
                .find(|vendor| vendor.bare_logs.is_some())
        })
    }

    /// The alert in one record, if the connector's field map or a known log format finds one.
    pub fn alert_in(self, record: JsonFields) -> Option<Alert> {
        self.alert_by(&self.reading.field_map, record)
    }

    /// Like [`Self::alert_in`], with another field map than the connector's.
    pub fn alert_by(self, map: &field_map::FieldMap, record: JsonFields) -> Option<Alert> {
        let mut alert = field_map::read(record, map, self.decoder)?;
        ensure_id(&mut alert, record.0);
        Some(alert)
    }

    /// Whether the record has a field that the connector's field map takes for request text.
    pub fn maps_request_in(self, record: JsonFields) -> bool {
        field_map::finds_request(record, &self.reading.field_map)
    }
}
