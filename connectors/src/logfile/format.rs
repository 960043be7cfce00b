//! How a file's records are laid out.

/// How a file's records are laid out. Each record's log format is still found by itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    /// Each record's first bytes decide, so one file can mix the others.
    #[default]
    Auto,
    /// JSON documents, and nothing else.
    Json,
    /// A table, whose first line is its header whatever the columns are called.
    Csv,
    /// Lines of a log. None is taken for a table's title or header, or starts a longer document.
    Text,
}
