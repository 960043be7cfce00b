//! Reads bytes as text, and remembers the bytes wherever the text cannot hold them.

/// An input's text, with the bytes that it was read from if those are not its own.
#[derive(Clone, Default)]
pub struct InputText {
    pub text: String,
    pub bytes: Option<Vec<u8>>,
}

impl InputText {
    /// Text with the bytes that it stands for. They are kept only if they differ from its own.
    pub fn new(text: String, bytes: Vec<u8>) -> Self {
        if text.as_bytes() == bytes {
            return text.into();
        }
        Self {
            text,
            bytes: Some(bytes),
        }
    }

    /// Decoded bytes, read [as old servers would](lenient_text).
    pub fn read(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(error) => Self::new(lenient_text(error.as_bytes()), error.into_bytes()),
        }
    }

    /// Adds other text to the end.
    pub fn push(&mut self, other: &Self) {
        if self.bytes.is_some() || other.bytes.is_some() {
            let bytes = self.bytes.get_or_insert_with(|| self.text.clone().into());
            bytes.extend(other.bytes.as_deref().unwrap_or(other.text.as_bytes()));
        }
        self.text.push_str(&other.text);
    }

    /// A source for the pieces of this text.
    pub fn source(&self) -> Source<'_> {
        Source::new(&self.text, self.bytes.as_deref())
    }
}

impl From<String> for InputText {
    fn from(text: String) -> Self {
        Self { text, bytes: None }
    }
}

impl From<&str> for InputText {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// Text that is being split, which can give the exact bytes behind any slice of it.
///
/// This lets each format's reader work on plain `&str`. For ordinary text it holds nothing more.
pub struct Source<'a> {
    text: &'a str,
    bytes: &'a [u8],
    /// One for each character that stands for other bytes than its own, in order.
    anchors: Vec<Anchor>,
}

/// The same point in the text and in the bytes, just after a character that differs between them.
struct Anchor {
    in_text: usize,
    in_bytes: usize,
}

impl<'a> Source<'a> {
    /// Bytes are ignored unless the text is a reading of all of them, character by character.
    pub fn new(text: &'a str, bytes: Option<&'a [u8]>) -> Self {
        let anchors = bytes.and_then(|bytes| align(text, bytes));
        Self {
            text,
            bytes: bytes.unwrap_or_default(),
            anchors: anchors.unwrap_or_default(),
        }
    }

    /// The whole text.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The bytes behind a slice of the text, if they are not the slice's own.
    pub fn differing_bytes(&self, slice: &str) -> Option<&'a [u8]> {
        if self.anchors.is_empty() {
            return None;
        }
        // A slice's address says where in the text it lies.
        let start = slice.as_ptr().addr();
        let start = start.checked_sub(self.text.as_ptr().addr())?;
        let range = self.offset_in_bytes(start)..self.offset_in_bytes(start + slice.len());
        let bytes = self.bytes.get(range)?;
        if bytes == slice.as_bytes() {
            return None;
        }
        Some(bytes)
    }

    /// The bytes behind a slice of the text.
    pub fn bytes_of<'s>(&'s self, slice: &'s str) -> &'s [u8] {
        self.differing_bytes(slice).unwrap_or(slice.as_bytes())
    }

    /// A slice of the text, as an input.
    pub fn input(&self, slice: &str) -> InputText {
        InputText {
            text: slice.to_owned(),
            bytes: self.differing_bytes(slice).map(<[u8]>::to_vec),
        }
    }

    /// A slice of the text as an input, after a decoding that works on bytes.
    pub fn decoded(&self, slice: &str, decode: fn(&[u8]) -> Vec<u8>) -> InputText {
        let decoded = InputText::read(decode(slice.as_bytes()));
        match self.differing_bytes(slice) {
            Some(bytes) => InputText::new(decoded.text, decode(bytes)),
            None => decoded,
        }
    }

    /// A slice of the text as an input, after a decoding that works on characters.
    pub fn unescaped(&self, slice: &str, unescape: fn(&str) -> String) -> InputText {
        let text = unescape(slice);
        match self.differing_bytes(slice) {
            Some(bytes) => InputText::new(text, rewrite_text_in(bytes, unescape)),
            None => text.into(),
        }
    }

    fn offset_in_bytes(&self, in_text: usize) -> usize {
        let passed = self
            .anchors
            .partition_point(|anchor| anchor.in_text <= in_text);
        match self.anchors[..passed].last() {
            Some(anchor) => anchor.in_bytes + (in_text - anchor.in_text),
            None => in_text,
        }
    }
}

