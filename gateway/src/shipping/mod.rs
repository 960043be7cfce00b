//! Follows a log file, and posts its alerts to a gateway. It runs beside the WAF, with no database.
//!
//! | File | Holds |
//! |---|---|
//! | `shipper` | The loop: look at the files, send what is new, and note how far that got |
//! | `family` | Finding the log and the files that rotation has made of it |
//! | `positions` | How far each file has been sent, kept on disk |
//! | `sender` | Signing and posting alerts until the gateway has them |

mod family;
mod positions;
mod sender;
mod shipper;

pub use positions::Positions;
pub use sender::Sender;
pub use shipper::Shipper;
