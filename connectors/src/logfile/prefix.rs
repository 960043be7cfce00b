//! What a container runtime or a journal puts round each line of a native audit record.

use std::sync::LazyLock;

use regex::Regex;

use super::source::Source;
use crate::logs::formats::modsecurity::native;
use crate::record::{JsonFields, json, pattern};

/// A time as a container runtime or syslog writes it.
const TIME: &str = r"[0-9-]{10}T[-+0-9:.Z]+|[A-Z][a-z]{2} [ 0-9:]{11}(?:\.[0-9]+)?";

/// What marks the lines of one writer, in a log that may have several.
pub enum Prefix {
    /// The same text on every line. It is empty in a plain audit log.
    Fixed(String),
    /// A time, which changes from line to line, between two texts that do not.
    Timed { before: String, after: String },
    /// Docker's `json-file`, which makes a document of each line of a stream.
    DockerJson { stream: Option<String> },
}

impl Prefix {
    /// The prefix of a line and the token of its boundary, if the line opens a native record.
    pub fn of_opening(line: &str) -> Option<(Self, String)> {
        let prefix = Self::of(line)?;
        let content = prefix.strip(line.as_bytes())?;
        let token = native::opening(&String::from_utf8_lossy(&content))?.to_owned();
        Some((prefix, token))
    }

    /// Only known shapes count, because a client can end another log's line with a boundary.
    fn of(line: &str) -> Option<Self> {
        static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
            let name = r"[-\w.]+ +\| |\[pod/\S+\] |<[0-9]+>";
            let writer = r"std(?:out|err) F |[-\w.]+ [-\w./]+(?:\[[0-9]+\])?: ";
            pattern(&format!(
                r"^(?<before>{name})?(?:(?:{TIME})(?<after> (?:{writer})?))?\s*--"
            ))
        });
        if line.starts_with('{') {
            let stream = JsonFields(&json::parse(line).ok()?).text("stream");
            return Some(Self::DockerJson { stream });
        }
        let shape = SHAPE.captures(line)?;
        let part = |name| Some(shape.name(name)?.as_str().to_owned());
        let before = part("before").unwrap_or_default();
        Some(match part("after") {
            Some(after) => Self::Timed { before, after },
            None => Self::Fixed(before),
        })
    }

    /// What the writer wrote in a line, or `None` if the line is another writer's.
    ///
    /// It has no line end if the runtime split a long line there.
    pub fn strip(&self, line: &[u8]) -> Option<Vec<u8>> {
        static LEADING_TIME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{TIME})")));
        match self {
            Self::Fixed(text) => after_text(line, text).map(<[u8]>::to_vec),
            Self::Timed { before, after } => {
                let rest = line.strip_prefix(before.as_bytes())?;
                let time_end = LEADING_TIME.find(&String::from_utf8_lossy(rest))?.end();
                let rest = rest.get(time_end..)?;
                let content = after_text(rest, after).or_else(|| {
                    // The Container Runtime Interface tags a full line `F`, and a part of one `P`.
                    let partial = format!("{} P ", after.strip_suffix(" F ")?);
                    rest.strip_prefix(partial.as_bytes())?.strip_suffix(b"\n")
                });
                content.map(<[u8]>::to_vec)
            }
            Self::DockerJson { stream } => {
                let document = json::parse(&String::from_utf8_lossy(line)).ok()?;
                let content = document.get("log")?.as_str()?;
                (JsonFields(&document).text("stream") == *stream).then(|| content.into())
            }
        }
    }
}

/// Whether the source is at a line of Docker's `json-file` that starts as a boundary does.
///
/// It looks no further than it must, since JSON on a pipe may come without a line end.
pub fn is_at_docker_boundary(source: &mut Source) -> bool {
    source.after(0, b"{\"log\":").is_some_and(|key_end| {
        let value = source.after_space(key_end);
        source.after(value, b"\"--").is_some()
    })
}

/// What follows a text in a line. A blank line may have lost the space at the text's end.
fn after_text<'a>(line: &'a [u8], text: &str) -> Option<&'a [u8]> {
    line.strip_prefix(text.as_bytes()).or_else(|| {
        let rest = line.strip_prefix(text.trim_end().as_bytes())?;
        rest.trim_ascii().is_empty().then_some(rest)
    })
}
