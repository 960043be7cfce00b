//! The decodings that applications apply after their framework has applied its own.

use std::sync::LazyLock;

use regex::Regex;

use super::encodings::{
    SHORTEST_BASE64, from_base32, from_base64, from_decimal_codes, from_utf16le, percent_decoded,
    plus_as_space, reversed, rot13, without_entities, without_look_alikes, without_numeric_escapes,
};
use super::packed::{self, Contents};
use super::text::{InputText, Source, rewrite_text_in};
use super::{noise, spellings};

const SHORTEST_HEX: usize = 8;
pub(super) const INFLATE: &str = "inflate";

/// One encoding, and how and when it is undone.
struct Decoder {
    /// Its name in a verdict's evidence and in an investigation.
    name: &'static str,
    /// Gives `None` for bytes that are not in this encoding.
    decode: fn(&[u8]) -> Option<Vec<u8>>,
    tried: Tried,
    /// Whether an investigation may ask for it. There, the result need not be readable.
    may_be_proposed: bool,
}

/// Which inputs a decoder is tried on unasked, and what is kept of the result.
enum Tried {
    /// Those that pass this quick test. All of the result is kept.
    If(fn(&str) -> bool),
    /// Those of at least this length. Any word or token decodes to noise, so only text that can be
    /// read in the result is kept.
    ForReadableText { shortest: usize },
    /// Those that pass this quick test. The reading is a guess, so the result is kept only if all of
    /// it is text.
    ForCleanText(fn(&str) -> bool),
    /// None.
    OnlyIfProposed,
}

/// Every decoder. The order is that of an alert's inputs, so it decides which one is the evidence.
const DECODERS: [Decoder; 21] = [
    Decoder {
        name: "url",
        decode: |bytes| Some(percent_decoded(bytes)),
        tried: Tried::If(|text| text.contains('%')),
        may_be_proposed: true,
    },
    Decoder {
        name: "plus",
        decode: |bytes| Some(plus_as_space(bytes)),
        tried: Tried::If(|text| text.contains('+')),
        may_be_proposed: false,
    },
    Decoder {
        name: "html_entities",
        decode: |bytes| Some(rewrite_text_in(bytes, without_entities)),
        tried: Tried::If(|text| text.contains('&')),
        may_be_proposed: false,
    },
    Decoder {
        name: "escapes",
        decode: |bytes| Some(rewrite_text_in(bytes, without_numeric_escapes)),
        tried: Tried::If(|text| text.contains(['\\', '%'])),
        may_be_proposed: false,
    },
    Decoder {
        name: "unicode",
        decode: |bytes| Some(rewrite_text_in(bytes, without_look_alikes)),
        tried: Tried::If(|text| !text.is_ascii()),
        may_be_proposed: false,
    },
    Decoder {
        name: "nul_removed",
        decode: |bytes| Some(bytes.iter().copied().filter(|byte| *byte != 0).collect()),
        tried: Tried::If(|text| text.contains('\0')),
        may_be_proposed: false,
    },
    Decoder {
        name: "base64",
        decode: from_base64,
        tried: Tried::ForReadableText {
            shortest: SHORTEST_BASE64,
        },
        may_be_proposed: true,
    },
    Decoder {
        name: "base32",
        decode: from_base32,
        tried: Tried::ForCleanText(|text| {
            text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'=')
        }),
        may_be_proposed: true,
    },
    Decoder {
        name: "hex",
        decode: |bytes| hex::decode(bytes.strip_prefix(b"0x").unwrap_or(bytes)).ok(),
        tried: Tried::ForReadableText {
            shortest: SHORTEST_HEX,
        },
        may_be_proposed: true,
    },
    // Unasked, it is tried on the bytes that another decoder gives.
    Decoder::only_if_proposed(INFLATE, packed::inflated),
    Decoder::only_if_proposed("utf16le", from_utf16le),
    Decoder::only_if_proposed("rot13", |bytes| Some(bytes.iter().map(rot13).collect())),
    Decoder::only_if_proposed("reversed", reversed),
    Decoder {
        name: "decimal_codes",
        decode: from_decimal_codes,
        tried: Tried::ForCleanText(spellings::may_be_decimal_codes),
        may_be_proposed: true,
    },
    Decoder::lax("base64", spellings::from_base64_among_junk),
    Decoder::lax("base64", spellings::from_either_base64_among_junk),
    Decoder::lax("hex", spellings::from_separated_hex),
    Decoder {
        name: "octal",
        decode: spellings::from_octal_escapes,
        tried: Tried::If(|text| text.contains('\\')),
        may_be_proposed: false,
    },
    Decoder {
        name: "utf7",
        decode: spellings::from_utf7,
        tried: Tried::If(|text| text.contains('A')),
        may_be_proposed: false,
    },
    Decoder {
        name: "quoted_printable",
        decode: spellings::from_quoted_printable,
        tried: Tried::If(|text| text.contains('=')),
        may_be_proposed: false,
    },
    Decoder {
        name: "unicode",
        decode: spellings::narrowed,
        tried: Tried::If(|text| !text.is_ascii()),
        may_be_proposed: false,
    },
];

