//! Text for the files that are drafted line by line, to keep their comments and their order.

use toml_writer::{ToTomlValue, TomlStringBuilder};

/// A TOML string on one line, which serves as a key too.
pub fn quoted(text: &str) -> String {
    TomlStringBuilder::new(text).as_basic().to_toml_value()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_reads_back_as_a_key_and_as_a_value() {
        for text in ["", "a.b", "two\nlines", "'\"\\", "\0\u{7f}", "é"] {
            let table: toml::Table = format!("{0} = {0}", quoted(text)).parse().unwrap();
            assert_eq!(table[text].as_str(), Some(text));
        }
    }
}
