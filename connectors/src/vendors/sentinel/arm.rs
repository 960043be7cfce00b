//! Authorised calls to Azure Resource Manager.

use http::{Method, StatusCode};
use regex::RegexBuilder;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::token::{Credential, Tokens};
use crate::delivery::{self, Address, DeliveryError, Reply, Transport};
use crate::record::JsonFields;

/// The query of every call to Sentinel.
pub const VERSION: &str = "?api-version=2025-09-01";
/// The remedy for a call that is forbidden.
pub const NEEDS_ROLE: &str =
    "give the identity the role Microsoft Sentinel Responder on the workspace";

/// A client of Azure Resource Manager, through which Sentinel is reached.
pub struct Arm {
    pub address: Address,
    tokens: Tokens,
}

impl Arm {
    pub fn new(address: Address, credential: Credential) -> Self {
        Self {
            tokens: Tokens::new(credential, &address),
            address,
        }
    }

    /// Sends a request, and once more with a new token if the one it had is refused.
    pub async fn send(
        &self,
        transport: &dyn Transport,
        method: Method,
        target: &str,
        body: Option<&Value>,
    ) -> Result<Reply, DeliveryError> {
        let request = |token: SecretString| {
            let request = http::Request::builder()
                .method(&method)
                .uri(self.address.join(target))
                .header("authorization", format!("Bearer {}", token.expose_secret()));
            match body {
                Some(body) => delivery::json_request(request, body),
                None => Ok(request.body(Vec::new())?),
            }
        };
        let token = self.tokens.current(transport).await?;
        let reply = transport.send(request(token)?).await?;
        if reply.status() != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        let new_token = self.tokens.renew(transport).await?;
        transport.send(request(new_token)?).await
    }

    /// Whether the identity's roles on a resource allow an action.
    pub async fn allows(
        &self,
        transport: &dyn Transport,
        resource: &str,
        action: &str,
    ) -> Result<bool, DeliveryError> {
        let target = format!(
            "{resource}/providers/Microsoft.Authorization/permissions?api-version=2022-04-01"
        );
        let reply = self.send(transport, Method::GET, &target, None).await?;
        let roles = success(&reply, "check `workspace_id`")?;
        for role in JsonFields(&roles).list("value") {
            let is_granted = any_covers(&role.texts("actions"), action);
            let is_excepted = any_covers(&role.texts("notActions"), action);
            if is_granted && !is_excepted {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether one of a role's patterns, in which `*` stands for any text, covers an action.
fn any_covers(patterns: &[String], action: &str) -> bool {
    patterns.iter().any(|pattern| {
        let source = format!("^{}$", regex::escape(pattern).replace(r"\*", ".*"));
        let compiled = RegexBuilder::new(&source).case_insensitive(true).build();
        compiled.is_ok_and(|compiled| compiled.is_match(action))
    })
}

/// The body of a successful reply. `if_absent` says what a 404 means for this call.
pub fn success(reply: &Reply, if_absent: &str) -> Result<Value, DeliveryError> {
    let advice = [
        (
            401,
            "check `arm_url`, and that the workspace is in this tenant",
        ),
        (403, NEEDS_ROLE),
        (404, if_absent),
    ];
    delivery::expect_success_or(reply, "Microsoft Sentinel", &advice)?;
    Ok(delivery::json_of(reply))
}
