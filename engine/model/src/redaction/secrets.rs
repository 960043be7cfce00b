//! Masks the secrets in a text: those that their own shape gives away, and those after a name.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::assignments;
use super::placeholder::MASK;
use crate::pattern::{self, Pattern};

/// A secret inside other text. Each pattern captures the text before the secret, which is kept.
static SECRET_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[
        Pattern {
            name: "the credentials of an Authorization header",
            regex: r"((?i:bearer|basic) )[[:alnum:]._~+/=-]{8,}",
            matches: "Basic YW5uOmh1bnRlcjI=",
            misses: "basic plan",
        },
        Pattern {
            name: "a password in a URL",
            regex: r"(://[^/\s:@]*:)[^/\s@]+@",
            matches: "postgres://ann:hunter2@db/shop",
            misses: "https://shop.example:8443/@ann",
        },
        Pattern {
            name: "a JSON Web Token",
            regex: r"()eyJ[[:word:]-]{6,}\.[[:word:].-]+",
            matches: "eyJhbGciOiJub25lIn0.e30.",
            misses: "eyJhbGciOiJub25lIn0",
        },
        Pattern {
            name: "a private key in PEM",
            regex: "()-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*",
            matches: "-----BEGIN EC PRIVATE KEY-----\nAAAA",
            misses: "-----BEGIN PUBLIC KEY-----\nAAAA",
        },
        Pattern {
            name: "an AWS access key",
            regex: "()A[KS]IA[0-9A-Z]{16}",
            matches: "AKIAIOSFODNN7EXAMPLE",
            misses: "ASIA PACIFIC",
        },
        Pattern {
            name: "a Google API key",
            regex: "()AIza[[:word:]-]{30,}",
            matches: "AIza_an_example_of_thirty_characters",
            misses: "AIzawl",
        },
        Pattern {
            name: "a token with a service's prefix",
            regex: "()(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k[-_]|whsec_)[[:word:]+/=-]{16,}",
            matches: "whsec_an_example_of_a_token",
            misses: "sk-8",
        },
    ])
});

/// Digits that may be a payment card's number. They are one if they also pass Luhn's check.
static CARD_DIGITS: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "13 to 19 digits that start as a card's do",
        regex: r"(?-u:\b)[2-6](?:[ -]?[0-9]){12,18}(?-u:\b)",
        matches: "4111 1111 1111 1111",
        misses: "1700000000000",
    }])
});

/// The text with [`MASK`] in place of each secret that its shape or its name gives away.
pub fn mask(text: &str) -> String {
    let masked = SECRET_SHAPE.replace_all(text, mask_shape);
    assignments::mask(&CARD_DIGITS.replace_all(&masked, mask_card))
}

fn mask_shape(found: &Captures) -> String {
    let captured = found.iter().skip(1).flatten().next();
    let before = captured.map_or("", |before| before.as_str());
    // The `@` that ends a URL's password belongs to the URL.
    let after = if found[0].ends_with('@') { "@" } else { "" };
    format!("{before}{MASK}{after}")
}

fn mask_card(found: &Captures) -> String {
    if passes_luhn(&found[0]) {
        MASK.to_owned()
    } else {
        found[0].to_owned()
    }
}

/// Luhn's check: with every second digit from the right doubled, all the digits sum to some tens.
fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|digit| digit.to_digit(10));
    let mut sum = 0;
    for (position, digit) in digits.enumerate() {
        let value = if position % 2 == 1 { digit * 2 } else { digit };
        sum += value / 10 + value % 10;
    }
    sum % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_fits_its_examples() {
        for patterns in [&SECRET_SHAPE, &CARD_DIGITS] {
            LazyLock::force(patterns);
        }
    }

    #[test]
    fn only_the_secret_itself_is_masked() {
        for (text, masked) in [
            ("a=1&token=abc&b=2", "a=1&token=[masked]&b=2"),
            ("ftp://ann:abc@host/", "ftp://ann:[masked]@host/"),
            ("card 5555-5555-5555-4444.", "card [masked]."),
            ("order 5555-5555-5555-4445.", "order 5555-5555-5555-4445."),
        ] {
            assert_eq!(mask(text), masked);
        }
    }
}
