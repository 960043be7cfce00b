//! Regular expressions that are written in the source.

use regex::Regex;

/// Compiles a pattern that is written in the source. It must never be given input.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
