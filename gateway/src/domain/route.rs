//! Where a connector's verdicts go.

use sentinelsandbox_connectors::delivery::{self, Destination};
use serde_json::Value;
use url::Url;

use crate::support::error::UserError;
use crate::support::tls::{Pin, Trust};

const CA_SETTING: &str = "ca_pem";
const PIN_SETTING: &str = "certificate_sha256";

/// A destination, and the certificates that it may show.
pub struct Route {
    pub destination: Box<dyn Destination>,
    pub trust: Trust,
}

impl Route {
    /// The route that a connector's `destination` describes.
    pub fn new(mut settings: Value) -> Result<Self, UserError> {
        let invalid = |problem| UserError::Invalid(format!("`destination`: {problem}"));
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
        Ok(Self { destination, trust })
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
