//! The files in an alert's multipart body.

use super::Sample;
use crate::inputs::multipart::{delimiter, parameters};
use crate::{Alert, Fidelity, Part};

impl Alert {
    /// The files that the request uploaded, as far as they were logged.
    pub fn uploads(&self) -> Vec<Sample> {
        let Some((request, body)) = self
            .request
            .as_ref()
            .and_then(|request| Some((request, request.body.as_ref()?)))
        else {
            return Vec::new();
        };
        let Some(delimiter) = delimiter(
            body,
            request
                .header_values("content-type")
                .next()
                .unwrap_or_default(),
        ) else {
            return Vec::new();
        };
        let is_faithful = matches!(
            request.fidelity_of(Part::Body),
            Fidelity::Exact | Fidelity::Cut
        );
        let body = format!("\n{body}");
        let parts: Vec<_> = body.split(&format!("\n{delimiter}")).collect();
        let is_ended = |index| index + 1 < parts.len();
        parts
            .iter()
            .enumerate()
            .filter_map(|(index, part)| upload(part, is_faithful && is_ended(index)))
            .collect()
    }
}

fn upload(part: &str, is_whole: bool) -> Option<Sample> {
    let splits = ["\r\n\r\n", "\n\n"]
        .into_iter()
        .filter_map(|blank| part.split_once(blank));
    let (head, content) = splits.min_by_key(|(head, _)| head.len())?;
    let content = content.strip_suffix('\r').unwrap_or(content);
    let (_, name) = head
        .lines()
        .flat_map(parameters)
        .find(|(key, _)| key == "filename")?;
    let mut headers = head.lines().filter_map(|line| line.split_once(':'));
    let claimed_type = headers.find(|(header, _)| header.eq_ignore_ascii_case("content-type"));
    (!content.is_empty()).then(|| Sample {
        name,
        claimed_type: claimed_type.map(|(_, value)| value.trim().to_owned()),
        // Logs are text, and replace the bytes that are not.
        is_partial: !is_whole || content.contains(char::REPLACEMENT_CHARACTER),
        content: content.into(),
        ..Sample::default()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::Alert;

    #[test]
    fn files_are_told_from_fields_and_a_cut_one_is_marked() {
        let body = "--x\r\nContent-Disposition: form-data; name=n\r\n\r\nvalue\r\n\
            --x\r\nContent-Disposition: form-data; name=f; filename=\"a.png\"\r\nContent-Type: image/png\r\n\r\none\r\n\r\ntwo\r\n\
            --x\r\nContent-Disposition: form-data; name=g; filename=\"\"\r\n\r\n\r\n\
            --x\r\nContent-Disposition: form-data; name=h; filename=b\r\n\r\ncu";
        let uploads = Alert::from_json(json!({"id": "a", "request": {"body": body}}))
            .unwrap()
            .uploads();
        let found: Vec<_> = uploads
            .iter()
            .map(|file| (file.name.as_str(), file.content.as_slice(), file.is_partial))
            .collect();
        assert_eq!(
            found,
            [
                ("a.png", b"one\r\n\r\ntwo".as_slice(), false),
                ("b", b"cu", true)
            ]
        );
        assert_eq!(uploads[0].claimed_type.as_deref(), Some("image/png"));
    }
}
