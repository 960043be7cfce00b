//! The policy's regular expressions.

/// Compiles one of the policy's own expressions on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($source).expect("a test uses every pattern")
        });
        &*PATTERN
    }};
}
pub(super) use pattern;
