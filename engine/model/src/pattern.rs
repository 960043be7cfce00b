//! Named regular expressions, each with an example that it matches and one that it does not.

use regex::Regex;

/// One rule that helps to decide whether an alert is cleared, or what is masked.
pub struct Pattern<'a> {
    /// What the rule recognises.
    pub name: &'a str,
    pub regex: &'a str,
    pub matches: &'a str,
    pub misses: &'a str,
}

/// One expression that matches where any of the patterns does. An earlier pattern wins a tie.
pub fn any_of(patterns: &[Pattern]) -> Regex {
    any_between("", patterns, "")
}

/// The same as [`any_of`], with expressions that must come before and after whichever matches.
///
/// In this crate's tests it also runs every example, on its own pattern alone.
pub fn any_between(before: &str, patterns: &[Pattern], after: &str) -> Regex {
    let compile = |patterns: &[Pattern]| {
        let source = format!("{before}(?:{}){after}", alternatives(patterns));
        Regex::new(&source).expect("a test compiles every pattern")
    };
    if cfg!(test) {
        for pattern in patterns {
            let alone = compile(std::slice::from_ref(pattern));
            let name = pattern.name;
            assert!(alone.is_match(pattern.matches), "{name} should match");
            assert!(!alone.is_match(pattern.misses), "{name} should not match");
        }
    }
    compile(patterns)
}

/// The patterns' expressions, joined by `|`.
fn alternatives(patterns: &[Pattern]) -> String {
    let sources: Vec<&str> = patterns.iter().map(|pattern| pattern.regex).collect();
    sources.join("|")
}
