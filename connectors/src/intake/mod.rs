//! From the body of a webhook to its alerts. The way in is [`Vendor::receive`].
//!
//! [`Vendor::receive`]: crate::Vendor::receive

mod reading;
mod received;
pub(crate) mod vendor;
mod webhook;

pub use self::reading::Reading;
pub use self::received::Received;
pub(crate) use self::received::{read_each, unless_echo};
pub(crate) use self::vendor::{BareLogs, Intake};
pub(crate) use self::webhook::receive;
pub use crate::record::{CARRIES_FILE, Origin, Unreadable, event_time};
