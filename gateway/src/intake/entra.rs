//! Checks Microsoft Entra tokens, as a Logic App's managed identity sends them.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;

use super::error::{AuthError, unproven};
use crate::connector::Connector;
use crate::domain::{DEFAULT_DESTINATION, Entra};

/// The tenant and the object id of a token's holder.
#[derive(Deserialize)]
struct Claims {
    tid: String,
    oid: String,
}

/// Accepts a token that the tenant issued for this gateway, to one of the allowed callers.
pub async fn verify_entra_token(
    entra: &Entra,
    token: &str,
    connector: &Connector,
) -> Result<(), AuthError> {
    let header = jsonwebtoken::decode_header(token).ok();
    let Some(key_id) = header.and_then(|header| header.kid) else {
        return Err(refused("it names no key"));
    };
    let mut keys = connector.entra_keys.lock().await;
    if keys.need_fetching(&key_id)
        && let Err(failure) = keys
            .fetch(entra, connector.client(DEFAULT_DESTINATION))
            .await
    {
        tracing::warn!(connector = connector.stored.name, %failure, "cannot fetch the Entra signing keys");
    }
    let Some(Ok(key)) = keys.get(&key_id).map(DecodingKey::from_jwk) else {
        if keys.are_complete() {
            return Err(refused("its key is not the tenant's"));
        }
        return Err(AuthError::Unavailable(
            "the tenant's signing keys cannot be fetched".to_owned(),
        ));
    };

    let mut validation = Validation::new(Algorithm::RS256);
    validation.set_audience(&[&entra.audience]);
    validation.set_issuer(&keys.issuers);
    validation.set_required_spec_claims(&["exp", "aud", "iss"]);
    validation.validate_nbf = true;
    let claims = match jsonwebtoken::decode::<Claims>(token, &key, &validation) {
        Ok(token) => token.claims,
        Err(error) => return Err(refused(in_words(error.kind()))),
    };
    let is_tenant = claims.tid.eq_ignore_ascii_case(&entra.tenant_id);
    let is_allowed = entra
        .allowed_oids
        .iter()
        .any(|oid| oid.eq_ignore_ascii_case(&claims.oid));
    if !is_tenant || !is_allowed {
        return Err(refused("its `oid` is not in `allowed_oids`"));
    }
    Ok(())
}

fn refused(reason: &str) -> AuthError {
    unproven(format!("the Entra token was refused: {reason}"))
}

fn in_words(error: &ErrorKind) -> &'static str {
    match error {
        ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature => {
            "it has expired or is not valid yet"
        }
        ErrorKind::InvalidAudience => "it is for another audience",
        ErrorKind::InvalidIssuer => "it is from another issuer",
        _ => "it is malformed or its signature is wrong",
    }
}