impl Decoder {
    const fn only_if_proposed(name: &'static str, decode: fn(&[u8]) -> Option<Vec<u8>>) -> Self {
        Self {
            name,
            decode,
            tried: Tried::OnlyIfProposed,
            may_be_proposed: true,
        }
    }

    const fn lax(name: &'static str, decode: fn(&[u8]) -> Option<Vec<u8>>) -> Self {
        Self {
            name,
            decode,
            tried: Tried::ForCleanText(|text| !has_percent_escape(text)),
            may_be_proposed: false,
        }
    }

    /// Adds what it makes of an input unasked, if it is tried on that input.
    fn try_on(&self, source: &Source, found: &mut Decodings) -> Option<()> {
        let text = source.text();
        match self.tried {
            Tried::If(is_worth_trying) if is_worth_trying(text) => {
                let mut decoded = InputText::read((self.decode)(text.as_bytes())?);
                if let Some(bytes) = source.differing_bytes(text).and_then(self.decode) {
                    decoded = InputText::new(decoded.text, bytes);
                }
                found.add(&[self.name], [decoded]);
            }
            Tried::ForReadableText { shortest } if text.len() >= shortest => {
                let bytes = (self.decode)(text.as_bytes())?;
                let contents = packed::open(&bytes, found.room)
                    .or_else(|| packed::open_unmarked(&bytes, found.room));
                match contents {
                    Some(contents) => found.add_contents(&[self.name, INFLATE], contents),
                    None => found.add(&[self.name], noise::texts_in(&bytes)),
                }
            }
            Tried::ForCleanText(is_worth_trying) if is_worth_trying(text) => {
                found.add_guess(self.name, (self.decode)(text.as_bytes())?);
            }
            _ => return None,
        }
        Some(())
    }
}

/// What is decoded from one input.
pub(super) struct Decodings<'a> {
    /// Each result, after the names of the steps that lead to it.
    pub results: Vec<(Vec<&'static str>, InputText)>,
    /// Whether the input holds packed bytes that could not be opened.
    pub is_sealed: bool,
    /// How many more bytes may be inflated for the whole alert.
    room: &'a mut usize,
}

impl<'a> Decodings<'a> {
    /// Each decoding of the whole input that is tried unasked and changes its text.
    pub fn of(source: &Source, room: &'a mut usize) -> Self {
        let mut found = Self::none(room);
        for decoder in &DECODERS {
            decoder.try_on(source, &mut found);
        }
        found
            .results
            .retain(|(_, decoded)| decoded.text != source.text());
        found
    }

