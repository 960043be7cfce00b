//! The flagged request: its text, and the exact bytes of any part that is not UTF-8.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::part::{Fidelity, Part};

/// The flagged request. A part that is `None` was not logged; an empty one is known to be empty.
///
/// # Parts that are not UTF-8
///
/// Give such a part with a setter like [`set_body_bytes`](Self::set_body_bytes). The text field then
/// has U+FFFD for each run of stray bytes, and the exact bytes are kept beside it. The part's
/// [fidelity](Self::fidelity_of) is at best [`Fidelity::Altered`], so it cannot clear an alert.
///
/// The text decides. If a program changes a text field, the bytes kept for it no longer count, and
/// the getter gives those of the new text. Only a body's text may lack the line ends that its bytes
/// end in, because a log's reader cannot tell those from the logger's own in the text.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Request {
    /// The method, such as `GET`.
    pub method: Option<String>,
    /// The URL's path, as on the wire.
    pub path: Option<String>,
    /// The URL's query, as on the wire and without the question mark.
    pub query: Option<String>,
    /// Each header's name and value, in order.
    pub headers: Option<Vec<(String, String)>>,
    /// The body, as on the wire.
    pub body: Option<String>,
    /// How a logged part differs from the wire, as the log's reader saw it. A part that is not
    /// named is exact, unless [`fidelity_of`](Self::fidelity_of) finds otherwise.
    pub fidelity: BTreeMap<Part, Fidelity>,
    kept: KeptBytes,
}

/// The bytes of the parts that were not UTF-8 when they were set.
#[derive(Clone, Default)]
struct KeptBytes {
    path: Option<Vec<u8>>,
    query: Option<Vec<u8>>,
    body: Option<Vec<u8>>,
    /// Names and values, by their position among the headers.
    headers: BTreeMap<usize, (Vec<u8>, Vec<u8>)>,
    /// What the body's mark would be but for [`Request::mark_lossy`], if that has been called.
    body_mark: Option<Fidelity>,
}

