//! Certificates in signed documents, such as SOAP and SAML.
//!
//! Their names make them look like text among noise. Run together, the printable bytes of a key
//! and a signature show signs of nearly every language.

use super::decoders::Decodings;
use super::noise;

/// How the names end that a certificate is sent under.
const NAMES: [&str; 3] = ["certificate", "binarysecuritytoken", "x5c"];

/// Drops the reading that runs a certificate's printable bytes together. Each stretch of its text
/// stays. A sender can forge the shape, so the name must also say that it is read as a certificate.
pub fn drop_run_together_text(name: &str, decodings: &mut Decodings) {
    let name = name.to_lowercase();
    if !NAMES.iter().any(|ending| name.ends_with(ending)) {
        return;
    }
    let results = &mut decodings.results;
    let mut decoded = results
        .iter()
        .filter_map(|(_, input)| input.bytes.as_deref());
    if let Some(bytes) = decoded.find(|bytes| is_certificate(bytes)) {
        let run_together = noise::without_noise(bytes);
        results.retain(|(_, input)| input.bytes.is_some() || input.text != run_together);
    }
}

/// Whether it is one DER sequence that starts with another.
fn is_certificate(bytes: &[u8]) -> bool {
    match bytes {
        [0x30, 0x82, high, low, content @ ..] => {
            usize::from(u16::from_be_bytes([*high, *low])) == content.len()
                && content.starts_with(&[0x30, 0x82])
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use serde_json::json;

    use crate::Alert;
    use crate::inputs::Inputs;

    #[test]
    fn only_a_certificate_by_name_and_shape_is_not_run_together() {
        let content = b"\x30\x82\x01Example Issuer One\x02\x03\x04\x05Example Subject Two\x06\x07";
        let has = |name: &str, length: usize, text: &str| {
            let bytes = [
                &[0x30, 0x82, 0, u8::try_from(length).unwrap()],
                &content[..],
            ]
            .concat();
            let body = json!({name: BASE64_STANDARD.encode(bytes)}).to_string();
            let alert = Alert::from_json(json!({"id": "a", "request": {"body": body}})).unwrap();
            let all = Inputs::of(&alert).candidates;
            all.iter().any(|input| input.text.contains(text))
        };
        assert!(has("X509Certificate", content.len(), "Subject Two"));
        assert!(!has("X509Certificate", content.len(), "OneExample"));
        assert!(has("X509Certificate", 1, "OneExample"));
        assert!(has("note", content.len(), "OneExample"));
    }
}
