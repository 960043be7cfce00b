//! What every reader of a record needs, whichever log or vendor the record came from.
//!
//! A record is one unit of input: a JSON document, a row of a table, or an entry in a text log.

pub mod aggregate;
pub mod bytes;
pub mod class;
mod decoder;
pub mod echo;
pub mod escapes;
mod fields;
pub mod headers;
mod id;
pub mod json;
pub mod limits;
mod origin;
mod pattern;
pub mod target;
mod time;
mod unreadable;
pub mod wire;

pub use self::decoder::Decoder;
pub use self::fields::{JsonFields, only};
pub use self::id::{digest_id, ensure_id};
pub use self::origin::{CARRIES_FILE, Origin};
pub use self::pattern::pattern;
pub use self::time::event_time;
pub use self::unreadable::Unreadable;