    /// What the input holds if its own bytes are packed.
    pub fn add_unpacked(&mut self, source: &Source) {
        if let Some(bytes) = source.differing_bytes(source.text())
            && let Some(contents) = packed::open(bytes, self.room)
        {
            self.add_contents(&[INFLATE], contents);
        }
    }

    /// Each stretch of base64 or hex inside other text, as in `data:` URLs and signed cookies.
    pub fn of_stretches(text: &str, room: &'a mut usize) -> Self {
        // A token's parts are its fields, so it is matched only to be passed over.
        static STRETCH: LazyLock<Regex> = LazyLock::new(|| {
            let token = r"eyJ[[:word:]-]+\.eyJ[[:word:].-]+";
            let digits = r"[[:word:]+/-]{11,}(?:\r?\n[[:alnum:]+/]{4,})*";
            Regex::new(&format!("{token}|({digits})")).expect("a valid pattern")
        });
        let mut found = Self::none(room);
        // An escape would cut a stretch in two. The text is searched once that is undone.
        if has_percent_escape(text) {
            return found;
        }
        for stretch in STRETCH.captures_iter(text).filter_map(|it| it.get(1)) {
            if found.add_stretch(stretch.as_str()) {
                continue;
            }
            let mut has_text = false;
            for piece in stretch.as_str().split(['-', '_']) {
                has_text |= found.add_stretch(piece);
            }
            if !has_text {
                found.add_after_prefix(stretch.as_str());
            }
        }
        found
    }

    fn none(room: &'a mut usize) -> Self {
        Self {
            results: Vec::new(),
            is_sealed: false,
            room,
        }
    }

    /// Whether the stretch was encoded text.
    fn add_stretch(&mut self, stretch: &str) -> bool {
        from_base64(stretch.as_bytes()).is_some_and(|bytes| self.add_guess("base64", bytes))
            || hex::decode(stretch).is_ok_and(|bytes| self.add_guess("hex", bytes))
    }

    /// Adds text whose base64 follows a prefix, such as `v1`, that puts it out of step.
    fn add_after_prefix(&mut self, stretch: &str) {
        for skipped in 1..4 {
            let bytes = stretch.as_bytes().get(skipped..).and_then(from_base64);
            let text = bytes.as_deref().and_then(noise::text_at_end);
            self.add(&["base64"], text.map(InputText::from));
        }
    }

    /// Adds bytes that a guess gave, and says so, unless they may be noise.
    fn add_guess(&mut self, step: &'static str, bytes: Vec<u8>) -> bool {
        if noise::is_clean_text(&bytes) || noise::is_serialised(&bytes) {
            self.add(&[step], noise::texts_in(&bytes));
            return true;
        }
        match packed::open(&bytes, self.room) {
            // Two bytes are all that mark zlib, and a guess gives them by chance.
            Some(Contents::Sealed) if packed::is_zlib(&bytes) => false,
            Some(contents) => {
                self.add_contents(&[step, INFLATE], contents);
                true
            }
            None => false,
        }
    }

