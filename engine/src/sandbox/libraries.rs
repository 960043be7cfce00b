//! This executable as an image has it: in one folder, with its own loader and libraries, so that it
//! runs on any base, or on none.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sentinelsandbox_fixtures::runner;

/// Where the product's images have the executable.
pub const EXECUTABLE_FOLDER: &str = "/runner";
/// A folder of those images that no sandbox can enter, for a file that a node insists on mounting.
pub const CLOSED_FOLDER: &str = "/runner/closed";

/// The command that starts an executable with these libraries in one of the product's images.
pub fn command_in_image(libraries: &[Library]) -> Vec<String> {
    let mut command = Vec::new();
    if let Some(loader) = libraries.iter().find(|it| it.name.starts_with("ld-")) {
        command.push(format!("{EXECUTABLE_FOLDER}/{}", loader.name));
        command.extend(["--library-path", EXECUTABLE_FOLDER].map(str::to_owned));
    }
    command.push(format!("{EXECUTABLE_FOLDER}/sentinelsandbox"));
    command
}

/// A shared object that an executable needs.
pub struct Library {
    /// The file name that the loader looks for.
    pub name: String,
    pub path: PathBuf,
}

/// Asks the loader for an executable's libraries, as `ldd` does.
pub fn libraries_of(executable: &Path) -> io::Result<Vec<Library>> {
    // A static executable has no loader, and so really starts. As a runner with no input, it exits.
    let listing = Command::new(executable)
        .arg(runner::ENTRY)
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .stdin(Stdio::null())
        .output()?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    Ok(listing.lines().filter_map(parse_library).collect())
}

/// Reads `name => /path (address)`, or the loader's own `/path (address)`.
fn parse_library(line: &str) -> Option<Library> {
    let (library, _address) = line.trim().rsplit_once(" (")?;
    let (name, path) = library.split_once(" => ").unwrap_or((library, library));
    // The kernel's own library has no file.
    if !path.starts_with('/') {
        return None;
    }
    Some(Library {
        name: name.rsplit('/').next()?.to_owned(),
        path: PathBuf::from(path),
    })
}
