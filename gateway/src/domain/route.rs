//! Where a connector's verdicts go.

use sentinelsandbox_connectors::delivery::{self, Destination};
use sentinelsandbox_engine::Priority;
use serde_json::Value;
use url::Url;

use super::delivery::Batching;
use crate::support::error::UserError;
use crate::support::tls::{Pin, Trust};

/// The name of a connector's `destination`, among those in its `destinations`.
pub const DEFAULT_DESTINATION: &str = "default";
const CA_SETTING: &str = "ca_pem";
const PIN_SETTING: &str = "certificate_sha256";

/// A destination, which verdicts it takes, and the certificates that it may show.
pub struct Route {
    pub name: String,
    pub destination: Box<dyn Destination>,
    pub trust: Trust,
    pub min_priority: Priority,
    /// The highest priority that may be closed there. Such a verdict waits for its twin. Any
    /// receiver may close a cleared alert by itself.
    pub closes_up_to: Priority,
}

impl Route {
    /// The route that one of a connector's destinations describes.
    pub fn new(name: &str, mut settings: Value) -> Result<Self, UserError> {
        let invalid = |problem: String| invalid_destination(name, &problem);
        let mut trust = Trust::authorities(take_text(&mut settings, CA_SETTING), CA_SETTING);
        trust.pin_setting = Some(PIN_SETTING);
        let digest = take_text(&mut settings, PIN_SETTING);
        let min_priority = match take_text(&mut settings, "min_priority") {
            Some(code) => Priority::from_code(&code).ok_or_else(|| {
                invalid("`min_priority` must be none, low, medium, high or critical".to_owned())
            })?,
            None => Priority::None,
        };
        let closes_up_to = match settings["close_low"].as_bool() {
            Some(true) => Priority::Low,
            _ => Priority::None,
        };
        let destination = delivery::destination(settings).map_err(invalid)?;

        if let Some(digest) = digest {
            let pin =
                https_host(&destination.address()).and_then(|host| Pin::parse(&host, &digest));
            let problem = format!("`{PIN_SETTING}` must be 64 hex digits, for an https address");
            trust.pin = Some(pin.ok_or_else(|| invalid(problem))?);
        }
        Ok(Self {
            name: name.to_owned(),
            destination,
            trust,
            min_priority,
            closes_up_to,
        })
    }

    /// Fails if its own certificate authorities cannot be read.
    pub fn check_authorities(&self) -> Result<(), UserError> {
        if self.trust.ca_pem.is_some()
            && let Err(error) = self.trust.client_config()
        {
            return Err(invalid_destination(&self.name, &error.to_string()));
        }
        Ok(())
    }

    /// Which verdicts go there together.
    pub fn batching(&self) -> Batching {
        match self.destination.digest_period() {
            Some(period) => Batching::Digest(period),
            None if self.destination.groups() => Batching::ByWebhook,
            None => Batching::None,
        }
    }
}

fn invalid_destination(name: &str, problem: &str) -> UserError {
    match name {
        DEFAULT_DESTINATION => UserError::Invalid(format!("`destination`: {problem}")),
        _ => UserError::Invalid(format!("`destinations.{name}`: {problem}")),
    }
}

/// Removes a setting that every kind of destination has. One that is not text counts as empty.
fn take_text(settings: &mut Value, key: &str) -> Option<String> {
    match settings.as_object_mut()?.remove(key)? {
        Value::Null => None,
        value => Some(value.as_str().unwrap_or_default().to_owned()),
    }
}

/// The host of a destination's address, which may have words after a comma.
fn https_host(address: &str) -> Option<String> {
    let url = Url::parse(address.split(',').next()?).ok()?;
    if url.scheme() == "https" {
        url.host_str().map(str::to_owned)
    } else {
        None
    }
}
