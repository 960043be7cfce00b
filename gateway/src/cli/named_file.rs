//! Reads a file that was named on the command line.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sentinelsandbox_encoding::text;

/// Opens a file that was named on the command line. `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    ensure!(
        !path.is_dir(),
        "{} is a folder; name the files in it",
        path.display()
    );
    Ok(Box::new(File::open(path).with_context(|| {
        format!("cannot read {}", path.display())
    })?))
}

/// A named file's exact bytes.
pub fn read_whole(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// A named file's text, as any editor may have saved it.
pub fn read_text(path: &Path) -> Result<String> {
    text::read(open(path)?).with_context(|| format!("cannot read {}", path.display()))
}
