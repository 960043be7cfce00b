//! Which servers' certificates are trusted, and what an admin can do about one that is not.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use sha2::{Digest, Sha256};

/// What a client trusts beside the system's authorities.
#[derive(Clone, Default)]
pub struct Trust {
    /// Private authorities.
    pub ca_pem: Option<String>,
    /// The setting that names those authorities, if the client has one.
    pub ca_setting: Option<&'static str>,
    pub pin: Option<Pin>,
    /// The setting that pins a certificate, if the client has one.
    pub pin_setting: Option<&'static str>,
}

/// The one certificate that a host may show, whatever its names, version, dates and issuer.
#[derive(Clone, Debug)]
pub struct Pin {
    host: String,
    sha256: [u8; 32],
}

impl Pin {
    /// Reads a SHA-256 digest in hex, with or without the colons that OpenSSL prints.
    pub fn parse(host: &str, digest: &str) -> Option<Self> {
        let bytes = hex::decode(digest.trim().replace(':', "")).ok()?;
        Some(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            sha256: bytes.try_into().ok()?,
        })
    }

    fn fits(&self, certificate: &CertificateDer) -> bool {
        Sha256::digest(certificate)[..] == self.sha256
    }
}

impl Trust {
    /// Trust in the private authorities that this setting gives, if it is set.
    pub fn authorities(ca_pem: Option<String>, setting: &'static str) -> Self {
        Self {
            ca_pem,
            ca_setting: Some(setting),
            ..Self::default()
        }
    }

    /// The TLS settings of an HTTP client with this trust.
    pub fn client_config(&self) -> Result<ClientConfig> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let system = rustls_platform_verifier::Verifier::new_with_extra_roots(
            self.private_authorities()?,
            Arc::clone(&provider),
        );
        // A machine with no authorities at all can still reach a pinned server.
        let by_authority = match system {
            Err(_) if self.pin.is_some() => None,
            other => Some(other.context("cannot set up TLS; check the CA certificates")?),
        };
        let verifier = Verifier {
            by_authority,
            pin: self.pin.clone(),
            provider: Arc::clone(&provider),
            ca_setting: self.ca_setting,
            pin_setting: self.pin_setting,
        };
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }

    fn private_authorities(&self) -> Result<Vec<CertificateDer<'static>>> {
        let Some(pem) = &self.ca_pem else {
            return Ok(Vec::new());
        };
        let read: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
        let authorities = read.unwrap_or_default();
        let setting = self.ca_setting.unwrap_or_default();
        ensure!(
            !authorities.is_empty(),
            "`{setting}` holds no PEM certificate"
        );
        Ok(authorities)
    }
}

/// Checks a server's certificate by its pin, or else by the authorities.
#[derive(Debug)]
struct Verifier {
    by_authority: Option<rustls_platform_verifier::Verifier>,
    pin: Option<Pin>,
    provider: Arc<CryptoProvider>,
    ca_setting: Option<&'static str>,
    pin_setting: Option<&'static str>,
}

impl Verifier {
    /// The cause of a refusal, with the settings that would mend it.
    fn explain(&self, error: Error, certificate: &CertificateDer) -> Error {
        let Error::InvalidCertificate(fault) = &error else {
            return error;
        };
        let mut words = format!("the server's certificate {}", in_words(fault));
        if let (CertificateError::UnknownIssuer, Some(setting)) = (fault, self.ca_setting) {
            words += &format!("; for a private authority, set `{setting}` to its certificate");
        }
        if let Some(setting) = self.pin_setting {
            let digest = hex::encode(Sha256::digest(certificate));
            words += &format!(
                "; to trust this one certificate, check on the server that its SHA-256 is {digest}, \
                and set `{setting}` to that"
            );
        }
        Error::General(words)
    }
}

fn in_words(fault: &CertificateError) -> &'static str {
    use CertificateError as Fault;

    let detail = match fault {
        Fault::Other(other) => other.0.downcast_ref::<webpki::Error>(),
        _ => None,
    };
    match (fault, detail) {
        (Fault::UnknownIssuer, _) => "is from no trusted authority",
        (Fault::NotValidForName | Fault::NotValidForNameContext { .. }, _) => {
            "does not name the host in the address"
        }
        (Fault::Expired | Fault::ExpiredContext { .. }, _) => "has expired",
        (Fault::NotValidYet | Fault::NotValidYetContext { .. }, _) => {
            "is not valid yet by this machine's clock"
        }
        (_, Some(webpki::Error::UnsupportedCertVersion)) => "is of version 1, and names no host",
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => "is self-signed, or is an authority's own",
        _ => "is not valid",
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(pin) = &self.pin
            && pin.host.eq_ignore_ascii_case(&name.to_str())
        {
            if pin.fits(certificate) {
                return Ok(ServerCertVerified::assertion());
            }
            return Err(Error::General(format!(
                "the server's certificate has the SHA-256 {}, which is not the one in `{}`",
                hex::encode(Sha256::digest(certificate)),
                self.pin_setting.unwrap_or_default()
            )));
        }
        let verified = match &self.by_authority {
            Some(verifier) => {
                verifier.verify_server_cert(certificate, intermediates, name, ocsp_response, now)
            }
            None => Err(CertificateError::UnknownIssuer.into()),
        };
        verified.map_err(|error| self.explain(error, certificate))
    }

    /// The library's own check reads the whole certificate, and so refuses one of version 1.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key)
            .map_err(|_| CertificateError::BadEncoding)?;
        for (scheme, algorithms) in self.provider.signature_verification_algorithms.mapping {
            let mut algorithms = algorithms.iter();
            if *scheme == signed.scheme
                && algorithms.any(|algorithm| {
                    key.verify_signature(*algorithm, message, signed.signature())
                        .is_ok()
                })
            {
                return Ok(HandshakeSignatureValid::assertion());
            }
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let algorithms = &self.provider.signature_verification_algorithms;
        algorithms.supported_schemes()
    }
}

/// The public key in a certificate of any version.
fn public_key(certificate: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    let anchor =
        webpki::anchor_from_trusted_cert(certificate).map_err(|_| CertificateError::BadEncoding)?;
    // An anchor holds the key without the sequence that is around it.
    let key = der::asn1::AnyRef::new(der::Tag::Sequence, &anchor.subject_public_key_info)
        .and_then(|sequence| der::Encode::to_der(&sequence))
        .map_err(|_| CertificateError::BadEncoding)?;
    Ok(key.into())
}
