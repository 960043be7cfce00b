//! The `[twins]` settings.

use serde::{Deserialize, Serialize};

use super::file::Twin;

/// What a worker gives each twin. A twin's own description can change none of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TwinSettings {
    /// The images that a stored twin may use: each an image id, a repository digest, a repository
    /// for any digest of it, or `*` for any image that the engine has.
    pub allowed_images: Vec<String>,
    /// The memory of each of its containers, in megabytes. Its writable folders count towards that.
    pub memory_mb: u32,
    /// How long its application, and its database, may take to become ready.
    pub start_seconds: u64,
    /// How long its application may take over one request.
    pub request_seconds: u64,
}

impl Default for TwinSettings {
    fn default() -> Self {
        Self {
            allowed_images: Vec::new(),
            memory_mb: 1024,
            start_seconds: 60,
            request_seconds: 10,
        }
    }
}

impl TwinSettings {
    /// The first of a twin's images that these settings do not allow.
    pub fn refused_image<'a>(&self, twin: &'a Twin) -> Option<&'a str> {
        twin.images().into_iter().find(|image| !self.allows(image))
    }

    fn allows(&self, image: &str) -> bool {
        let repository = image.split_once('@').map(|(repository, _)| repository);
        self.allowed_images.iter().any(|allowed| {
            allowed == "*" || allowed == image || Some(allowed.as_str()) == repository
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_allowed_by_its_whole_name_or_its_whole_repository() {
        for (allowed, image, expected) in [
            (None, "sha256:ab", false),
            (Some("*"), "sha256:ab", true),
            (Some("sha256:ab"), "sha256:ab", true),
            (Some("sha256:a"), "sha256:ab", false),
            (Some("r.example/shop"), "r.example/shop@sha256:ab", true),
            (Some("r.example/shop"), "r.example/shop2@sha256:ab", false),
            (Some("r.example"), "r.example/shop@sha256:ab", false),
        ] {
            let settings = TwinSettings {
                allowed_images: Vec::from_iter(allowed.map(str::to_owned)),
                ..TwinSettings::default()
            };
            assert_eq!(settings.allows(image), expected, "{allowed:?} {image}");
        }
    }
}
