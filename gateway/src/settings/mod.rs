//! Settings, from a TOML file and then `SENTINEL_*` variables. Flags come last, in the commands
//! that have them.

mod fields;
mod load;

pub use fields::{LogFormat, Settings, Tls};
pub use load::from_toml;
