//! What a vendor implements so that verdicts can be written to its product.

use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::DeliveryError;
use super::notice::Notice;
use super::transport::Transport;

/// One place where verdicts are shown, such as a Splunk index or a Sentinel workspace.
#[async_trait]
pub trait Destination: Send + Sync {
    /// Where it writes, with no secret in it.
    fn address(&self) -> String;

    /// Whether the verdicts of one webhook wait for each other and go out together.
    fn groups(&self) -> bool {
        false
    }

    /// How many verdicts it takes in one request, of those that are due at the same time.
    fn batch_size(&self) -> usize {
        1
    }

    /// A name for the thing that a verdict changes there, if other alerts' verdicts may change it
    /// too. Calls of [`deliver`](Self::deliver) may overlap, unless they have a subject in common.
    fn subject(&self, _notice: &Notice) -> Option<String> {
        None
    }

    /// The least time between two messages, if it makes one message of all the verdicts that are
    /// given to it together.
    fn digest_period(&self) -> Option<Duration> {
        None
    }

    /// Shows these verdicts.
    ///
    /// After any failure or crash it is called again, and must not show them twice.
    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError>;

    /// Checks the address and credentials without showing a verdict.
    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError>;
}

/// One kind of destination, and how to make it from its settings.
pub struct DestinationKind {
    /// The value of `kind` in the settings.
    pub name: &'static str,
    /// The settings that most admins need to give.
    pub main_settings: &'static [&'static str],
    pub(crate) build: fn(Value) -> Result<Box<dyn Destination>, String>,
}

/// Builds a destination that is nothing but its settings.
pub(crate) fn from_settings<D: Destination + DeserializeOwned + 'static>(
    settings: Value,
) -> Result<Box<dyn Destination>, String> {
    let destination: D = serde_json::from_value(settings).map_err(|error| error.to_string())?;
    Ok(Box::new(destination))
}
