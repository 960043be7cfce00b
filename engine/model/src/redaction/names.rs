//! Recognises the names that secrets stand under.
//!
//! A name is first split into words, so that `giftCardPin`, `gift-card-pin` and `GIFT_CARD_PIN` are
//! one name, and `shipping` has no `pin` in it.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern::{self, Pattern};

/// Words that name a secret unless the word before them says that it is of a public kind.
const VAGUE_WORDS: [&str; 4] = ["code", "codes", "key", "keys"];
/// The words that say so, as in `postalCode` and `sort_key`.
const PUBLIC_CODES: &str = "airport area category city color colour country currency dial error \
    event exit html http item lang language locale post postal product province reason region \
    response result sku source state status zip";
const PUBLIC_KEYS: &str = "cache foreign group idempotency issue object partition project public \
    query row search sort translation";

/// The words of a secret's name: in lower case, with a space between them.
static SECRET_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[
        Pattern {
            name: "a password",
            regex: "pass(w|phrase|code|key|hash|es |$| )|pwd|pswd|(recovery|seed) ?phrase",
            matches: "newpassword",
            misses: "passenger",
        },
        Pattern {
            name: "a secret or a token",
            regex: "secret($|[^a]|a[^r])|token",
            matches: "csrftoken",
            misses: "secretary",
        },
        Pattern {
            name: "authentication or authorisation",
            regex: "auth($|[^o]|o[^r]|ori[sz])",
            matches: "x auth",
            misses: "author name",
        },
        Pattern {
            name: "a session",
            regex: "cookie|session|sess ?id",
            matches: "phpsessid",
            misses: "assess",
        },
        Pattern {
            name: "a key to a service, written as one word",
            regex: "(api|app|access|private|subscription|functions|write|master|signing|licen[cs]e|encryption)key",
            matches: "writekey",
            misses: "monkey",
        },
        Pattern {
            name: "a code that proves something, written as one word",
            regex: "(security|access|verification|recovery|backup|pin|otp|sms|sort|card)code|cardpin",
            matches: "securitycode",
            misses: "barcode",
        },
        Pattern {
            name: "a proof of identity",
            regex: "credential|signature|assertion|saml ?response|csrf|xsrf|(security|secret) ?answer",
            matches: "saml response",
            misses: "response",
        },
        Pattern {
            name: "the number of a card, an account or an identity document",
            regex: r"(card|(^| )cc|account|acct|routing|security|insurance|licen[cs]e|tax) ?(number|(no|nr|nbr|num)s?($| ))|passport|(tax|national) ?id($| )|(bank ?account|credit ?card|social ?security)$",
            matches: "bank account number",
            misses: "account notes",
        },
        Pattern {
            name: "a short word for a secret, standing alone",
            regex: "(^| )(sig|sid|pins?|pw|[th]?otp|mfa|cvv|cvc|cvn|csc|pan|ssn|jwt|[ib]ban|nonce|hmac|bearer|mnemonic|cryptogram)($| )",
            matches: "gift card pin",
            misses: "shipping",
        },
    ])
});

/// Whether a value under this name, or at this location, is a secret.
pub fn is_secret_name(name: &str) -> bool {
    let words = words_of(name);
    // A name in alternating case has no words, and some frameworks ignore case.
    SECRET_WORDS.is_match(&words)
        || SECRET_WORDS.is_match(&name.to_lowercase())
        || names_a_code_or_key(&words)
}

/// Whether the name is one such word alone, which prose and markup use too.
pub fn is_vague(name: &str) -> bool {
    VAGUE_WORDS.contains(&name.to_lowercase().as_str())
}

fn names_a_code_or_key(words: &str) -> bool {
    let mut before = "";
    for word in words.split(' ') {
        if VAGUE_WORDS.contains(&word) {
            let public = if word.starts_with("code") {
                PUBLIC_CODES
            } else {
                PUBLIC_KEYS
            };
            if !public.split(' ').any(|kind| kind == before) {
                return true;
            }
        }
        before = word;
    }
    false
}

/// A name's runs of letters, also split where their case changes: `x api key` for `X-APIKey2`.
fn words_of(name: &str) -> String {
    let mut words = String::with_capacity(name.len());
    let mut previous = ' ';
    let mut characters = name.chars().peekable();
    while let Some(character) = characters.next() {
        if character.is_ascii_alphabetic() {
            let lower_follows = characters.peek().is_some_and(char::is_ascii_lowercase);
            let starts_a_word = !previous.is_ascii_alphabetic()
                || character.is_ascii_uppercase()
                    && (previous.is_ascii_lowercase() || lower_follows);
            if starts_a_word && !words.is_empty() {
                words.push(' ');
            }
            words.push(character.to_ascii_lowercase());
        }
        previous = character;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_split_at_punctuation_digits_and_changes_of_case() {
        assert_eq!(words_of("X-APIKey2"), "x api key");
        assert_eq!(
            words_of("body.items[].giftCardPIN"),
            "body items gift card pin"
        );
    }

    #[test]
    fn a_secret_is_known_in_every_style_of_name() {
        let names = "securityCode writeKey giftCardPin bankAccountNumber payment-method-nonce \
            CVV2 cardCvc routing_number body.card.number user[pass] PHPSESSID X-Auth oauth_state \
            Authorization pAsSwOrD code sortCode otpCode recoveryCodes acctNo ccNum clientSecret";
        for name in names.split(' ') {
            assert!(is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn a_name_that_only_resembles_a_secret_s_is_not_one() {
        let names = "author body.authors[].name coAuthor authority passengers shipping keyword \
            postalCode zip_code country-code sortKey barcode accountName cardType secretary company";
        for name in names.split(' ') {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
