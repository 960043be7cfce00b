//! Standard output for the commands.

use std::io;
use std::io::Write;

use anyhow::Result;

/// Prints a line. Unlike `println!`, it does not panic when the reader has gone.
pub fn say(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}
