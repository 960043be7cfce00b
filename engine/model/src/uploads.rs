//! Files to analyse, and how they are taken from an alert's multipart body.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::alert::{Alert, Fidelity, Part, Request};
use crate::inputs::multipart::{self, Multipart};
use crate::inputs::text::Source;

/// The most files of one alert that are analysed.
pub const MOST_UPLOADS: usize = 8;

/// A file as it was handed in. It prints only its size.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Sample {
    /// The name that its sender gave.
    pub name: String,
    /// The media type that its sender gave.
    pub claimed_type: Option<String>,
    /// Passwords to try on encrypted archives and PDFs.
    pub passwords: Vec<String>,
    /// A detached signature, by cosign or OpenPGP.
    pub signature: Option<Vec<u8>>,
    /// Whether it came from a log that may have cut or changed it.
    pub is_partial: bool,
    /// The file itself. It is not serialised with the rest.
    #[serde(skip)]
    pub content: Vec<u8>,
}

impl fmt::Debug for Sample {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Sample({} bytes)", self.content.len())
    }
}

impl Alert {
    /// The files that the request uploaded, as far as they were logged.
    pub fn uploads(&self) -> Vec<Sample> {
        let Some(request) = &self.request else {
            return Vec::new();
        };
        let Some(body) = &request.body else {
            return Vec::new();
        };
        let body_source = Source::new(body, request.binary(Part::Body));
        let Some(multipart) = Multipart::of(body, &body_source, request) else {
            return Vec::new();
        };
        // A cut harms only the section that it falls in, which is the last.
        let is_faithful = matches!(
            request.fidelity_of_body_bytes(),
            Fidelity::Exact | Fidelity::Cut
        );

        let may_have_lost_bytes = may_have_lost_bytes(request);

        let source = multipart.source();
        let mut uploads = Vec::new();
        let mut sections = multipart.sections().peekable();
        while let Some(section) = sections.next() {
            let Some(mut file) = file_in(section, &source) else {
                continue;
            };
            let is_last = sections.peek().is_none();
            let has_lost_bytes = may_have_lost_bytes
                && String::from_utf8_lossy(&file.content).contains(char::REPLACEMENT_CHARACTER);
            file.is_partial = !is_faithful || is_last || has_lost_bytes;
            uploads.push(file);
        }
        uploads
    }
}

/// Whether a U+FFFD among the body's bytes may stand for others, and not be a part of its file.
fn may_have_lost_bytes(request: &Request) -> bool {
    let Some(bytes) = request.binary(Part::Body) else {
        return true;
    };
    // Bytes from a log may have been replaced by the logger, which would have changed their length.
    let is_from_a_log = request.body_bytes_mark().is_some();
    let mut lengths = request.header_values("content-length");
    is_from_a_log && !lengths.any(|length| length.trim().parse() == Ok(bytes.len()))
}

/// The file in one section of a multipart body, if it has a file's name and is not empty.
fn file_in(section: &str, source: &Source) -> Option<Sample> {
    let (head, content) = multipart::head_and_content(section)?;
    let content = content.strip_suffix('\r').unwrap_or(content);
    if content.is_empty() {
        return None;
    }
    let mut parameters = head.lines().flat_map(multipart::parameters);
    let file_name = parameters.find(|parameter| parameter.key == "filename")?;
    let mut headers = head.lines().filter_map(|line| line.split_once(':'));
    let content_type = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    Some(Sample {
        name: file_name.value(),
        claimed_type: content_type.map(|(_, value)| value.trim().to_owned()),
        content: source.bytes_of(content).to_vec(),
        ..Sample::default()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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

    #[test]
    fn a_binary_file_is_whole_only_if_its_bytes_are_known_and_unchanged() {
        let content = b"\x89PNG\r\n\xff\xef\xbf\xbd\xe2\x82".as_slice();
        let head = b"--x\r\nContent-Disposition: form-data; name=f; filename=\xe9.png\r\n\r\n";
        let mut request = Request::default();
        request.set_body_bytes([head, content, b"\r\n--x--"].concat());
        let upload = |request: &Request| {
            let alert = Alert::from_json(json!({"id": "a", "request": request})).unwrap();
            alert.uploads().remove(0)
        };
        assert_eq!(upload(&request).content, content);
        assert!(!upload(&request).is_partial);

        let mut text_only = Request::default();
        text_only.body.clone_from(&request.body);
        assert!(upload(&text_only).is_partial);

        request.mark(Part::Body, Fidelity::Altered);
        assert!(upload(&request).is_partial);
    }

    #[test]
    fn a_mark_for_lossy_text_alone_leaves_a_file_of_the_stated_length_whole() {
        let body = b"--x\nContent-Disposition: form-data; filename=a\n\n\xff\xef\xbf\xbd\n--x--";
        let is_partial = |stated_length: usize, marks: &[fn(&mut Request)]| {
            let mut request = Request::default();
            request.add_header_bytes("Content-Length", stated_length.to_string());
            marks.iter().for_each(|mark| mark(&mut request));
            request.set_body_bytes(body);
            let alert = Alert::from_json(json!({"id": "a", "request": request})).unwrap();
            alert.uploads()[0].is_partial
        };
        let lossy: fn(&mut Request) = |request| request.mark_lossy(Part::Body);
        let altered: fn(&mut Request) = |request| request.mark(Part::Body, Fidelity::Altered);

        assert!(!is_partial(body.len(), &[lossy, lossy]));
        assert!(is_partial(body.len() - 2, &[lossy]));
        assert!(is_partial(body.len(), &[lossy, altered]));
        assert!(is_partial(body.len(), &[altered, lossy]));
    }
}
