//! The one test of whether a sandbox has a kernel of its own.

use super::backend::Backend;
use super::error::SandboxError;

/// Whether the kernel that a sandbox sees is not its machine's. `release` is what `uname` says
/// inside the sandbox, before it has had any untrusted input.
///
/// A runtime's name proves nothing, since any name can be given to runc. The machine's release is
/// asked for each time, since a remote machine may have restarted with another.
pub async fn is_own_kernel(backend: &dyn Backend, release: &str) -> Result<bool, SandboxError> {
    let host_release = backend.host_kernel().await?;
    Ok(is_known_to_differ(release, host_release.as_deref()))
}

/// Whether both releases are known, and differ. In any doubt, the kernel counts as shared.
fn is_known_to_differ(release: &str, host_release: Option<&str>) -> bool {
    let host_release = host_release.unwrap_or_default();
    !release.is_empty() && !host_release.is_empty() && release != host_release
}

#[cfg(test)]
mod tests {
    use super::is_known_to_differ;

    #[test]
    fn only_two_known_releases_that_differ_show_a_kernel_of_its_own() {
        assert!(is_known_to_differ("4.4.0", Some("6.1.0")));
        assert!(!is_known_to_differ("6.1.0", Some("6.1.0")));
        assert!(!is_known_to_differ("", Some("6.1.0")));
        assert!(!is_known_to_differ("4.4.0", Some("")));
        assert!(!is_known_to_differ("4.4.0", None));
    }
}