impl Request {
    /// The values of every header with this name, in any case.
    pub fn header_values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.headers
            .iter()
            .flatten()
            .filter(move |(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// Lowers a part's fidelity. It never rises again.
    pub fn mark(&mut self, part: Part, fidelity: Fidelity) {
        lower(&mut self.fidelity, part, fidelity);
        if part == Part::Body
            && let Some(mark) = &mut self.kept.body_mark
        {
            *mark = fidelity.max(*mark);
        }
    }

    /// Marks a part as [altered](Fidelity::Altered) because its text has U+FFFD in place of bytes.
    ///
    /// Unlike [`mark`](Self::mark), this speaks only of the text. If the body's exact bytes are
    /// given too, before or afterwards, the files in it can still be whole.
    pub fn mark_lossy(&mut self, part: Part) {
        if part == Part::Body && self.kept.body_mark.is_none() {
            let mark = self.fidelity.get(&part).copied();
            self.kept.body_mark = Some(mark.unwrap_or(Fidelity::Exact));
        }
        lower(&mut self.fidelity, part, Fidelity::Altered);
    }

    /// Sets the path from its bytes, which need not be UTF-8.
    pub fn set_path_bytes(&mut self, bytes: impl Into<Vec<u8>>) {
        set(&mut self.path, &mut self.kept.path, bytes.into());
    }

    /// Sets the query from its bytes, which need not be UTF-8.
    pub fn set_query_bytes(&mut self, bytes: impl Into<Vec<u8>>) {
        set(&mut self.query, &mut self.kept.query, bytes.into());
    }

    /// Sets the body from its bytes, which need not be UTF-8.
    pub fn set_body_bytes(&mut self, bytes: impl Into<Vec<u8>>) {
        set(&mut self.body, &mut self.kept.body, bytes.into());
    }

    /// Replaces all the headers with these names and values, which need not be UTF-8.
    pub fn set_header_bytes(
        &mut self,
        headers: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) {
        self.headers = Some(Vec::new());
        self.kept.headers.clear();
        for (name, value) in headers {
            self.add_header_bytes(name, value);
        }
    }

    /// Adds one header after the others. Its name and value need not be UTF-8.
    pub fn add_header_bytes(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let (name, value) = (name.as_ref(), value.as_ref());
        let name_text = String::from_utf8_lossy(name);
        let value_text = String::from_utf8_lossy(value);
        let headers = self.headers.get_or_insert_default();
        if matches!(name_text, Cow::Owned(_)) || matches!(value_text, Cow::Owned(_)) {
            let bytes = (name.to_vec(), value.to_vec());
            self.kept.headers.insert(headers.len(), bytes);
        } else {
            self.kept.headers.remove(&headers.len());
        }
        headers.push((name_text.into_owned(), value_text.into_owned()));
    }

    /// The path's exact bytes, if it was logged.
    pub fn path_bytes(&self) -> Option<&[u8]> {
        self.bytes_of(Part::Path)
    }

    /// The query's exact bytes, if it was logged.
    pub fn query_bytes(&self) -> Option<&[u8]> {
        self.bytes_of(Part::Query)
    }

    /// The body's exact bytes, if it was logged.
    pub fn body_bytes(&self) -> Option<&[u8]> {
        self.bytes_of(Part::Body)
    }

    /// The exact bytes of each header's name and value, if the headers were logged.
    pub fn header_bytes(&self) -> Option<Vec<(&[u8], &[u8])>> {
        let mut pairs = Vec::new();
        for (position, (name, value)) in self.headers.as_ref()?.iter().enumerate() {
            let as_text = (name.as_bytes(), value.as_bytes());
            pairs.push(self.binary_header(position).unwrap_or(as_text));
        }
        Some(pairs)
    }

    /// Whether a part is not UTF-8 and all of its exact bytes are known.
    pub fn is_binary(&self, part: Part) -> bool {
        if part != Part::Headers {
            return self.binary(part).is_some();
        }
        let mut positions = self.kept.headers.keys();
        self.was_binary(part) && positions.all(|at| self.binary_header(*at).is_some())
    }

    /// Whether a part was set from bytes that are not UTF-8, even if its text has changed since.
    pub(crate) fn was_binary(&self, part: Part) -> bool {
        match part {
            Part::Headers => !self.kept.headers.is_empty(),
            _ => self.text_and_kept(part).1.is_some(),
        }
    }

    /// The text of the path, the query or the body.
    pub(crate) fn text_of(&self, part: Part) -> Option<&str> {
        self.text_and_kept(part).0
    }

    /// The bytes of the path, the query or the body, if they are not UTF-8 and still fit its text.
    pub(crate) fn binary(&self, part: Part) -> Option<&[u8]> {
        let (Some(text), Some(bytes)) = self.text_and_kept(part) else {
            return None;
        };
        let fits = match part {
            Part::Body => lacks_at_most_line_ends(text, &String::from_utf8_lossy(bytes)),
            _ => reads_as(bytes, text),
        };
        if fits { Some(bytes) } else { None }
    }

    /// The bytes of one header's name and value, if they are not UTF-8 and still fit its text.
    pub(crate) fn binary_header(&self, position: usize) -> Option<(&[u8], &[u8])> {
        let (name_bytes, value_bytes) = self.kept.headers.get(&position)?;
        let (name, value) = self.headers.as_ref()?.get(position)?;
        if reads_as(name_bytes, name) && reads_as(value_bytes, value) {
            Some((name_bytes, value_bytes))
        } else {
            None
        }
    }

    /// The reader's marks, and [`Fidelity::Altered`] for each part whose exact bytes no longer fit
    /// its text. Those bytes are not written out, so the mark is all that remains of them.
    pub(crate) fn marks(&self) -> Cow<'_, BTreeMap<Part, Fidelity>> {
        let mut marks = Cow::Borrowed(&self.fidelity);
        for part in Part::ALL {
            if self.was_binary(part) && !self.is_binary(part) {
                lower(marks.to_mut(), part, Fidelity::Altered);
            }
        }
        marks
    }

    /// The mark of the body's exact bytes, if they are known and only its text is altered.
    pub(crate) fn body_bytes_mark(&self) -> Option<Fidelity> {
        let mark = self.kept.body_mark?;
        let text_is_altered = self.fidelity.get(&Part::Body) == Some(&Fidelity::Altered);
        if mark < Fidelity::Altered && text_is_altered && self.is_binary(Part::Body) {
            Some(mark)
        } else {
            None
        }
    }

    pub(super) fn set_body_bytes_mark(&mut self, mark: Option<Fidelity>) {
        self.kept.body_mark = mark;
    }

    /// Whether a `Content-Type` header holds this lower-case word.
    pub(crate) fn claims_type(&self, word: &str) -> bool {
        self.header_values("content-type")
            .any(|claimed| claimed.to_lowercase().contains(word))
    }

    pub(crate) fn has_header(&self, name: &str) -> bool {
        self.header_values(name).next().is_some()
    }

    /// The length of its parts. A part that has exact bytes beside its text counts once.
    pub(crate) fn size(&self) -> usize {
        let mut size = self.method.as_ref().map_or(0, String::len);
        for part in [Part::Path, Part::Query, Part::Body] {
            let text_length = self.text_of(part).map_or(0, str::len);
            size += text_length.max(self.binary(part).map_or(0, <[u8]>::len));
        }
        for (name, value) in self.headers.iter().flatten() {
            size += name.len() + value.len();
        }
        size
    }

    fn bytes_of(&self, part: Part) -> Option<&[u8]> {
        let text = self.text_of(part)?;
        Some(self.binary(part).unwrap_or(text.as_bytes()))
    }

    /// A part's text, and the bytes that were kept for it. The headers are a list, and have neither.
    fn text_and_kept(&self, part: Part) -> (Option<&str>, Option<&[u8]>) {
        match part {
            Part::Path => (self.path.as_deref(), self.kept.path.as_deref()),
            Part::Query => (self.query.as_deref(), self.kept.query.as_deref()),
            Part::Body => (self.body.as_deref(), self.kept.body.as_deref()),
            Part::Headers => (None, None),
        }
    }
}

/// Two requests are equal if they would be written alike: bytes that no longer count are ignored.
impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.method == other.method
            && self.path_bytes() == other.path_bytes()
            && self.query_bytes() == other.query_bytes()
            && self.header_bytes() == other.header_bytes()
            && self.body_bytes() == other.body_bytes()
            && self.marks() == other.marks()
            && self.body_bytes_mark() == other.body_bytes_mark()
    }
}

