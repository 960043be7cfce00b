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
const FILTER_SETTING: &str = "min_priority";
const CA_SETTING: &str = "ca_pem";
const PIN_SETTING: &str = "certificate_sha256";

/// Which verdicts a destination takes. It can be read where the destination cannot be built, as on a
/// worker that lacks the gateway's managed identity.
pub struct Addressee {
    pub name: String,
    pub min_priority: Priority,
    /// The highest priority that may be closed there. Such a verdict waits for its twin. Any
    /// receiver may close a cleared alert by itself.
    pub closes_up_to: Priority,
}

impl Addressee {
    pub fn new(name: &str, settings: &Value) -> Result<Self, UserError> {
        let problem = "`min_priority` must be none, low, medium, high or critical";
        let min_priority = match &settings[FILTER_SETTING] {
            Value::Null => Some(Priority::None),
            code => code.as_str().and_then(Priority::from_code),
        };
        Ok(Self {
            name: name.to_owned(),
            min_priority: min_priority.ok_or_else(|| invalid_destination(name, problem))?,
            closes_up_to: match settings["close_low"].as_bool() {
                Some(true) => Priority::Low,
                _ => Priority::None,
            },
        })
    }
}

/// A destination, and the certificates that it may show.
pub struct Route {
    pub name: String,
    pub destination: Box<dyn Destination>,
    pub trust: Trust,
}

impl Route {
    /// The route that one of a connector's destinations describes.
    pub fn new(name: &str, mut settings: Value) -> Result<Self, UserError> {
        let invalid = |problem: String| invalid_destination(name, &problem);
        let addressee = Addressee::new(name, &settings)?;
        // An incident is closed on the verdicts that reach it, so none may be filtered out.
        if addressee.min_priority > Priority::None && addressee.closes_up_to > Priority::None {
            let problem = "`close_low` needs every verdict, so it cannot go with `min_priority`";
            return Err(invalid(problem.to_owned()));
        }
        take_text(&mut settings, FILTER_SETTING);
        let mut trust = Trust::authorities(take_text(&mut settings, CA_SETTING), CA_SETTING);
        trust.pin_setting = Some(PIN_SETTING);
        let digest = take_text(&mut settings, PIN_SETTING);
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
            None => Batching::UpTo(self.destination.batch_size()),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_destination_that_closes_low_alerts_takes_no_filter() {
        let mut settings = json!({"kind": "kibana_alert", "url": "https://kibana.example", "api_key": "a2V5", "close_low": true});
        assert!(Route::new("a", settings.clone()).is_ok());
        settings["min_priority"] = json!("low");
        assert!(Route::new("a", settings).is_err());
    }

    #[test]
    fn a_verdict_is_addressed_though_its_destination_cannot_be_built_here() {
        let settings = json!({"kind": "sentinel_incident", "min_priority": "high"});
        assert!(Route::new("a", settings.clone()).is_err());
        let addressee = Addressee::new("a", &settings).unwrap();
        assert_eq!(addressee.min_priority, Priority::High);
    }
}
