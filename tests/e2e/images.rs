//! Which image an installation chooses by itself.

use crate::support::cases::flagged;
use crate::support::needs::{self, docker};
use crate::support::product::Installation;

/// Images in a namespace that no other test uses. Dropping it removes them.
struct Namespace {
    name: String,
    installation: Installation,
    tags: Vec<String>,
}

impl Namespace {
    fn new() -> Self {
        let name = format!("test{}", uuid::Uuid::new_v4().simple());
        let installation = Installation::embedded()
            .with("SENTINEL_BACKEND", "docker")
            .with("SENTINEL_SANDBOX__WARM", "0")
            .with("SENTINEL_SANDBOX__IMAGE_NAMESPACE", &name);
        Self {
            name,
            installation,
            tags: Vec::new(),
        }
    }

    /// Runs `images build`, and returns the tag.
    fn build(&mut self) -> String {
        let tag = self.installation.output(&["images", "build"], "");
        self.tags.push(tag.trim().to_owned());
        tag.trim().to_owned()
    }

    /// Makes a newer copy of an image with these labels changed, and returns its tag.
    fn copy(&mut self, image: &str, labels: &str) -> String {
        let tag = format!("sentinelsandbox-{}-copy:{}", self.name, self.tags.len());
        let container = docker(&["create", "--network=none", image]).unwrap();
        let change = format!("LABEL {labels}");
        docker(&["commit", "--change", &change, &container, &tag]).unwrap();
        docker(&["rm", &container]).unwrap();
        self.tags.push(tag.clone());
        tag
    }

    /// The id of the image that an alert is replayed in.
    fn chosen(&self) -> String {
        let verdicts = self.installation.verify(&[flagged("sqli", "x").alert()]);
        verdicts[0]["versions"]["image"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        for tag in self.tags.iter().rev() {
            docker(&["rmi", tag]);
        }
    }
}

fn id_of(image: &str) -> String {
    docker(&["image", "inspect", "--format", "{{.Id}}", image]).unwrap()
}

#[test]
fn the_tests_images_have_names_of_their_own() {
    if let Some(tag) = needs::minimal_tag() {
        assert!(tag.starts_with("sentinelsandbox-test-minimal:"), "{tag}");
    }
}

#[test]
fn an_installation_chooses_only_the_image_last_built_from_an_executable_like_its_own() {
    // This also fills Docker's cache with the executable's layer.
    if needs::minimal_tag().is_none() {
        return;
    }
    let mut namespace = Namespace::new();
    let tag = namespace.build();
    let built = id_of(&tag);

    // Being full and newer, this copy would come first in its own namespace.
    namespace.copy(
        &tag,
        "sentinelsandbox.image=full sentinelsandbox.namespace=testother",
    );
    assert_eq!(namespace.chosen(), built, "another namespace's is ignored");
    let lab = namespace.installation.run(&["lab"], "");
    let complaint = String::from_utf8_lossy(&lab.stderr);
    assert!(complaint.contains("no image with a shell"), "{complaint}");

    namespace.copy(
        &tag,
        "sentinelsandbox.image=full sentinelsandbox.profile=other",
    );
    assert_eq!(namespace.chosen(), built, "another profile's is ignored");

    // A newer image takes the tag, as a build on another base would. The next build comes from
    // Docker's cache, with its old date.
    let newer = namespace.copy(&tag, "base=other");
    docker(&["tag", &newer, &tag]).unwrap();
    assert_eq!(namespace.chosen(), id_of(&newer));
    let rebuilt = id_of(&namespace.build());
    assert_ne!(rebuilt, id_of(&newer));
    assert_eq!(namespace.chosen(), rebuilt);
}
