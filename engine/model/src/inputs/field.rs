//! A name or value as a format's reader finds it, before anything is decoded from it.

use sentinelsandbox_protocol::replay::Role;

use super::text::InputText;

/// The most inputs that an alert may have, each decoding counted.
///
/// A reader stops just past this many fields, so the length of its list shows that it was cut.
pub const MOST_INPUTS: usize = 20_000;
/// The most text that an alert's inputs may have together, and the most bytes that may be inflated.
/// The exact bytes beside a text are never more than a few times as long as one of those.
pub const MOST_INPUT_BYTES: usize = 16 << 20;
/// The most ways in which one stretch of text is read on past a separator, as one value.
pub const MOST_TAILS: usize = 16;
/// The length beyond which a location or a name is cut.
pub const LONGEST_LOCATION: usize = 200;

/// What an input is to the format that holds it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum InputKind {
    /// The value of a parameter, a header or a field.
    Value,
    /// The name of one, or the request's method.
    Name,
    /// Another way to read text that other inputs already cover.
    Overlap,
}

/// A name or value inside a container.
pub struct Field {
    /// The way to it from the container's top, such as `.items[].name`.
    pub path: String,
    /// The name that a value stands under.
    pub name: String,
    pub input: InputText,
    pub kind: InputKind,
    pub role: Role,
}

impl Field {
    pub fn value(path: &str, name: &str, input: InputText) -> Self {
        Self {
            path: path.to_owned(),
            name: name.to_owned(),
            input,
            kind: InputKind::Value,
            role: Role::Value,
        }
    }

    /// A value that has no name, at the container's top.
    pub fn unnamed(input: InputText) -> Self {
        Self::value("", "", input)
    }

    /// A name, which is itself an input.
    pub fn name(parent: &str, name: InputText) -> Self {
        Self {
            kind: InputKind::Name,
            ..Self::value(parent, "", name)
        }
    }

    /// The same field, as another reading of text that other fields cover.
    pub fn overlapping(self) -> Self {
        Self {
            kind: InputKind::Overlap,
            ..self
        }
    }

    pub fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }
}

/// Marks a list as cut short by some other limit than its length, which is all that callers look at.
pub fn cut_short(fields: &mut Vec<Field>) {
    fields.resize_with(MOST_INPUTS + 1, || Field::unnamed(InputText::default()));
}

/// A path one step longer, kept short however deep the document is.
pub fn descend(path: &str, step: &str) -> String {
    if path.len() + step.len() <= LONGEST_LOCATION {
        format!("{path}{step}")
    } else {
        format!("{}…", path.trim_end_matches('…'))
    }
}
