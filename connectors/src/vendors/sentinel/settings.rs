//! What an admin sets for a `sentinel_incident` destination.

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::Value;

use super::token::Credential;
use super::workspace::Workspace;
use crate::delivery::Address;
use crate::delivery::Segment;

const LOGIN_URL: &str = "https://login.microsoftonline.com";
const ARM_URL: &str = "https://management.azure.com";
const VM_IDENTITY_URL: &str = "http://169.254.169.254/metadata/identity/oauth2/token";

/// The settings of a `sentinel_incident` destination.
///
/// The application or identity needs the role Microsoft Sentinel Responder on the workspace.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The workspace's resource id:
    /// `/subscriptions/…/resourceGroups/…/providers/Microsoft.OperationalInsights/workspaces/…`.
    /// Incidents of any other workspace are refused.
    pub workspace_id: Workspace,
    /// The Entra tenant, as a GUID or a domain. Needed with `client_secret`.
    tenant_id: Option<Segment>,
    /// The application's id. Needed with `client_secret`. With `managed_identity` it picks a
    /// user-assigned identity.
    client_id: Option<Segment>,
    /// The value of the application's secret. Give this or `managed_identity`.
    client_secret: Option<SecretString>,
    /// `"vm"` or `"app_service"`: use the identity of the Azure host that the gateway runs on.
    managed_identity: Option<IdentityHost>,
    /// Entra's address, for a sovereign cloud. By default `https://login.microsoftonline.com`.
    login_url: Option<Address>,
    /// Resource Manager's address, for a sovereign cloud. By default
    /// `https://management.azure.com`.
    arm_url: Option<Address>,
    /// The whole address of the managed identity's token endpoint. By default the metadata service
    /// on a virtual machine, and the variable `IDENTITY_ENDPOINT` on App Service.
    identity_url: Option<Address>,
    /// App Service's `X-IDENTITY-HEADER`. Give it with `identity_url`. By default the variable
    /// `IDENTITY_HEADER`.
    identity_header: Option<SecretString>,
    /// Close an incident as a false positive if one batch clears every alert in it. Off by default.
    #[serde(default)]
    pub close_cleared: bool,
    /// Close it too if each of its alerts is cleared or has a low priority. Off by default.
    #[serde(default)]
    pub close_low: bool,
}

/// The kind of Azure host whose managed identity is used.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum IdentityHost {
    /// A virtual machine, a scale set or a Kubernetes node.
    Vm,
    /// App Service, Container Apps or Functions.
    AppService,
}

impl Settings {
    /// Resource Manager's address.
    pub fn arm(&self) -> Result<Address, String> {
        given_or(&self.arm_url, ARM_URL)
    }

    /// The one way to get tokens that the settings describe.
    pub fn credential(&self) -> Result<Credential, String> {
        let client = self.client_id.clone();
        match (&self.client_secret, &self.managed_identity) {
            (Some(secret), None) => {
                let (Some(tenant), Some(client)) = (self.tenant_id.clone(), client) else {
                    return Err("`client_secret` needs `tenant_id` and `client_id`".to_owned());
                };
                let login = given_or(&self.login_url, LOGIN_URL)?;
                Ok(Credential::ClientSecret {
                    login,
                    tenant,
                    client,
                    secret: secret.clone(),
                })
            }
            (None, Some(IdentityHost::Vm)) => Ok(Credential::VirtualMachine {
                endpoint: given_or(&self.identity_url, VM_IDENTITY_URL)?,
                client,
            }),
            (None, Some(IdentityHost::AppService)) => {
                let (endpoint, header) = self.app_service_identity()?;
                Ok(Credential::AppService {
                    endpoint,
                    client,
                    header,
                })
            }
            _ => Err("give either `client_secret` or `managed_identity`".to_owned()),
        }
    }

    /// App Service's token endpoint, and the header that it demands.
    ///
    /// The host's own header goes only to the host's own endpoint, never to one from the settings.
    fn app_service_identity(&self) -> Result<(Address, SecretString), String> {
        let variable = |name| {
            std::env::var(name).map_err(|_| format!("{name} is not set: is this App Service?"))
        };
        match (&self.identity_url, &self.identity_header) {
            (Some(endpoint), Some(header)) => Ok((endpoint.clone(), header.clone())),
            (None, None) => Ok((
                address(&variable("IDENTITY_ENDPOINT")?)?,
                variable("IDENTITY_HEADER")?.into(),
            )),
            _ => Err(
                "for App Service, give both `identity_url` and `identity_header`, or neither"
                    .to_owned(),
            ),
        }
    }
}

fn given_or(given: &Option<Address>, default: &str) -> Result<Address, String> {
    match given {
        Some(given) => Ok(given.clone()),
        None => address(default),
    }
}

fn address(url: &str) -> Result<Address, String> {
    Address::deserialize(Value::from(url)).map_err(|error| error.to_string())
}