/// The anchors between text and its bytes. `None` if the text is not a reading of them, with either
/// U+FFFD or a [lenient character](lenient_character) wherever they are not UTF-8.
fn align(text: &str, mut bytes: &[u8]) -> Option<Vec<Anchor>> {
    // A body's text may lack the line ends that its bytes end in, and they move no anchor.
    let text = text.trim_end_matches(['\r', '\n']);
    while let [rest @ .., b'\r' | b'\n'] = bytes {
        bytes = rest;
    }
    let mut anchors = Vec::new();
    let mut text_left = text;
    let mut bytes_left = bytes;
    while let Some(chunk) = bytes_left.utf8_chunks().next() {
        text_left = text_left.strip_prefix(chunk.valid())?;
        bytes_left = &bytes_left[chunk.valid().len()..];
        let Some((character, after)) = lenient_character(bytes_left) else {
            break;
        };
        if let Some(rest) = text_left.strip_prefix(char::REPLACEMENT_CHARACTER) {
            text_left = rest;
            bytes_left = &bytes_left[chunk.invalid().len()..];
        } else {
            text_left = text_left.strip_prefix(character)?;
            bytes_left = after;
        }
        anchors.push(Anchor {
            in_text: text.len() - text_left.len(),
            in_bytes: bytes.len() - bytes_left.len(),
        });
    }
    if text_left.is_empty() {
        Some(anchors)
    } else {
        None
    }
}

/// Rewrites each stretch of UTF-8 in these bytes, and leaves the bytes between them alone.
pub fn rewrite_text_in(bytes: &[u8], rewrite: fn(&str) -> String) -> Vec<u8> {
    if let Ok(text) = str::from_utf8(bytes) {
        return rewrite(text).into_bytes();
    }
    let mut rewritten = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if !chunk.valid().is_empty() {
            rewritten.extend(rewrite(chunk.valid()).as_bytes());
        }
        rewritten.extend(chunk.invalid());
    }
    rewritten
}

/// UTF-8 as old servers read it: overlong forms count, and any other stray byte is Latin-1.
pub fn lenient_text(mut bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.push_str(chunk.valid());
        let Some((character, rest)) = lenient_character(&bytes[chunk.valid().len()..]) else {
            break;
        };
        text.push(character);
        bytes = rest;
    }
    text
}

/// The character that starts bytes which are not UTF-8, and the bytes after it.
fn lenient_character(bytes: &[u8]) -> Option<(char, &[u8])> {
    match *bytes {
        [lead @ (0xc0 | 0xc1), last, ref rest @ ..]
        | [0xe0, lead @ (0x80 | 0x81), last, ref rest @ ..]
        | [0xf0, 0x80, lead @ (0x80 | 0x81), last, ref rest @ ..]
            if may_end_overlong_form(last) =>
        {
            let ascii = match last {
                b'\\' => last,
                _ => (lead & 1) << 6 | last & 0x3f,
            };
            Some((char::from(ascii), rest))
        }
        [stray, ref rest @ ..] => Some((char::from(stray), rest)),
        [] => None,
    }
}

/// Whether an overlong form may end with this byte. Careless decoders do not check that it is a
/// continuation byte, so the forms that spell a dot or a slash with an ASCII byte count too.
fn may_end_overlong_form(last: u8) -> bool {
    last >= 0x80 || matches!(last, 0x1c | b'.' | b'/' | b'\\')
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTES: &[u8] = b"\xffa|\xc3\xa9|\xe2\x82|\xc0\xae\xef\xbf\xbd||\xf0\x9f";

    #[test]
    fn every_slice_has_its_own_bytes_under_either_reading() {
        for text in [String::from_utf8_lossy(BYTES).into(), lenient_text(BYTES)] {
            let source = Source::new(&text, Some(BYTES));
            let found: Vec<_> = text.split('|').map(|at| source.bytes_of(at)).collect();
            let expected: Vec<_> = BYTES.split(|byte| *byte == b'|').collect();
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn text_from_elsewhere_borrows_no_bytes() {
        let text = lenient_text(BYTES);
        assert_eq!(Source::new(&text, Some(BYTES)).differing_bytes("ÿa"), None);
        let start = &text[..3];
        assert_eq!(Source::new(start, Some(BYTES)).differing_bytes(start), None);
    }
}