    fn add_contents(&mut self, steps: &[&'static str], contents: Contents) {
        let texts = match contents {
            Contents::Opened(bytes) => noise::texts_in(&bytes),
            Contents::Sealed => Vec::new(),
        };
        // Nobody packs noise, so bytes with no text in them are in some format that is not read here.
        self.is_sealed |= texts.is_empty();
        self.add(steps, texts);
    }

    fn add(&mut self, steps: &[&'static str], texts: impl IntoIterator<Item = InputText>) {
        for text in texts {
            self.results.push((steps.to_vec(), text));
        }
    }
}

fn has_percent_escape(text: &str) -> bool {
    let mut windows = text.as_bytes().windows(3);
    windows.any(|it| it[0] == b'%' && it[1..].iter().all(u8::is_ascii_hexdigit))
}

/// The names of the decoders that an investigation may ask for.
pub fn proposable() -> Vec<&'static str> {
    let allowed = DECODERS.iter().filter(|decoder| decoder.may_be_proposed);
    allowed.map(|decoder| decoder.name).collect()
}

/// Applies a decoder that an investigation asked for. `None` if it may not, or if it fails.
pub fn decode_as_proposed(name: &str, bytes: &[u8]) -> Option<Vec<u8>> {
    let mut allowed = DECODERS.iter().filter(|decoder| decoder.may_be_proposed);
    let decoder = allowed.find(|decoder| decoder.name == name)?;
    (decoder.decode)(bytes)
}

/// The JSON of a JSON Web Token's header, and of its claims if they are JSON too.
pub(super) fn jwt_parts(text: &str) -> Option<Vec<InputText>> {
    let json_in = |part: &str| {
        let bytes = from_base64(part.as_bytes())?;
        // A parser that guesses the encoding takes UTF-16 too.
        let json = InputText::read(bytes.into_iter().filter(|byte| *byte != 0).collect());
        let start = json.text.trim_start().strip_prefix('{')?.trim_start();
        start.starts_with(['"', '}']).then_some(json)
    };
    let mut parts = text.split('.');
    let (header, claims) = (parts.next()?, parts.next()?);
    Some(
        [json_in(header)?]
            .into_iter()
            .chain(json_in(claims))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unasked(name: &str, text: &str) -> Option<String> {
        let results = Decodings::of(&Source::new(text, None), &mut 0).results;
        let (_, decoded) = results.into_iter().find(|(steps, _)| *steps == [name])?;
        Some(decoded.text)
    }

    #[test]
    fn every_decoder_that_is_tried_unasked_fits_its_examples() {
        for (name, matches, decoded, misses) in [
            ("url", "%3Ca", "<a", "100%"),
            ("plus", "a+b", "a b", "a b"),
            ("html_entities", "&lt;a", "<a", "a & b"),
            ("escapes", r"\x3c%u0061", "<a", r"a\n"),
            ("unicode", "＜\u{2bc}", "<'", "café"),
            ("nul_removed", "a\0b", "ab", "ab"),
            ("base64", "PGE ", "<a>", "lamp"),
            ("hex", "0x3c613e", "<a>", "3c613e"),
            (
                "html_entities",
                "a&#0;&#x5;&#38;lt;",
                "a\0\u{5}&lt;",
                "&#xd800;",
            ),
            ("html_entities", "&#60a&#x3e", "<a>", "a &# b"),
            (
                "base64",
                "MSB.PU*iAx PT!E",
                "1 OR 1=1",
                "a lamp, and a shade",
            ),
            ("base64", "MS-BPU_iAxPT.E", "1 OR 1=1", "my-file_name.txt"),
            ("base32", "GEQE6URAGE6TC===", "1 OR 1=1", "INTERNATIONAL"),
            (
                "hex",
                "31:20:4f:52:20:31:3d:31",
                "1 OR 1=1",
                "31:20:4f:52:20:31",
            ),
            (
                "decimal_codes",
                "[49,32,79,82,32,49,61,49]",
                "1 OR 1=1",
                "60,61,62,63,64,65,66,67",
            ),
            ("octal", r"\074a\076", "<a>", r"C:\101"),
            ("utf7", "+ADw-a AD4-", "<a>", "an ABC-book +ACME"),
            ("quoted_printable", "=3Ca=3E", "<a>", "w=20,h=30"),
        ] {
            assert_eq!(unasked(name, matches).as_deref(), Some(decoded), "{name}");
            assert_eq!(unasked(name, misses), None, "{name}");
        }
    }

    #[test]
    fn a_proposal_has_its_own_decoders_and_need_not_give_text() {
        assert_eq!(unasked("rot13", "n"), None);
        assert_eq!(decode_as_proposed("rot13", b"n"), Some(b"a".to_vec()));
        assert_eq!(decode_as_proposed("hex", b"ff"), Some(vec![0xff]));
        assert_eq!(decode_as_proposed("plus", b"a+b"), None);
    }
}
