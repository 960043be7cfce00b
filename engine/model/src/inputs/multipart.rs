//! The fields and file names of a multipart body, including one that is cut or bends the rules.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_protocol::replay::Role;

use super::field::{Field, MOST_INPUTS, descend};
use super::text::{InputText, Source};
use crate::alert::Request;
use crate::pattern::{self, Pattern};

/// A parameter of a header. It captures the key, and then the value with or without quotes.
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)\b(name|filename|boundary)\*?\s*=\s*(?:"((?:\\"|[^"])*)"\s*(?:;|$)|([^;]*))"#)
        .expect("a valid pattern")
});

/// Servers disagree about any other way to announce a file, and some take it for an ordinary field.
static FILE_DISPOSITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "a file as browsers announce one",
        regex: r#"(?i)^content-disposition: ?form-data; ?name=("[^"\\]*"|[a-z0-9_.-]+); ?filename=("[^"]|[a-z0-9_.-])"#,
        matches: r#"Content-Disposition: form-data; name="f"; filename="a.txt""#,
        misses: r#"Content-Disposition: form-data; filename="a.txt"; name="f""#,
    }])
});

/// Frameworks parse such a part and bind its fields, even if it is announced as a file.
static BOUND_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern::any_of(&[Pattern {
        name: "a part of JSON or XML",
        regex: r"(?im)^content-type:\s*(application|text)/([a-z0-9.-]+\+)?(json|xml)\b",
        matches: "Content-Type: application/json",
        misses: "Content-Type: image/svg+xml",
    }])
});

/// A multipart body. It and its delimiter both start with a line break, so that the first
/// delimiter is like every other.
pub struct Multipart {
    body: InputText,
    delimiter: String,
}

impl Multipart {
    /// `None` if the body has no delimiter.
    pub fn of(body: &str, source: &Source, request: &Request) -> Option<Self> {
        let content_type = request.header_values("content-type").next();
        let delimiter = delimiter(body, content_type.unwrap_or_default())?;
        let mut after_line_break = InputText::from("\n");
        after_line_break.push(&source.input(body));
        Some(Self {
            body: after_line_break,
            delimiter: format!("\n{delimiter}"),
        })
    }

    /// The text before, between and after the delimiters.
    pub fn sections(&self) -> impl Iterator<Item = &str> {
        self.body.text.split(&self.delimiter)
    }

    /// The source that the sections are slices of.
    pub fn source(&self) -> Source<'_> {
        self.body.source()
    }

    /// The fields, and whether every byte of the body is in one or is framing.
    pub fn fields(&self) -> (Vec<Field>, bool) {
        let source = self.source();
        let mut fields = Vec::new();
        let mut has_parts = false;
        for section in self.sections() {
            if fields.len() > MOST_INPUTS {
                break;
            }
            let section = section.strip_suffix('\r').unwrap_or(section);
            if let Some((head, content)) = head_and_content(section)
                && mentions_disposition(head)
            {
                has_parts = true;
                add_part(head, content, &source, &mut fields);
            } else if !section.trim().trim_matches('-').is_empty() {
                // Parsers disagree about text outside the parts.
                fields.push(Field::unnamed(source.input(section.trim())).overlapping());
            }
        }
        (fields, has_parts)
    }
}

/// What starts each part: the declared boundary if the body has it, or else the body's first line.
fn delimiter(body: &str, content_type: &str) -> Option<String> {
    if let Some(boundary) = parameters(content_type).find(|found| found.key == "boundary") {
        let declared = format!("--{}", boundary.value());
        if body.contains(&declared) {
            return Some(declared);
        }
    }
    let first_line = body.trim_start().lines().next()?;
    if first_line.starts_with("--") && first_line.len() > 2 {
        Some(first_line.to_owned())
    } else {
        None
    }
}

/// Splits a section at its first blank line, whichever way its lines end.
pub fn head_and_content(section: &str) -> Option<(&str, &str)> {
    ["\r\n\r\n", "\n\n"]
        .into_iter()
        .filter_map(|blank_line| section.split_once(blank_line))
        .min_by_key(|(head, _)| head.len())
}

fn mentions_disposition(text: &str) -> bool {
    text.to_lowercase().contains("content-disposition")
}

/// Adds a part's names, the rest of its headers, and its content.
fn add_part(head: &str, content: &str, source: &Source, fields: &mut Vec<Field>) {
    let parameters: Vec<HeaderParameter> = head.lines().flat_map(parameters).collect();
    let name = name_in(head);
    let path = descend(".", &name);
    for parameter in &parameters {
        let value = source.unescaped(parameter.written, unescape_quotes);
        if parameter.key == "filename" {
            // The checks on uploads look for this ending, so it is never cut off.
            let file_path = format!("{path}@filename");
            fields.push(Field::value(&file_path, "filename", value));
        } else {
            fields.push(Field::name("", value));
        }
    }

    for line in head.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (header, value) = line.split_once(':').unwrap_or(("", line));
        let unread = if header.eq_ignore_ascii_case("content-disposition") {
            without_parameters(value, source)
        } else {
            source.input(value.trim())
        };
        fields.push(Field::unnamed(unread).overlapping());
    }

    let field = Field::value(&path, &name, source.input(content));
    let mut dispositions = head.lines().filter(|line| mentions_disposition(line));
    if dispositions.all(|line| FILE_DISPOSITION.is_match(line)) && !BOUND_TYPE.is_match(head) {
        fields.push(field.overlapping().with_role(Role::Document));
    } else {
        fields.push(field);
    }
}

/// The name in a part's `Content-Disposition`.
fn name_in(head: &str) -> String {
    let is_disposition = |line: &&str| line.to_lowercase().starts_with("content-disposition");
    let mut parameters = head.lines().filter(is_disposition).flat_map(parameters);
    let name = parameters.find(|found| found.key == "name");
    name.map_or_else(String::new, |name| name.value())
}

/// What is left of a header's value once its parameters, which are fields of their own, are gone.
fn without_parameters(value: &str, source: &Source) -> InputText {
    let mut left = InputText::default();
    for between in PARAMETER.split(value) {
        left.push(&source.input(between));
    }
    left.source().input(left.text.trim())
}

/// A header's `name`, `filename` or `boundary`.
pub struct HeaderParameter<'a> {
    /// Which of those it is, in lower case.
    pub key: String,
    /// The value, with its inner quotes still escaped.
    written: &'a str,
}

impl HeaderParameter<'_> {
    pub fn value(&self) -> String {
        unescape_quotes(self.written)
    }
}

/// The parameters in one header's line or value.
pub fn parameters(header: &str) -> impl Iterator<Item = HeaderParameter<'_>> {
    PARAMETER.captures_iter(header).map(|found| {
        let value = found.get(2).or(found.get(3));
        HeaderParameter {
            key: found[1].to_lowercase(),
            written: value.map_or("", |value| value.as_str().trim_end()),
        }
    })
}

fn unescape_quotes(text: &str) -> String {
    text.replace("\\\"", "\"")
}
