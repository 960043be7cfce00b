//! Headers that a proxy and the server behind it may read as different requests.

use sentinelsandbox_model::Request;

/// Whether the headers disagree on where the request ends, or on which host it is for.
pub fn has_ambiguous_headers(request: &Request) -> bool {
    let values = |name: &str| -> Vec<String> {
        let headers = request.headers.iter().flatten();
        let named = headers.filter(|(other, _)| other.trim().eq_ignore_ascii_case(name));
        named
            .map(|(_, value)| value.trim().to_lowercase())
            .collect()
    };
    let disagree = |values: &[String]| values.windows(2).any(|pair| pair[0] != pair[1]);
    let (lengths, encodings) = (values("content-length"), values("transfer-encoding"));
    let is_plainly_chunked = encodings == ["chunked"] && lengths.is_empty();
    disagree(&lengths) || disagree(&values("host")) || !(encodings.is_empty() || is_plainly_chunked)
}
