//! The log formats, a file or a folder each, and the order in which they are tried.

mod akamai;
mod asim;
mod aws;
pub mod azure;
mod barracuda;
pub mod cef;
mod cim;
pub mod citrix;
mod cloud_armor;
mod cloudflare;
mod ecs;
mod f5;
mod fortiweb;
pub mod har;
mod imperva;
mod key_values;
pub mod modsecurity;
mod ocsf;
pub mod open_appsec;
pub mod proxies;
pub mod suricata;
mod text_format;
mod wazuh;

use self::proxies::{access, alb, caddy, envoy, haproxy, iis, traefik};
pub use self::text_format::TextFormat;
use crate::logs::entry::LogEntry;
use crate::record::{Decoder, JsonFields};

/// The formats whose records are JSON or rows of named fields. The first that reads one decides.
///
/// The products' own formats come before the common schemas, which keep less. A format takes the
/// decoder only if it undoes some encoding of the request's bytes.
pub const STRUCTURED: &[fn(JsonFields, Decoder) -> Option<LogEntry>] = &[
    modsecurity::json::read,
    |record, _| aws::read(record),
    |record, _| aws::read_sample(record),
    |record, _| azure::front_door::read(record),
    |record, _| azure::gateway::read(record),
    |record, _| cloudflare::read(record),
    |record, _| cloud_armor::read(record),
    f5::read,
    |record, _| imperva::read(record),
    akamai::read,
    suricata::read,
    |record, _| fortiweb::read(record),
    |record, _| open_appsec::read(record),
    |record, _| wazuh::read(record),
    |record, _| iis::read(record),
    |record, _| caddy::read(record),
    |record, _| traefik::read(record),
    |record, _| envoy::read(record),
    |record, _| har::read(record),
    |record, _| ocsf::read(record),
    asim::read,
    ecs::read,
    |record, _| cim::read(record),
    |record, _| cef::read_row(record),
];

/// The formats whose records are text. The one whose marker comes first in a record reads it.
pub const TEXT: &[TextFormat] = &[
    modsecurity::native::FORMAT,
    modsecurity::error_log::FORMAT,
    cef::FORMAT,
    f5::FORMAT,
    fortiweb::FORMAT,
    citrix::FORMAT,
    barracuda::FORMAT,
    barracuda::ACCESS_FORMAT,
    access::FORMAT,
    alb::FORMAT,
    haproxy::FORMAT,
    envoy::FORMAT,
    iis::FORMAT,
];
