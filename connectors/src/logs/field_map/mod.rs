//! Reads the parts of an alert from the fields that an admin names, for a log that no format knows.

mod mapped;
mod parts;

pub use self::mapped::{finds_request, read};
pub use self::parts::{FieldMap, validate};
