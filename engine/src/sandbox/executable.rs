//! The programs that this executable can be inside a sandbox: the runner, and the file analyser.
//!
//! The analyser is built only with the `files` feature. No other file depends on that feature.

use std::process::ExitCode;

/// The version of the analyser in this executable, or `None` if it was built without one.
pub const ANALYSER_VERSION: Option<&str> = cfg_select! {
    feature = "files" => Some(sentinelsandbox_analysers::ANALYSER_VERSION),
    _ => None,
};

/// Serves as a sandbox's runner or analyser, if this process was started as one.
///
/// Call it first in `main`: the runner forks, which is sound only while there is one thread.
pub fn serve_if_runner() -> Option<ExitCode> {
    #[cfg(feature = "files")]
    if let Some(exit) = sentinelsandbox_analysers::entry::serve_if_asked() {
        return Some(exit);
    }
    sentinelsandbox_fixtures::runner::serve_if_asked()
}
