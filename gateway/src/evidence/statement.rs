//! The formats of evidence: an in-toto statement, in a DSSE envelope.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::domain::SignedVerdict;
use crate::keys::Identity;
use crate::support::digest::sha256;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:sentinelsandbox:evidence:v1";

/// An in-toto statement: the hashes of some artifacts, and what is claimed about them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    pub subject: Vec<Subject>,
    predicate_type: String,
    pub predicate: Value,
}

/// One artifact that a statement covers.
#[derive(Serialize, Deserialize)]
pub struct Subject {
    pub name: String,
    pub digest: Digests,
}

/// An artifact's hash, in hex.
#[derive(Serialize, Deserialize)]
pub struct Digests {
    pub sha256: String,
}

impl Subject {
    /// The subject with this name and hash.
    pub fn new(name: &str, sha256: String) -> Self {
        Self {
            name: name.to_owned(),
            digest: Digests { sha256 },
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Value>,
}

impl Statement {
    /// A statement of ours about these subjects.
    pub fn new(subject: Vec<Subject>, predicate: Value) -> Self {
        Self {
            kind: STATEMENT_TYPE.to_owned(),
            subject,
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate,
        }
    }
}

/// The signature of a statement's exact text, in base64.
pub fn sign_statement(identity: &Identity, statement: &str) -> String {
    let signature = identity
        .evidence_key
        .sign(&to_be_signed(statement.as_bytes()));
    BASE64_STANDARD.encode(signature.to_bytes())
}

/// The envelope that holds a verdict's statement and signature.
pub fn envelope_of(signed: &SignedVerdict) -> Result<Vec<u8>> {
    let envelope = Envelope {
        payload_type: PAYLOAD_TYPE.to_owned(),
        payload: BASE64_STANDARD.encode(&signed.statement),
        signatures: vec![json!({"keyid": "", "sig": signed.signature})],
    };
    Ok(serde_json::to_vec(&envelope)?)
}

/// The statement in an envelope and that statement's hash, if this key signed it.
pub fn open_envelope(envelope: &[u8], key: &VerifyingKey) -> Result<(Statement, String)> {
    let envelope: Envelope = serde_json::from_slice(envelope)
        .ok()
        .context("it is no DSSE envelope")?;
    let payload = BASE64_STANDARD
        .decode(&envelope.payload)
        .context("its payload is not base64")?;
    let mut signatures = envelope.signatures.iter().filter_map(signature_in);
    let is_signed = signatures.any(|signature| {
        key.verify_strict(&to_be_signed(&payload), &signature)
            .is_ok()
    });
    ensure!(
        is_signed && envelope.payload_type == PAYLOAD_TYPE,
        "this key did not sign its statement"
    );
    Ok((serde_json::from_slice(&payload)?, sha256(&payload)))
}

/// DSSE's pre-authentication encoding.
fn to_be_signed(payload: &[u8]) -> Vec<u8> {
    let header = format!(
        "DSSEv1 {} {PAYLOAD_TYPE} {} ",
        PAYLOAD_TYPE.len(),
        payload.len()
    );
    [header.as_bytes(), payload].concat()
}

/// The signature in one entry of an envelope's `signatures`, if it is well formed.
fn signature_in(entry: &Value) -> Option<Signature> {
    let bytes = BASE64_STANDARD.decode(entry["sig"].as_str()?).ok()?;
    Signature::from_slice(&bytes).ok()
}
