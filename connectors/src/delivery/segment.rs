//! Names that are safe to put in a URL, whoever chose them.

use std::fmt;

use serde::Deserialize;

/// One segment of a URL's path. It cannot climb, end the path or name several things.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Segment(String);

impl Segment {
    /// The segment, if the name is plain enough to be one.
    pub fn parse(name: &str) -> Option<Self> {
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !is_plain || !(1..=512).contains(&name.len()) || name.starts_with('.') {
            return None;
        }
        Some(Self(name.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Segment {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        Self::parse(&name).ok_or(
            "an id or name may hold only letters, digits, `-`, `_` and, after its start, `.`",
        )
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_cannot_change_the_rest_of_its_url() {
        assert!(Segment::parse("logs-waf_1.verdicts").is_some());
        for name in [
            "", "..", "a/b", "a?b", "a#b", "a%2fb", "a,b", "a*", "a\n", "é",
        ] {
            assert!(Segment::parse(name).is_none(), "{name}");
        }
    }
}
