//! Weighs a JSON document before it is parsed. In memory, a short value takes fifty times its text.

/// The most values in one document. They take up to 50 MB.
pub const MOST_VALUES: usize = 250_000;
/// An object or an array takes as much memory as this many other values.
const VALUES_OF_A_CONTAINER: usize = 2;

/// Whether a document has more than [`MOST_VALUES`].
pub fn has_too_many_values(document: &str) -> bool {
    if document.len() * VALUES_OF_A_CONTAINER <= MOST_VALUES {
        return false;
    }
    let mut values = 0;
    let (mut in_string, mut follows_backslash) = (false, false);
    for byte in document.bytes() {
        match byte {
            _ if follows_backslash => follows_backslash = false,
            b'\\' => follows_backslash = in_string,
            b'"' => in_string = !in_string,
            b',' if !in_string => values += 1,
            b'{' | b'[' if !in_string => values += VALUES_OF_A_CONTAINER,
            _ => {}
        }
    }
    values > MOST_VALUES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_count_and_the_text_of_strings_does_not() {
        let many = "1,".repeat(MOST_VALUES);
        assert!(has_too_many_values(&format!("[{many}1]")));
        assert!(has_too_many_values(&format!(r#"["\\",{many}1]"#)));
        assert!(!has_too_many_values(&format!(r#"["\"{many}"]"#)));
    }
}
