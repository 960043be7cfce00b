//! The fields and file names of a multipart body, including one that is cut or bends the rules.

use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_protocol::replay::Role;

use super::{Field, Kind, MOST_INPUTS, descend};

static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)\b(name|filename|boundary)\*?\s*=\s*(?:"((?:\\"|[^"])*)"\s*(?:;|$)|([^;]*))"#)
        .expect("a valid pattern")
});
/// A file as browsers announce one. Servers disagree about any other form, and some take it for an ordinary field.
static FILE_DISPOSITION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)^content-disposition: ?form-data; ?name=("[^"\\]*"|[a-z0-9_.-]+); ?filename=("[^"]|[a-z0-9_.-])"#)
        .expect("a valid pattern")
});

/// The fields, and whether every byte of the body is in one or is framing.
pub fn fields(body: &str, content_type: &str) -> (Vec<Field>, bool) {
    let Some(delimiter) = delimiter(body, content_type) else {
        return (Vec::new(), false);
    };
    let mut fields = Vec::new();
    let (body, delimiter) = (format!("\n{body}"), format!("\n{delimiter}"));
    let mut has_parts = false;
    for part in body.split(&delimiter) {
        if fields.len() > MOST_INPUTS {
            break;
        }
        let part = part.strip_suffix('\r').unwrap_or(part);
        let blank_line = ["\r\n\r\n", "\n\n"]
            .into_iter()
            .filter_map(|blank| part.split_once(blank))
            .min_by_key(|(head, _)| head.len());
        match blank_line.filter(|(head, _)| head.to_lowercase().contains("content-disposition")) {
            Some((head, content)) => {
                has_parts = true;
                read_part(head, content, &mut fields);
            }
            None if part.trim().trim_matches('-').is_empty() => {}
            // Parsers disagree about text outside the parts.
            None => fields.push(Field::overlap(part.trim(), Role::Value)),
        }
    }
    (fields, has_parts)
}

/// What starts each part: the declared boundary if the body has it, or else the body's own first line.
pub fn delimiter(body: &str, content_type: &str) -> Option<String> {
    let declared = parameters(content_type)
        .find(|(key, _)| key == "boundary")
        .map(|(_, boundary)| format!("--{boundary}"));
    let first_line = body
        .trim_start()
        .lines()
        .next()
        .filter(|line| line.starts_with("--") && line.len() > 2);
    declared
        .filter(|delimiter| body.contains(delimiter))
        .or(first_line.map(str::to_owned))
}

fn read_part(head: &str, content: &str, fields: &mut Vec<Field>) {
    let all: Vec<_> = head.lines().flat_map(parameters).collect();
    let name = all
        .iter()
        .find(|(key, _)| key == "name")
        .map_or("", |(_, name)| name);
    let path = descend(".", name);
    for (key, value) in &all {
        fields.push(if key == "filename" {
            Field::value(&descend(&path, "@filename"), key, value)
        } else {
            Field::name("", value)
        });
    }
    for line in head.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (header, value) = line.split_once(':').unwrap_or(("", line));
        let unread = if header.eq_ignore_ascii_case("content-disposition") {
            PARAMETER.replace_all(value, "")
        } else {
            value.into()
        };
        fields.push(Field::overlap(unread.trim(), Role::Value));
    }
    let field = Field::value(&path, name, content);
    let mut dispositions = head
        .lines()
        .filter(|line| line.to_lowercase().contains("content-disposition"));
    let is_file = dispositions.all(|line| FILE_DISPOSITION.is_match(line));
    fields.push(if is_file {
        Field {
            kind: Kind::Overlap,
            role: Role::Document,
            ..field
        }
    } else {
        field
    });
}

pub fn parameters(header: &str) -> impl Iterator<Item = (String, String)> {
    PARAMETER.captures_iter(header).map(|found| {
        let value = found
            .get(2)
            .or(found.get(3))
            .map_or("", |value| value.as_str());
        (
            found[1].to_lowercase(),
            value.trim_end().replace("\\\"", "\""),
        )
    })
}
