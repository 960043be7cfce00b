//! Authorised calls to Azure Resource Manager.

use http::{Method, StatusCode};
use regex::RegexBuilder;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::token::{Credential, Tokens};
use crate::delivery::{self, Address, Failure, Reply, Transport};
use crate::fields::Fields;

/// The query of every call to Sentinel.
pub const VERSION: &str = "?api-version=2025-09-01";
pub const NEEDS_ROLE: &str =
    "give the identity the role Microsoft Sentinel Responder on the workspace";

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
    ) -> Result<Reply, Failure> {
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
        let reply = transport
            .send(request(self.tokens.current(transport).await?)?)
            .await?;
        if reply.status() != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        transport
            .send(request(self.tokens.renew(transport).await?)?)
            .await
    }

    /// Whether the identity's roles on a resource allow an action.
    pub async fn allows(
        &self,
        transport: &dyn Transport,
        resource: &str,
        action: &str,
    ) -> Result<bool, Failure> {
        let target = format!(
            "{resource}/providers/Microsoft.Authorization/permissions?api-version=2022-04-01"
        );
        let roles = success(
            &self.send(transport, Method::GET, &target, None).await?,
            "check `workspace_id`",
        )?;
        let covers = |pattern: &String| {
            let pattern = format!("^{}$", regex::escape(pattern).replace(r"\*", ".*"));
            RegexBuilder::new(&pattern)
                .case_insensitive(true)
                .build()
                .is_ok_and(|pattern| pattern.is_match(action))
        };
        let lists = |role: Fields, list| role.texts(list).iter().any(covers);
        Ok(Fields(&roles)
            .list("value")
            .any(|role| lists(role, "actions") && !lists(role, "notActions")))
    }
}

/// The body of a successful reply. `if_absent` says what a 404 means for this call.
pub fn success(reply: &Reply, if_absent: &str) -> Result<Value, Failure> {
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
