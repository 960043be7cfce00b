//! The `[files.egress]` settings, and the rules that they make.

use std::net::IpAddr;

use ipnet::IpNet;
use reqwest::Method;
use sentinelsandbox_fixtures::is_public_address;
use serde::{Deserialize, Serialize};
use url::Host;

/// What a run may reach once an admin has approved egress for it. The default is nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EgressSettings {
    /// The names that may be reached.
    pub allow: Vec<AllowedName>,
    /// How many requests one run may have relayed.
    pub requests: u32,
    /// The size of those requests together, with their URLs and headers.
    pub sent_bytes: usize,
    /// The size of their answers' bodies together.
    pub received_bytes: usize,
}

impl Default for EgressSettings {
    fn default() -> Self {
        Self {
            allow: Vec::new(),
            requests: 100,
            sent_bytes: 256 << 10,
            received_bytes: 16 << 20,
        }
    }
}

/// One name of the allow-list, with its ports, methods and addresses. It is read from settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Written")]
pub struct AllowedName {
    name: String,
    ports: Vec<u16>,
    methods: Vec<String>,
    /// Where the name may lead. With none, that is any public address.
    addresses: Vec<IpNet>,
}

/// An [`AllowedName`] as an admin writes it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    ports: Vec<u16>,
    methods: Vec<String>,
    #[serde(default)]
    addresses: Vec<String>,
}

impl TryFrom<Written> for AllowedName {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let name = normal_name(&written.name).ok_or_else(|| {
            let advice = "write one whole name, with no scheme, port, path or `*`";
            format!("{:?} is no host's name; {advice}", written.name)
        })?;
        if written.ports.is_empty() || written.methods.is_empty() {
            return Err(format!("give {name} at least one port and one method"));
        }
        let methods = written.methods.iter().map(|text| method(text));
        let addresses = written.addresses.iter().map(|text| range(text));
        Ok(Self {
            name,
            ports: written.ports,
            methods: methods.collect::<Result<_, _>>()?,
            addresses: addresses.collect::<Result<_, _>>()?,
        })
    }
}

fn method(text: &str) -> Result<String, String> {
    match text.trim().to_ascii_uppercase().parse::<Method>() {
        Ok(Method::CONNECT) => Err("CONNECT would allow every name and method".to_owned()),
        Ok(method) => Ok(method.to_string()),
        Err(_) => Err(format!("{text:?} is no HTTP method")),
    }
}

fn range(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    let range = text
        .parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    range.map_err(|_| format!("{text:?} is no address like 192.0.2.7, or range like 192.0.2.0/24"))
}

/// A name as a URL has it: in lower case and Punycode, and with no dot at its end.
pub fn normal_name(text: &str) -> Option<String> {
    let host = Host::parse(text.trim().trim_end_matches('.')).ok()?;
    Some(host.to_string()).filter(|name| !name.contains('*'))
}

impl EgressSettings {
    /// Rule: one entry must list the name, the port and the method together. The error says which
    /// of them no entry has.
    pub(super) fn entry_for(
        &self,
        name: &str,
        port: u16,
        method: &str,
    ) -> Result<&AllowedName, &'static str> {
        let mut entries = Vec::from_iter(&self.allow);
        entries.retain(|entry| entry.name == name);
        if entries.is_empty() {
            return Err("the name is not allowed");
        }
        entries.retain(|entry| entry.ports.contains(&port));
        if entries.is_empty() {
            return Err("the port is not allowed");
        }
        entries.retain(|entry| entry.methods.iter().any(|allowed| allowed == method));
        entries.first().copied().ok_or("the method is not allowed")
    }
}

impl AllowedName {
    /// Rule: a name may lead only to its listed addresses, or else only to public ones. Whoever
    /// controls a name can point it at the worker's own network.
    pub(super) fn may_lead_to(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        if self.addresses.is_empty() {
            return is_public_address(address);
        }
        self.addresses.iter().any(|range| range.contains(&address))
    }
}

impl std::fmt::Display for AllowedName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let ports = Vec::from_iter(self.ports.iter().map(u16::to_string));
        let (methods, ports) = (self.methods.join(", "), ports.join(", "));
        write!(out, "{methods} to {} on port {ports}", self.name)
    }
}
