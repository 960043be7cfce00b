//! Connectors in use. A connector is one sender's way in, and its verdicts' way back.

mod entra_keys;
mod live;
mod playbook;
mod registry;
mod skipped;
mod view;

pub use live::{Connector, Preview};
pub use playbook::Playbook;
pub use registry::ConnectorRegistry;
pub use skipped::Skipped;
pub use view::ConnectorView;
