//! Every backend is asked the same proofs, and only what it has shown excuses it from one.

use serde_json::json;

use super::{DOCKER, EMBEDDED, assert_broken, prove, weakened};
use crate::support::needs;
use crate::support::product::Installation;

#[test]
fn a_proof_that_the_embedded_backend_cannot_make_is_shown_as_such() {
    let said = prove(Installation::embedded().command(&["doctor"])).said;
    for name in DOCKER.split_whitespace() {
        let is_made = EMBEDDED.split_whitespace().any(|made| made == name);
        let mark = if is_made { "ok     " } else { "n/a    " };
        assert!(
            said.contains(&format!("{mark} isolation/{name}: ")),
            "{name}: {said}"
        );
    }
}

#[test]
fn runc_under_gvisor_s_name_is_excused_from_no_proof() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    let installation = installation.with("SENTINEL_SANDBOX__RUNTIME", "runsc");
    let unfiltered_runc = json!({
        "/HostConfig/Runtime": "runc",
        "/HostConfig/SecurityOpt": ["no-new-privileges", "seccomp=unconfined"],
    });
    let doctor = weakened(&installation, needs::docker_socket(), unfiltered_runc);
    assert_broken(doctor, "seccomp");
}
