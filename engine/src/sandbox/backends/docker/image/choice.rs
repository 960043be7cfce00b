//! Which image an installation uses.

use std::collections::HashMap;
use std::path::Path;

use bollard::Docker;
use bollard::models::ImageSummary;
use bollard::query_parameters::ListImagesOptions;

use super::build::build;
use super::identity::{FULL, ImageIdentity, ImageKind, KIND_LABEL, MACHINE, value_of};
use crate::sandbox::error::SandboxError;
use crate::sandbox::settings::SandboxSettings;

/// The id of the image that the settings name, or else of the best one with this executable's
/// identity. If there is none, the minimal image is built around `runner`.
pub async fn choose(
    client: &Docker,
    settings: &SandboxSettings,
    runner: &Path,
) -> Result<String, SandboxError> {
    if let Some(name) = &settings.image {
        return id_of(client, name).await;
    }
    let identity = ImageIdentity::own(settings.image_namespace.as_deref())?;
    let mut images = list(client, &identity).await?;
    images.retain(|image| !is_machine(image));
    let best = best_match(&images, &identity);
    if !best.is_some_and(is_full) && images.iter().any(is_full) {
        tracing::warn!(
            "the full image is from another version or build and is not used; \
            run `sentinelsandbox images build --full`"
        );
    }
    if let Some(image) = best {
        return Ok(image.id.clone());
    }
    tracing::info!("building the minimal sandbox image");
    let tag = build(client, &identity, &ImageKind::Minimal, runner, |_| ()).await?;
    id_of(client, &tag).await
}

/// The id of a full image: this executable's, or else the newest of any version.
pub async fn with_shell(
    client: &Docker,
    settings: &SandboxSettings,
) -> Result<String, SandboxError> {
    let identity = ImageIdentity::own(settings.image_namespace.as_deref())?;
    let mut images = list(client, &identity).await?;
    images.retain(is_full);
    let newest = images.iter().max_by_key(|image| image.created);
    match best_match(&images, &identity).or(newest) {
        Some(image) => Ok(image.id.clone()),
        None => Err(SandboxError::NoShell),
    }
}

/// The id of the virtual machine's image that has this executable's identity.
pub async fn of_machine(
    client: &Docker,
    settings: &SandboxSettings,
) -> Result<String, SandboxError> {
    let identity = ImageIdentity::own(settings.image_namespace.as_deref())?;
    let mut images = list(client, &identity).await?;
    images.retain(is_machine);
    let lack = "this version has no virtual machine yet; run `sentinelsandbox images build --vm`";
    match best_match(&images, &identity) {
        Some(image) => Ok(image.id.clone()),
        None => Err(SandboxError::Unsupported(lack.to_owned())),
    }
}

/// The product's images in the identity's namespace.
async fn list(
    client: &Docker,
    identity: &ImageIdentity,
) -> Result<Vec<ImageSummary>, SandboxError> {
    let has_label = vec![KIND_LABEL.to_owned()];
    let options = ListImagesOptions {
        filters: Some(HashMap::from([("label".to_owned(), has_label)])),
        ..Default::default()
    };
    let mut images = client.list_images(Some(options)).await?;
    images.retain(|image| identity.shares_namespace(&image.labels));
    Ok(images)
}

/// The best tagged image with exactly this identity.
///
/// A full image comes before a minimal one. Within a kind, the one that was last built comes first.
/// Its tag shows which that is, and its date does not, because Docker's cache can answer a build
/// with an old image. Dates only rank images that someone has tagged otherwise.
fn best_match<'a>(
    images: &'a [ImageSummary],
    identity: &ImageIdentity,
) -> Option<&'a ImageSummary> {
    images
        .iter()
        .filter(|image| identity.matches(&image.labels) && is_tagged(image))
        .max_by_key(|image| {
            let own_tag = identity.tag(value_of(&image.labels, KIND_LABEL));
            (
                is_full(image),
                image.repo_tags.contains(&own_tag),
                image.created,
            )
        })
}

fn is_full(image: &ImageSummary) -> bool {
    value_of(&image.labels, KIND_LABEL) == FULL
}

fn is_machine(image: &ImageSummary) -> bool {
    value_of(&image.labels, KIND_LABEL) == MACHINE
}

/// Whether an image has a name. Older engines give one that has none a placeholder.
fn is_tagged(image: &ImageSummary) -> bool {
    image.repo_tags.iter().any(|tag| tag != "<none>:<none>")
}

async fn id_of(client: &Docker, name: &str) -> Result<String, SandboxError> {
    let image = client.inspect_image(name).await?;
    Ok(image.id.unwrap_or_else(|| name.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::super::identity::MINIMAL;
    use super::*;

    fn release() -> ImageIdentity {
        ImageIdentity {
            namespace: String::new(),
            runner: "0.1.0+aa",
            analyser: "0.1.0+bb",
            profile: "release-cc",
        }
    }

    /// An image as a build leaves it, whose id is its date.
    fn built(identity: &ImageIdentity, kind: &str, created: i64) -> ImageSummary {
        let mut labels = HashMap::from([(KIND_LABEL.to_owned(), kind.to_owned())]);
        for (label, value) in identity.labels() {
            labels.insert(label.to_owned(), value.to_owned());
        }
        ImageSummary {
            id: created.to_string(),
            repo_tags: vec![identity.tag(kind)],
            labels,
            created,
            ..Default::default()
        }
    }

    fn chosen(images: &[ImageSummary]) -> Option<&str> {
        Some(&best_match(images, &release())?.id)
    }

    #[test]
    fn an_image_of_another_build_takes_neither_the_tag_nor_the_place_of_ours() {
        let others = [
            ImageIdentity {
                profile: "debug-dd",
                ..release()
            },
            ImageIdentity {
                namespace: "test".to_owned(),
                ..release()
            },
            ImageIdentity {
                runner: "0.1.0+ee",
                ..release()
            },
            ImageIdentity {
                analyser: "none",
                ..release()
            },
        ];
        for other in others {
            assert_ne!(other.tag(FULL), release().tag(FULL));
            assert_eq!(chosen(&[built(&other, FULL, 2)]), None);
            let both = [built(&release(), MINIMAL, 1), built(&other, FULL, 2)];
            assert_eq!(chosen(&both), Some("1"));
        }
    }

    #[test]
    fn the_image_last_built_is_chosen_whatever_its_date() {
        for other_tags in [vec![], vec!["<none>:<none>"], vec!["kept:latest"]] {
            let mut superseded = built(&release(), FULL, 2);
            superseded.repo_tags = other_tags.into_iter().map(str::to_owned).collect();
            assert_eq!(chosen(&[built(&release(), FULL, 1), superseded]), Some("1"));
        }
    }

    #[test]
    fn a_full_image_comes_before_a_minimal_one_if_it_has_any_name() {
        let mut images = [built(&release(), FULL, 1), built(&release(), MINIMAL, 2)];
        assert_eq!(chosen(&images), Some("1"));
        images[0].repo_tags = vec!["registry.example/sandbox:1".to_owned()];
        assert_eq!(chosen(&images), Some("1"));
        images[0].repo_tags = vec!["<none>:<none>".to_owned()];
        assert_eq!(chosen(&images), Some("2"));
    }

    #[test]
    fn a_namespace_cannot_write_into_the_recipe() {
        assert!(ImageIdentity::own(Some("test2")).is_ok());
        assert!(ImageIdentity::own(Some("a\"\nUSER 0")).is_err());
    }
}
