//! Connectors in use. A connector is one sender's way in, and its verdicts' way back.

mod entra_keys;
mod live;
mod playbook;
mod registry;
mod view;

pub use live::{Connector, Preview};
pub use playbook::Playbook;
pub use registry::ConnectorRegistry;
pub use view::ConnectorView;
