//! Signed evidence: an in-toto statement, in a DSSE envelope, that binds a verdict to its input and artifacts.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signature, Signer, VerifyingKey};
use sentinelsandbox_engine::Alert;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::keys::Identity;

pub const ENVELOPE: &str = "evidence.dsse.json";
pub const INPUT: &str = "input";
pub const VERDICT: &str = "verdict.json";
pub const REPORT: &str = "report.json";
pub const INDICATORS: &str = "indicators.stix.json";

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:sentinelsandbox:evidence:v1";
/// The DER that precedes an Ed25519 key in a SubjectPublicKeyInfo (RFC 8410).
const KEY_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

/// Only what is known to be sanitised goes in a bundle. All else takes a role, and is audited.
pub fn is_raw(artifact: &str) -> bool {
    ![VERDICT, REPORT, INDICATORS].contains(&artifact)
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// An alert's raw view as its evidence hashes it. Without the nonce, the hash would confirm a guess at a masked password.
pub fn input_of_alert(identity: &Identity, alert_id: &str, alert: &Alert) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Input<'a> {
        nonce: String,
        alert: &'a Alert,
    }
    Ok(serde_json::to_vec(&Input {
        nonce: identity.fingerprint("an input", &[alert_id.as_bytes()]),
        alert,
    })?)
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    pub subject: Vec<Subject>,
    predicate_type: String,
    pub predicate: Value,
}

#[derive(Serialize, Deserialize)]
pub struct Subject {
    pub name: String,
    pub digest: Digests,
}

#[derive(Serialize, Deserialize)]
pub struct Digests {
    pub sha256: String,
}

impl Subject {
    pub fn new(name: &str, sha256: String) -> Self {
        Self {
            name: name.to_owned(),
            digest: Digests { sha256 },
        }
    }
}

/// A statement's exact text, and its signature in base64.
pub struct Attestation {
    pub statement: String,
    pub signature: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Value>,
}

impl Attestation {
    pub fn sign(identity: &Identity, subject: Vec<Subject>, predicate: Value) -> Result<Self> {
        let (kind, predicate_type) = (STATEMENT_TYPE.to_owned(), PREDICATE_TYPE.to_owned());
        let statement = serde_json::to_string(&Statement {
            kind,
            subject,
            predicate_type,
            predicate,
        })?;
        let signature = identity
            .evidence_key
            .sign(&to_be_signed(statement.as_bytes()));
        Ok(Self {
            statement,
            signature: BASE64_STANDARD.encode(signature.to_bytes()),
        })
    }

    pub fn envelope(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&Envelope {
            payload_type: PAYLOAD_TYPE.to_owned(),
            payload: BASE64_STANDARD.encode(&self.statement),
            signatures: vec![json!({"keyid": "", "sig": self.signature})],
        })?)
    }
}

/// The statement in an envelope and that statement's hash, if this key signed it.
pub fn open(envelope: &[u8], key: &VerifyingKey) -> Result<(Statement, String)> {
    let envelope: Envelope = serde_json::from_slice(envelope)
        .ok()
        .context("it is no DSSE envelope")?;
    let payload = BASE64_STANDARD
        .decode(&envelope.payload)
        .context("its payload is not base64")?;
    let mut signatures = envelope.signatures.iter().filter_map(|signature| {
        Signature::from_slice(&BASE64_STANDARD.decode(signature["sig"].as_str()?).ok()?).ok()
    });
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
    [
        format!(
            "DSSEv1 {} {PAYLOAD_TYPE} {} ",
            PAYLOAD_TYPE.len(),
            payload.len()
        )
        .as_bytes(),
        payload,
    ]
    .concat()
}

pub fn key_as_pem(key: &VerifyingKey) -> String {
    let der = BASE64_STANDARD.encode([KEY_PREFIX, key.as_bytes()].concat());
    format!("-----BEGIN PUBLIC KEY-----\n{der}\n-----END PUBLIC KEY-----")
}

pub fn key_from_pem(pem: &str) -> Option<VerifyingKey> {
    let text: String = pem
        .split_once("BEGIN PUBLIC KEY-----")?
        .1
        .split_once("-----")?
        .0
        .split_whitespace()
        .collect();
    BASE64_STANDARD
        .decode(text)
        .ok()?
        .strip_prefix(KEY_PREFIX)?
        .try_into()
        .ok()
}