fn lower(marks: &mut BTreeMap<Part, Fidelity>, part: Part, fidelity: Fidelity) {
    let mark = marks.entry(part).or_insert(fidelity);
    *mark = fidelity.max(*mark);
}

/// Sets a part's text from its bytes, and keeps the bytes only if the text cannot hold them.
fn set(text: &mut Option<String>, kept: &mut Option<Vec<u8>>, bytes: Vec<u8>) {
    match String::from_utf8(bytes) {
        Ok(exact) => {
            *text = Some(exact);
            *kept = None;
        }
        Err(error) => {
            let bytes = error.into_bytes();
            *text = Some(String::from_utf8_lossy(&bytes).into_owned());
            *kept = Some(bytes);
        }
    }
}

/// Whether a text is the whole of another, or all of it but line ends at its end.
pub(crate) fn lacks_at_most_line_ends(text: &str, whole: &str) -> bool {
    match whole.strip_prefix(text) {
        Some(rest) => rest.trim_end_matches(['\r', '\n']).is_empty(),
        None => false,
    }
}

fn reads_as(bytes: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(bytes) == text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bytes_that_are_not_text_are_kept() {
        let mut request = Request::default();
        request.set_query_bytes("q=é");
        request.set_body_bytes(b"a\xff");
        request.set_header_bytes([(&b"A"[..], &b"1"[..]), (b"B", b"\xfe")]);

        assert_eq!(request.body.as_deref(), Some("a\u{fffd}"));
        assert_eq!(request.body_bytes(), Some(&b"a\xff"[..]));
        assert_eq!(request.query_bytes(), Some("q=é".as_bytes()));
        assert_eq!(request.header_bytes().unwrap()[1].1, b"\xfe");
        assert_eq!(request.path_bytes(), None);
        let binary = Part::ALL.map(|part| request.is_binary(part));
        assert_eq!(binary, [false, false, true, true]);
        assert_eq!(request.size(), 4 + 4 + 2 + 4);
    }

    #[test]
    fn changed_text_outranks_the_bytes_but_is_not_whole() {
        let mut request = Request::default();
        request.set_body_bytes(b"a\xff");
        request.add_header_bytes("A", b"\xfe");
        request.body = Some("other".to_owned());
        let first = ("B".to_owned(), "1".to_owned());
        request.headers.as_mut().unwrap().insert(0, first);

        assert_eq!(request.body_bytes(), Some(&b"other"[..]));
        assert_eq!(request.header_bytes().unwrap()[0].1, b"1");
        for part in [Part::Body, Part::Headers] {
            assert!(!request.is_binary(part));
            assert_eq!(request.fidelity_of(part), Fidelity::Altered);
        }
    }
}
