//! A request's path as a route, so that `/posts/7` and `/posts/8` count as one place.

/// What stands in a route for a segment that varies.
pub const ANY_SEGMENT: &str = "{}";
/// A regular expression for the segments that are ids, in the syntax that every WAF reads.
pub const ID_PATTERN: &str = "(?:[0-9]+|[0-9a-fA-F-]{8,})";
/// The fewest characters of a hexadecimal id. A shorter segment, such as `b2b`, is a name.
const SHORTEST_HEX_ID: usize = 8;

/// The path, with [`ANY_SEGMENT`] in place of each id.
pub fn of(path: &str) -> String {
    let general = |segment| if is_id(segment) { ANY_SEGMENT } else { segment };
    Vec::from_iter(path.split('/').map(general)).join("/")
}

/// Whether a segment holds only what a route's names and ids do.
pub fn is_plain(segment: &str) -> bool {
    let is_ordinary = |c: char| c.is_alphanumeric() || "-_.~".contains(c);
    !segment.contains("..") && segment.chars().all(is_ordinary)
}

fn is_id(segment: &str) -> bool {
    let is_number = segment.chars().all(|c| c.is_ascii_digit());
    let is_hex = segment.len() >= SHORTEST_HEX_ID
        && segment.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    (is_number || is_hex) && segment.contains(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn the_pattern_takes_the_ids_and_leaves_the_names() {
        let pattern = Regex::new(&format!("^{ID_PATTERN}$")).unwrap();
        for (segment, expected) in [
            ("7", true),
            ("0b9e6f1c-5d2a-4c7e-9f10-3a1b2c3d4e5f", true),
            ("b2b", false),
            ("v2", false),
            ("7'", false),
            ("", false),
        ] {
            assert_eq!(is_id(segment), expected, "{segment}");
            assert_eq!(pattern.is_match(segment), expected, "{segment}");
        }
    }
}
