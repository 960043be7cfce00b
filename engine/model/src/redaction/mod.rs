//! The redacted view: all that the API, the console, logs and a model may see of an alert.

mod assignments;
mod hostile;
mod names;
mod placeholder;
mod quoting;
mod secrets;
mod view;

pub use hostile::neutralise;
pub use names::is_secret_name;
pub use placeholder::MASK;
pub use quoting::may_be_quoted;
pub use view::{MOST_INPUTS_SHOWN, RedactedAlert, redact, view_of, view_of_unread};
