//! A mark of punctuation, with the text on each side of it.

/// How far a rule may look from a mark, so that the time taken stays in step with the text's length.
const SIGHT: usize = 256;

/// One ASCII mark in a text.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub mark: u8,
    pub before: &'a str,
    pub after: &'a str,
}

/// Every mark and control character of a text, in order.
pub fn marks_in(text: &str) -> impl Iterator<Item = Place<'_>> {
    let is_mark = |(_, byte): &(usize, u8)| !is_word(*byte) && !b" \t\r\n".contains(byte);
    text.bytes().enumerate().filter(is_mark).map(|(at, mark)| {
        let mut start = at.saturating_sub(SIGHT);
        while !text.is_char_boundary(start) {
            start += 1;
        }
        let mut end = text.len().min(at + 1 + SIGHT);
        while !text.is_char_boundary(end) {
            end -= 1;
        }
        Place {
            mark,
            before: &text[start..at],
            after: &text[at + 1..end],
        }
    })
}

/// Whether a byte can be part of a word. No interpreter has syntax outside ASCII, and look-alikes
/// are folded into an input of their own.
pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

impl<'a> Place<'a> {
    /// The byte before the mark. The start of the text and any white space read as a space.
    pub fn left(&self) -> u8 {
        or_space(self.before.bytes().next_back())
    }

    /// The byte after the mark. The end of the text and any white space read as a space.
    pub fn right(&self) -> u8 {
        or_space(self.after.bytes().next())
    }

    pub fn follows(&self, bytes: &[u8]) -> bool {
        bytes.contains(&self.left())
    }

    pub fn precedes(&self, bytes: &[u8]) -> bool {
        bytes.contains(&self.right())
    }

    /// The ASCII letters, digits and underscores that end at the mark.
    pub fn name_before(&self) -> &'a str {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        &self.before[self.before.trim_end_matches(is_in_name).len()..]
    }
}

fn or_space(byte: Option<u8>) -> u8 {
    byte.filter(|byte| !byte.is_ascii_whitespace())
        .unwrap_or(b' ')
}
