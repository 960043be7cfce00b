//! From a verdict to a vendor.
//!
//! A [`Destination`] builds requests and classifies replies. The caller's [`Transport`] sends the
//! requests, and the caller tries again when a [`DeliveryError`] says so.

mod address;
pub(crate) mod annotation;
mod closing;
mod error;
mod headers;
mod kind;
mod notice;
mod segment;
pub mod signing;
mod transport;
mod wording;

pub(crate) use self::address::Address;
pub(crate) use self::closing::Closing;
pub use self::error::{DeliveryError, DeliveryError as Failure};
pub(crate) use self::headers::WithHeaders;
pub(crate) use self::kind::from_settings;
pub use self::kind::{Destination, DestinationKind, DestinationKind as Kind};
pub use self::notice::{Notice, plain_id};
pub(crate) use self::segment::Segment;
pub use self::transport::{NoProxy, Reply, Request, Transport};
pub(crate) use self::transport::{expect_success, expect_success_or, json_of, json_request};
pub(crate) use self::wording::test_event;
// These two search the list of vendors, so they are defined beside it.
pub use crate::vendors::{destination, kinds_for};
